//! Where a CUDA toolkit may be.

use super::installed;
use crate::config::Environment;
use crate::loader::Library;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub enum Place {
    /// The program's own copy.
    Loaded,
    /// The `nvidia` folder of a Python environment.
    Wheels(PathBuf),
    LoaderPath,
    Folder(PathBuf),
}

/// A library's name without `lib`, and the number in its soname.
pub type Soname = (&'static str, u32);

impl Place {
    /// `None` if the library is not here, and an error if it cannot be loaded.
    ///
    /// What it `needs` is taken from here first. The loader would prefer an older copy on
    /// `LD_LIBRARY_PATH`, and some builds do not look in their own folder at all.
    pub fn open(&self, library: Soname, needs: &[Soname]) -> Option<Result<Library, String>> {
        match self {
            Self::Loaded => Library::already_loaded(&file_name(library)).map(Ok),
            // For a library that it did not find, the loader's error starts with the bare name.
            Self::LoaderPath => {
                Some(Library::open_resolved(&file_name(library))).filter(|opened| {
                    !opened
                        .as_ref()
                        .is_err_and(|error| error.starts_with(&file_name(library)))
                })
            }
            Self::Wheels(_) | Self::Folder(_) => {
                let file = self.file(library)?;
                let missing = needs
                    .iter()
                    .filter(|&&need| Library::already_loaded(&file_name(need)).is_none());
                missing
                    .filter_map(|&need| self.file(need))
                    .for_each(|file| drop(Library::open_resolved(&file)));
                Some(Library::open_resolved(&file))
            }
        }
    }

    pub fn is_in_python(&self) -> bool {
        matches!(self, Self::Wheels(root) if root.ancestors().any(is_site))
    }

    fn file(&self, library: Soname) -> Option<String> {
        let folders = match self {
            // Up to CUDA 12 each library has a folder, which cuBLASLt shares; from 13 the toolkit
            // has one.
            Self::Wheels(root) => {
                let own = library.0.trim_end_matches("Lt").to_lowercase();
                [&own, "cu13"]
                    .map(|folder| root.join(folder).join("lib"))
                    .into()
            }
            Self::Folder(folder) => vec![folder.clone()],
            Self::Loaded | Self::LoaderPath => vec![],
        };
        let file = folders
            .into_iter()
            .map(|folder| folder.join(file_name(library)))
            .find(|file| file.exists())?;
        file.into_os_string().into_string().ok()
    }
}

fn file_name((name, version): Soname) -> String {
    format!("lib{name}.so.{version}")
}

/// In order of preference. The program's own environment comes early because the first library of
/// a soname serves the whole process, and a PyTorch that is imported later needs its own.
pub fn all() -> Vec<Place> {
    let environment = Environment::of_process();
    let variable = |name| environment.path_in(name);
    // Only for a program in a `bin` folder: what lies two levels above any other may be a
    // stranger's.
    let program = std::env::current_exe().unwrap_or_default();
    let own_prefix = program
        .parent()
        .filter(|folder| folder.ends_with("bin"))
        .and_then(Path::parent)
        .filter(|_| !environment.privileged)
        .map(Path::to_owned);
    let prefixes = [
        variable("VIRTUAL_ENV"),
        variable("CONDA_PREFIX"),
        own_prefix.clone(),
    ];
    let prefixes = || prefixes.iter().flatten();
    let pythons = prefixes().flat_map(|prefix| entries(&prefix.join("lib"), "python"));
    let toolkits = [
        variable("CUDA_HOME"),
        variable("CUDA_PATH"),
        Some("/opt/cuda".into()),
    ]
    .into_iter()
    .flatten();
    let toolkits = toolkits
        .chain(Some("/usr/local/cuda".into()))
        .chain(entries("/usr/local".as_ref(), "cuda-"));

    let mut places = vec![Place::Loaded];
    places.extend(
        loaded_sites()
            .into_iter()
            .map(|site| Place::Wheels(site.join("nvidia"))),
    );
    places.extend(own_prefix.map(|prefix| Place::Folder(prefix.join("lib"))));
    places.extend(installed::places(&environment));
    places.push(Place::LoaderPath);
    places.extend(pythons.map(|python| Place::Wheels(python.join("site-packages/nvidia"))));
    places.extend(prefixes().map(|prefix| Place::Folder(prefix.join("lib"))));
    places.extend(toolkits.map(|toolkit| Place::Folder(toolkit.join("lib64"))));
    places
}

fn is_site(folder: &Path) -> bool {
    folder.ends_with("site-packages") || folder.ends_with("dist-packages")
}

/// The Python environments from which this process has loaded code.
fn loaded_sites() -> Vec<PathBuf> {
    let site_of = |path: PathBuf| Some(path.ancestors().find(|folder| is_site(folder))?.to_owned());
    let mut sites: Vec<PathBuf> = Library::loaded_paths().filter_map(site_of).collect();
    sites.sort();
    sites.dedup();
    sites
}

/// What `folder` holds under names that start with `stem`, the last in order first.
fn entries(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = all
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(stem))
        .map(|entry| entry.path())
        .collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}
