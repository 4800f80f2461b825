//! NVIDIA's wheels as `offblas cuda install` installs them, and the advice to do so.

use super::loader;
use super::places::Place;
use crate::config::Environment;
use std::path::{Path, PathBuf};

/// The data folder in which an administrator or an image installs them for every user.
const SHARED_DATA: &str = "/usr/local/share";
const UNDER_DATA: &str = "offblas/cuda";

/// The oldest major version of CUDA for which NVIDIA has wheels.
const OLDEST_WHEELS: u32 = 11;

pub const JETPACK_ADVICE: &str =
    "a Jetson takes CUDA from JetPack: sudo apt install nvidia-jetpack";

pub fn is_jetson() -> bool {
    super::integrated_profile().is_some()
}

/// What to ask of pip. `cuda-toolkit` pins versions that go together, which the libraries' own
/// wheels do not.
pub fn requirement(major: u32) -> String {
    let linker = if major >= 12 { ",nvjitlink" } else { "" };
    format!("cuda-toolkit[cublas,cusolver,cusparse{linker}]=={major}.*")
}

/// How to get this major version of CUDA here.
pub fn advice(major: u32) -> String {
    let is_pythons = loader::toolkit().is_ok_and(|toolkit| toolkit.place.is_in_python());
    if is_jetson() {
        JETPACK_ADVICE.to_owned()
    } else if major < OLDEST_WHEELS {
        format!("install NVIDIA's toolkit for CUDA {major}")
    } else if is_pythons {
        // A Python's own wheels come before ours.
        format!("pip install --upgrade '{}'", requirement(major))
    } else {
        format!("install CUDA {major} with `offblas cuda install`, or offblas_install_cuda() in R")
    }
}

/// The folder that holds this user's toolkits.
pub fn users_root(environment: &Environment) -> Option<PathBuf> {
    // The XDG specification has a relative path ignored, and code must not come from the working
    // directory.
    let absolute = |variable: &str| {
        let path = Path::new(environment.variables.get(variable)?);
        path.is_absolute().then_some(path)
    };
    let data = match absolute("XDG_DATA_HOME") {
        Some(data) => data.to_owned(),
        None => absolute("HOME")?.join(".local/share"),
    };
    Some(data.join(UNDER_DATA))
}

/// A home folder may be shared by machines with different processors and GPUs.
pub fn folder(root: &Path, major: u32) -> PathBuf {
    root.join(format!("{}-{major}", std::env::consts::ARCH))
}

/// Whether [`folder`] gives this name on any machine.
pub fn is_toolkit_name(name: &str) -> bool {
    name.split_once('-').is_some_and(|(processor, major)| {
        ["x86_64", "aarch64"].contains(&processor) && major.parse::<u32>().is_ok()
    })
}

fn place(folder: &Path) -> Place {
    Place::Wheels(folder.join("nvidia"))
}

/// The user's toolkits and then the shared ones, each with the newest first.
pub(super) fn places(environment: &Environment) -> Vec<Place> {
    let shared = Path::new(SHARED_DATA).join(UNDER_DATA);
    let roots = users_root(environment).into_iter().chain([shared]);
    roots
        .flat_map(|root| loader::MAJORS.map(|(major, _)| folder(&root, major)))
        .map(|folder| place(&folder))
        .collect()
}

/// Loads cuBLAS and cuSOLVER from `folder`, which needs no driver. An error says what is wrong.
pub fn check(folder: &Path, major: u32) -> Result<(), String> {
    let place = place(folder);
    loader::blas_in(&place, major).ok_or("there is no cuBLAS")??;
    let solver = loader::solvers_in(place, major).next();
    solver.ok_or("there is no cuSOLVER")?.map(drop)
}
