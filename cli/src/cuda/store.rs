//! The user's folder of toolkits. A toolkit enters and leaves it by a rename, so that no program
//! ever finds a part of one.

use super::release::Release;
use anyhow::{Context, bail, ensure};
use offblas_core::config::Environment;
use offblas_core::device::cuda::installed;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

const LOCK: &str = "lock";
const STAGING: &str = "partial";

pub struct Store {
    root: PathBuf,
}

/// Where an installation is prepared. Only one process has it at a time.
pub struct Staging {
    folder: PathBuf,
    lock: File,
}

impl Store {
    pub fn of_user() -> anyhow::Result<Self> {
        let root = installed::users_root(&Environment::of_process())
            .context("there is no data folder: set HOME or XDG_DATA_HOME to an absolute path")?;
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn toolkit(&self, major: u32) -> PathBuf {
        installed::folder(&self.root, major)
    }

    /// Of what an interrupted run has left, this keeps only the downloads.
    pub fn stage(&self) -> anyhow::Result<Staging> {
        let cannot_write = || format!("cannot write to {}", self.root.display());
        fs::create_dir_all(&self.root).with_context(cannot_write)?;
        let lock = File::create(self.root.join(LOCK)).with_context(cannot_write)?;
        // Any other error means a file system without locks, as some clusters have.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!(
                "another `offblas cuda` is at work in {}",
                self.root.display()
            );
        }
        let staging = Staging {
            folder: self.root.join(STAGING),
            lock,
        };
        remove_if_present(&staging.temporary())?;
        fs::create_dir_all(staging.temporary()).with_context(cannot_write)?;
        Ok(staging)
    }

    /// The folder may be a link to another disk, and hold files of the user's. Those stay.
    pub fn remove(&self) -> anyhow::Result<()> {
        let staging = self.stage()?;
        for entry in fs::read_dir(&self.root)? {
            let entry = entry?;
            if installed::is_toolkit_name(&entry.file_name().to_string_lossy()) {
                fs::rename(entry.path(), staging.temporary().join(entry.file_name()))?;
            }
        }
        remove_if_present(&staging.folder)?;
        // NFS keeps a file that is open, and with it the folder.
        drop(staging);
        fs::remove_file(self.root.join(LOCK))?;
        if !self.root.is_symlink() && fs::read_dir(&self.root)?.next().is_none() {
            fs::remove_dir(&self.root)?;
        }
        Ok(())
    }
}

impl Staging {
    pub fn downloads(&self) -> PathBuf {
        self.folder.join("downloads")
    }

    pub fn temporary(&self) -> PathBuf {
        self.folder.join("temporary")
    }

    /// Where pip puts the toolkit.
    pub fn target(&self) -> PathBuf {
        self.temporary().join("new")
    }

    pub fn lock(&self) -> io::Result<File> {
        self.lock.try_clone()
    }

    pub fn ensure_room(&self, release: &Release) -> anyhow::Result<()> {
        let space = rustix::fs::statvfs(&self.folder)?;
        let free_gb = space.f_bavail as f64 * space.f_frsize as f64 / 1e9;
        let mut needed_gb = release.peak_gb();
        if self.downloads().exists() {
            needed_gb -= release.download_gb;
        }
        ensure!(
            free_gb >= needed_gb,
            "this needs about {needed_gb:.1} GB, and {} has {free_gb:.1} GB free. Free some, or \
             set XDG_DATA_HOME to another folder, also for your programs",
            self.folder.display()
        );
        Ok(())
    }

    /// Puts the toolkit in the place of `folder`. Programs that are running keep the old one.
    pub fn commit(self, folder: &Path) -> anyhow::Result<()> {
        // After a power cut, a library that is only partly on disk would crash programs.
        rustix::fs::syncfs(&self.lock)?;
        if folder.exists() {
            fs::rename(folder, self.temporary().join("old"))?;
        }
        fs::rename(self.target(), folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        remove_if_present(&self.folder)
    }
}

fn remove_if_present(folder: &Path) -> anyhow::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot delete {}", folder.display()))?;
    }
    Ok(())
}
