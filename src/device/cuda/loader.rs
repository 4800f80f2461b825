//! Chooses NVIDIA's libraries: the newest cuBLAS that the driver and the GPUs can run in the first
//! place that has one, and the cuSOLVER of the same toolkit.

use super::places::{self, Place};
use super::symbols::output;
use super::{installed, libraries};
use crate::device::{Error, Result};
use crate::loader::Library;
use cudarc::driver::sys as cu;
use std::sync::OnceLock;

/// Each major version of CUDA, which is cuBLAS's too, with the sonames that its cuSOLVER has had.
pub(super) const MAJORS: [(u32, &[u32]); 4] =
    [(13, &[12]), (12, &[11]), (11, &[11, 10]), (10, &[10])];

static TOOLKIT: OnceLock<Result<Toolkit>> = OnceLock::new();

pub struct Toolkit {
    pub major: u32,
    pub blas: Library,
    pub(super) place: Place,
}

/// A fork may leave the cell locked, but a forked child loads no library.
fn once<T>(
    cell: &'static OnceLock<Result<T>>,
    find: impl FnOnce() -> Result<T>,
) -> Result<&'static T> {
    cell.get_or_init(find).as_ref().map_err(Error::clone)
}

/// The newest CUDA that the driver can run, as major and minor.
pub fn driver_version() -> Result<(u32, u32)> {
    // SAFETY: the call fills in its argument.
    unsafe { output!(cu::cuDriverGetVersion()) }
        .map(|version| (version as u32 / 1000, version as u32 % 1000 / 10))
}

/// The newest major version of CUDA that still supports GPUs of this compute capability.
pub(super) fn newest_major_for(capability: (u32, u32)) -> u32 {
    match capability {
        _ if capability >= (7, 5) => 13,
        (5.., _) => 12,
        _ if capability >= (3, 5) => 11,
        _ => 10,
    }
}

/// The newest major version of CUDA that both the driver and such GPUs can run.
pub fn newest_runnable(capability: (u32, u32)) -> Result<u32> {
    Ok(driver_version()?.0.min(newest_major_for(capability)))
}

/// A library, or the loader's complaint.
type Opened = std::result::Result<Library, String>;

pub(super) fn blas_in(place: &Place, major: u32) -> Option<Opened> {
    place.open(("cublas", major), &[("cublasLt", major)])
}

/// Opens, one at a time, each cuSOLVER here that may go with this major version of CUDA.
pub(super) fn solvers_in(place: Place, major: u32) -> impl Iterator<Item = Opened> {
    let needs = [("nvJitLink", major), ("cusparse", major.min(12))];
    MAJORS
        .into_iter()
        .filter(move |&(known, _)| known == major)
        .flat_map(|(_, sonames)| sonames)
        .filter_map(move |&soname| place.open(("cusolver", soname), &needs))
}

/// The first call decides, for the whole process.
pub fn toolkit_for(capability: (u32, u32)) -> Result<&'static Toolkit> {
    once(&TOOLKIT, || {
        let newest = newest_runnable(capability)?;
        let places = places::all();
        let mut broken = None;
        let mut find = |runnable: bool| {
            places.iter().find_map(|place| {
                let mut majors = MAJORS
                    .into_iter()
                    .filter(|&(major, _)| (major <= newest) == runnable);
                majors.find_map(|(major, _)| {
                    let opened = blas_in(place, major)?;
                    let blas = opened.map_err(|error| broken.get_or_insert(error)).ok()?;
                    Some(Toolkit {
                        major,
                        blas,
                        place: place.clone(),
                    })
                })
            })
        };
        if let Some(toolkit) = find(true) {
            libraries::BLAS.get_or_init(|| Box::new(toolkit.blas));
            return Ok(toolkit);
        }
        let unrunnable = find(false).map(|toolkit| toolkit.major);
        let cause = match broken {
            Some(error) => format!("cuBLAS cannot be loaded: {error}"),
            None => why_none_runs(unrunnable, driver_version()?.0, capability),
        };
        let remedy = installed::advice(newest);
        Err(Error::Failed(format!("{cause}{REMEDY_SEPARATOR}{remedy}")))
    })
}

/// Stands between the cause and the remedy in an error of [`toolkit_for`].
pub const REMEDY_SEPARATOR: &str = "; ";

/// `found` is the major version of a cuBLAS that the driver or the GPU cannot run.
fn why_none_runs(found: Option<u32>, by_driver: u32, capability: (u32, u32)) -> String {
    let (high, low) = capability;
    match found {
        Some(major) if major > newest_major_for(capability) => format!(
            "the only cuBLAS is for CUDA {major}, which does not support a GPU of compute \
             capability {high}.{low}"
        ),
        Some(major) => {
            format!("the driver runs CUDA {by_driver} and the only cuBLAS is for CUDA {major}")
        }
        None => "cuBLAS was not found".to_owned(),
    }
}

/// The one that [`toolkit_for`] chose.
pub fn toolkit() -> Result<&'static Toolkit> {
    TOOLKIT
        .get()
        .ok_or(Error::Unsupported)?
        .as_ref()
        .map_err(Error::clone)
}

/// An error says why there is none.
pub fn solver() -> Result<Library> {
    static CELL: OnceLock<Result<Library>> = OnceLock::new();
    once(&CELL, || {
        let toolkit = toolkit()?;
        // CUDA 11's and 12's share a soname, and differ in the cuBLAS that they bring in.
        let entry = |library: Library| library.any_symbol("cublasCreate_v2");
        let belongs = |solver: &Library| {
            entry(*solver).is_none_or(|found| Some(found) == entry(toolkit.blas))
        };
        let places = [toolkit.place.clone()].into_iter().chain(places::all());
        let mut broken = None;
        let opened = places.flat_map(|place| solvers_in(place, toolkit.major));
        let found = opened
            .filter_map(|solver| solver.map_err(|error| broken.get_or_insert(error)).ok())
            .find(belongs);
        let found =
            found.ok_or_else(|| Error::Failed(broken.unwrap_or("none was found".to_owned())))?;
        Ok(*libraries::SOLVER.get_or_init(|| Box::new(found)))
    })
    .copied()
}

/// Whether the loaded cuSOLVER is new enough to have `function`.
pub fn solver_has(function: &str) -> bool {
    solver().is_ok_and(|library| library.any_symbol(function).is_some())
}
