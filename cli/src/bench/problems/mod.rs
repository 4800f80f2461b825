//! The input of each benchmark and the check of its result.

mod dense;
mod factorization;
mod product;
mod reflection;
mod spectrum;
mod system;
mod workspace;

pub use product::Form;

use super::case::Case;
use factorization::Factorization;
use offblas_core::cpu::fortran::Argument;
use offblas_core::device::{Error, Result};
use offblas_core::name::Name;
use offblas_core::transfer::Pipeline;
use product::Product;
use reflection::Reflection;
use spectrum::Spectrum;
use system::System;

/// LAPACK's threshold for an error in units of roundoff.
const THRESHOLD: f64 = 30.0;

pub trait Problem {
    /// Restores the input and spoils the last result.
    fn reset(&mut self);
    /// A valid call of the Fortran routine, for as long as the problem is left alone.
    fn arguments(&mut self) -> Vec<Argument>;
    /// The result's error in units of roundoff.
    fn error(&self) -> f64;

    fn is_solved(&self) -> bool {
        self.error() < THRESHOLD
    }

    /// The seconds that NVIDIA's own routine takes once the input is on the device.
    fn resident(&mut self, _: &mut Pipeline) -> Result<f64> {
        Err(Error::Unsupported)
    }
}

type Maker = fn(&Case) -> Option<Box<dyn Problem>>;

fn maker(name: Name) -> Option<Maker> {
    let makers: [(bool, Maker); 5] = [
        (Form::of(name).is_some(), |case| Some(Box::new(Product::new(case)?))),
        (factorization::Method::of(name).is_some(), |case| Some(Box::new(Factorization::new(case)?))),
        (has_vectors(name), |case| Some(Box::new(Spectrum::new(case)?))),
        (system::form(name).is_some(), |case| Some(Box::new(System::new(case)?))),
        (matches!(name.real().family, "orgqr" | "ormqr"), |case| Some(Box::new(Reflection::new(case)?))),
    ];
    makers.into_iter().find_map(|(is_its, maker)| is_its.then_some(maker))
}

pub fn exists(name: Name) -> bool {
    maker(name).is_some()
}

pub fn is_lapack(name: Name) -> bool {
    Form::of(name).is_none()
}

/// Whether the routine finds eigenvectors or singular vectors.
pub fn has_vectors(name: Name) -> bool {
    spectrum::Method::of(name).is_some()
}

/// `None` if there is no memory for it.
pub fn new(case: &Case) -> Option<Box<dyn Problem>> {
    maker(case.name)?(case)
}
