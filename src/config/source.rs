//! Where settings come from: the environment and the search for a config file.

use super::{ReportPipe, keywords, read_file, syntax};
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Gives a worker the path of its parent's ledger.
pub const LEDGER_VARIABLE: &str = "OFFBLAS_LEDGER";
/// Beyond this it is some other kind of file, which gets one warning and not one for each line.
const MAX_UNKNOWN_KEYWORDS: usize = 100;
/// As many as Linux follows.
const MAX_LINKS: u32 = 40;
const FILE_VARIABLES: [&str; 2] = ["OFFBLAS_CONFIG_FILE", "NVBLAS_CONFIG_FILE"];

/// How the library entered the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Preload,
    /// As `libblas.so.3`. Nobody asked for it in this directory, so it ignores `./nvblas.conf`.
    System,
}

/// The part of a process's surroundings that settings depend on.
#[derive(Debug, Default)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// Set-uid or the like: the user's variables and working directory do not count.
    pub privileged: bool,
}

impl Environment {
    pub fn of_process() -> Self {
        if crate::sys::os::is_privileged() {
            return Self {
                directory: "/".into(),
                privileged: true,
                ..Self::default()
            };
        }
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| {
                Some((
                    name.into_string().ok()?,
                    value.to_string_lossy().into_owned(),
                ))
            })
            .collect();
        Self {
            variables,
            directory: std::env::current_dir().unwrap_or_default(),
            privileged: false,
        }
    }

    /// The path that `variable` gives, unless it is unset or empty.
    pub fn path_in(&self, variable: &str) -> Option<PathBuf> {
        self.variables
            .get(variable)
            .filter(|value| !value.is_empty())
            .map(|value| self.directory.join(value))
    }

    /// Where this user's config and profile are.
    pub fn user_folder(&self) -> Option<PathBuf> {
        Some(
            self.path_in("XDG_CONFIG_HOME")
                .or_else(|| Some(self.path_in("HOME")?.join(".config")))?
                .join("offblas"),
        )
    }

    /// The `OFFBLAS_` variables that name a setting. An empty variable counts as unset.
    pub(super) fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        let others = [FILE_VARIABLES[0], ReportPipe::VARIABLE, LEDGER_VARIABLE];
        variables.filter(move |(name, value)| {
            name.starts_with("OFFBLAS_") && !others.contains(name) && !value.is_empty()
        })
    }
}

pub(super) struct ConfigFile {
    pub path: PathBuf,
    pub entries: Vec<syntax::Entry>,
    /// Found in the working directory, and not named by the user.
    pub is_local: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Named,
    Local,
    Standard,
}

/// The first config file that can be read.
pub(super) fn find(
    environment: &Environment,
    role: Role,
    warnings: &mut Vec<String>,
) -> Option<ConfigFile> {
    let local = role == Role::Preload && !environment.privileged;
    let candidates = [
        (environment.path_in(FILE_VARIABLES[0]), Place::Named),
        (environment.path_in(FILE_VARIABLES[1]), Place::Named),
        (
            local.then(|| environment.directory.join("nvblas.conf")),
            Place::Local,
        ),
        (
            environment
                .user_folder()
                .map(|folder| folder.join("offblas.conf")),
            Place::Standard,
        ),
        (Some("/etc/offblas.conf".into()), Place::Standard),
        (Some("/etc/nvblas.conf".into()), Place::Standard),
    ];
    candidates.into_iter().find_map(|(path, place)| {
        let path = path.filter(|path| place == Place::Named || path.exists())?;
        let entries = read(&path)
            .map_err(|error| {
                warnings.push(format!(
                    "cannot use the config file {}: {error}",
                    path.display()
                ))
            })
            .ok()?;
        Some(ConfigFile {
            path,
            entries,
            is_local: place == Place::Local,
        })
    })
}

fn read(path: &Path) -> io::Result<Vec<syntax::Entry>> {
    let entries = syntax::entries(&syntax::decode(&read_file(path)?));
    if let Some(entry) = entries.iter().find(|entry| entry.is_garbled()) {
        return Err(io::Error::other(format!(
            "line {} is neither UTF-8 nor UTF-16 with a byte-order mark; save the file as UTF-8",
            entry.line
        )));
    }
    let unknown = entries
        .iter()
        .filter(|entry| keywords::find(&entry.keyword).is_none());
    if unknown.count() > MAX_UNKNOWN_KEYWORDS {
        return Err(io::Error::other(format!(
            "more than {MAX_UNKNOWN_KEYWORDS} of its lines are not settings"
        )));
    }
    Ok(entries)
}

/// A bare name, which the loader looks up, or a path whose every step only root can change.
pub(super) fn is_trusted_library(library: &str) -> bool {
    let path = Path::new(library);
    // The loader expands `$ORIGIN` and its like, so such a path is not the one checked here.
    !library.contains('$')
        && (!library.contains('/') || (path.is_absolute() && only_root_can_change(path, MAX_LINKS)))
}

/// Walks down from the root, and along each symlink: one link of a chain is enough to redirect it.
fn only_root_can_change(path: &Path, links_left: u32) -> bool {
    let mut step = PathBuf::new();
    path.components().all(|component| {
        step.push(component);
        let Some(meta) = fs::symlink_metadata(&step)
            .ok()
            .filter(|meta| meta.uid() == 0)
        else {
            return false;
        };
        if meta.is_symlink() {
            let target = fs::read_link(&step).map(|target| step.with_file_name(target));
            return links_left > 0
                && target.is_ok_and(|target| only_root_can_change(&target, links_left - 1));
        }
        let sticky = meta.is_dir() && meta.mode() & libc::S_ISVTX != 0;
        sticky || meta.mode() & 0o022 == 0
    })
}

/// The file `path`, if it lies inside `directory` with no symlink among the folders between.
pub(super) fn inside(directory: &Path, path: &Path) -> Option<PathBuf> {
    let directory = directory.canonicalize().ok()?;
    let path = directory.join(path);
    let folder = path.parent()?.canonicalize().ok()?;
    (folder == path.parent()? && folder.starts_with(directory))
        .then_some(folder.join(path.file_name()?))
}
