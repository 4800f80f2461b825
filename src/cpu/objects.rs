//! The objects that the dynamic loader has mapped, as their ELF headers describe them.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const DT_NEEDED: i64 = 1;
const DT_PLTRELSZ: i64 = 2;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_SONAME: i64 = 14;
const DT_JMPREL: i64 = 23;

/// How much to read of each object. Each level includes those before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail<'a> {
    Addresses,
    Dependencies,
    /// This reads every relocation, which can take milliseconds.
    ImportsOf(&'a CStr),
}

pub struct Object {
    /// Empty for the program itself.
    pub name: CString,
    pub span: Range<usize>,
    soname: Option<CString>,
    needed: Vec<CString>,
    /// It refers to the symbol that was asked about, and does not define it.
    pub imports: bool,
}

impl Object {
    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self.name.to_bytes()))
    }

    fn is_called(&self, name: &CStr) -> bool {
        self.soname.as_deref() == Some(name) || self.path().ends_with(OsStr::from_bytes(name.to_bytes()))
    }
}

/// In the order in which they were loaded, so the program comes first.
pub struct Objects(pub Vec<Object>);

impl Objects {
    pub fn loaded(detail: Detail) -> Self {
        type Search<'a> = (Detail<'a>, Vec<Object>);

        /// Only reads: calling the loader from here can deadlock.
        unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
            // SAFETY: `search` is the pair below, and the loader keeps the object mapped during the callback.
            unsafe {
                let (detail, objects) = &mut *search.cast::<Search>();
                objects.push(describe(&*info, *detail));
            }
            0
        }
        let mut search: Search = (detail, Vec::new());
        // SAFETY: `collect` gets the pointer it expects and keeps nothing.
        unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut search).cast()) };
        Self(search.1)
    }

    pub fn index_at(&self, address: usize) -> Option<usize> {
        self.0.iter().position(|object| object.span.contains(&address))
    }

    /// The object whose opening brought in this one. The loader resolves the symbols of both among all that it needs.
    pub fn root_of(&self, index: usize) -> usize {
        let needs = |user: usize, used: usize| {
            let means = |name: &CString| self.0.iter().position(|object| object.is_called(name)) == Some(used);
            self.0[user].needed.iter().any(|name| self.0[used].is_called(name) && means(name))
        };
        (0..index).rev().fold(index, |root, earlier| if needs(earlier, root) { earlier } else { root })
    }
}

/// # Safety
/// `info` describes an object that stays mapped meanwhile.
unsafe fn describe(info: &libc::dl_phdr_info, detail: Detail) -> Object {
    let base = info.dlpi_addr as usize;
    // SAFETY: the loader gives a C string and that many headers.
    let (name, headers) =
        unsafe { (CStr::from_ptr(info.dlpi_name), std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())) };
    let of_kind = |kind| headers.iter().filter(move |header| header.p_type == kind);
    let start = of_kind(libc::PT_LOAD).map(|header| header.p_vaddr).min().unwrap_or(0) as usize;
    let end = of_kind(libc::PT_LOAD).map(|header| header.p_vaddr + header.p_memsz).max().unwrap_or(0) as usize;
    let span = base.wrapping_add(start)..base.wrapping_add(end);

    let entries: &[[i64; 2]] =
        of_kind(libc::PT_DYNAMIC).next().filter(|_| detail != Detail::Addresses).map_or(&[], |header| {
            let first = base.wrapping_add(header.p_vaddr as usize) as *const [i64; 2];
            // SAFETY: the dynamic segment is an array of tags with their values.
            unsafe { std::slice::from_raw_parts(first, header.p_memsz as usize / size_of::<[i64; 2]>()) }
        });
    let values = |wanted| {
        let used = entries.iter().take_while(|[tag, _]| *tag != 0);
        used.filter(move |[tag, _]| *tag == wanted).map(|[_, value]| *value as usize)
    };
    // glibc adds the base to these itself, unless the segment is read-only.
    let table = |tag| values(tag).next().map(|at| if span.contains(&at) { at } else { base.wrapping_add(at) });
    // SAFETY: names are offsets of C strings in the string table.
    let string = |at: usize| table(DT_STRTAB).map(|strings| unsafe { CStr::from_ptr((strings + at) as *const c_char) });
    let relocations = |(tag, size_tag)| match table(tag).zip(values(size_tag).next()) {
        // SAFETY: on x86-64 and aarch64 both tables hold an offset, a symbol with a type, and an addend.
        Some((at, bytes)) => unsafe {
            std::slice::from_raw_parts(at as *const [u64; 3], bytes / size_of::<[u64; 3]>())
        },
        None => &[],
    };
    let symbol = if let Detail::ImportsOf(symbol) = detail { Some(symbol) } else { None };
    let imports = symbol.zip(table(DT_SYMTAB)).is_some_and(|(wanted, symbols)| {
        let all = [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)].into_iter().flat_map(relocations);
        all.map(|[_, info, _]| (info >> 32) as usize).filter(|&index| index != 0).any(|index| {
            // SAFETY: a relocation's symbol is an index into the symbol table.
            let entry = unsafe { &*(symbols as *const libc::Elf64_Sym).add(index) };
            entry.st_shndx == 0 && string(entry.st_name as usize) == Some(wanted)
        })
    });
    let names = |tag| values(tag).filter_map(string).map(CStr::to_owned);
    let (soname, needed) = (names(DT_SONAME).next(), names(DT_NEEDED).collect());
    Object { name: name.to_owned(), span, soname, needed, imports }
}
