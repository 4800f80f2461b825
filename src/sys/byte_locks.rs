//! Advisory locks on single bytes of a file, by which processes can count one another. Nothing is
//! written, and the kernel drops a process's locks however it ends.
#![allow(unsafe_code)]

use super::descriptor::Descriptor;
use std::ffi::c_int;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

/// The locks belong to this open file, so another close of the same file does not drop them.
pub struct ByteLocks(Descriptor);

/// One locked byte.
pub struct Lock<'a> {
    locks: &'a ByteLocks,
    pub offset: i64,
}

impl ByteLocks {
    pub fn open(path: &Path) -> Option<Self> {
        let file = File::options().read(true).write(true).open(path).ok()?;
        Descriptor::copy_of(&file).ok().map(Self)
    }

    fn control(&self, command: c_int, kind: c_int, bytes: Range<i64>) -> Option<libc::flock> {
        let mut lock = libc::flock {
            l_type: kind as i16,
            l_whence: libc::SEEK_SET as i16,
            l_start: bytes.start,
            l_len: bytes.end - bytes.start,
            l_pid: 0,
        };
        // SAFETY: each of these commands takes one such structure.
        let status = unsafe { libc::fcntl(self.0.number()?, command, &mut lock) };
        (status == 0).then_some(lock)
    }

    /// Locks the first of these `bytes` that is free.
    pub fn take(&self, mut bytes: Range<i64>) -> Option<Lock<'_>> {
        let offset = bytes.find(|&offset| {
            self.control(libc::F_OFD_SETLK, libc::F_WRLCK, offset..offset + 1)
                .is_some()
        })?;
        Some(Lock {
            locks: self,
            offset,
        })
    }

    /// How many locks others hold among these `bytes`.
    pub fn count(&self, bytes: Range<i64>) -> usize {
        let mut count = 0;
        let mut unseen = vec![bytes];
        while let Some(bytes) = unseen.pop() {
            // The kernel names any one of them, and takes a length of 0 for the whole file.
            let found = Some(bytes.clone())
                .filter(|bytes| !bytes.is_empty())
                .and_then(|bytes| self.control(libc::F_OFD_GETLK, libc::F_WRLCK, bytes))
                .filter(|lock| c_int::from(lock.l_type) != libc::F_UNLCK && lock.l_len == 1);
            if let Some(lock) = found {
                count += 1;
                unseen.extend([bytes.start..lock.l_start, lock.l_start + 1..bytes.end]);
            }
        }
        count
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let byte = self.offset..self.offset + 1;
        self.locks.control(libc::F_OFD_SETLK, libc::F_UNLCK, byte);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_counts_the_locks_of_the_others() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let all = [(); 4].map(|()| ByteLocks::open(file.path()).unwrap());
        let mut held = Vec::from_iter(all.iter().map_while(|locks| locks.take(10..13)));
        assert!(held.iter().map(|lock| lock.offset).eq(10..13));
        assert_eq!([all[0].count(0..99), all[3].count(0..99)], [2, 3]);
        assert_eq!([all[3].count(11..12), all[3].count(11..11)], [1, 0]);
        held.remove(1);
        assert_eq!(all[3].count(0..99), 2);
        assert_eq!(all[3].take(10..13).unwrap().offset, 11);
    }
}
