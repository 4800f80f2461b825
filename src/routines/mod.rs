//! The routines: their arguments, the checks the reference makes, and their device steps.
#![allow(unsafe_code)]

mod arguments;
pub mod catalog;
pub mod lapack;
pub mod level3;

use crate::cost::{Reason, Work};
use crate::cpu::Provider;
use crate::device::Result;
use crate::matrix::Operand;
use crate::name::Name;
use crate::transfer::Pipeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Blas,
    /// The BLAS and LAPACK calls that the CPU routine makes are calls in their own right.
    Lapack,
    /// Worth catching even with no GPU; see [`Routine::run_on_cpu`].
    Linpack,
}

/// A call's arguments as the Fortran routine takes them, not yet checked.
pub trait Call: Copy {
    type Routine: Routine;
    const KIND: Kind;

    fn name(&self) -> Name;

    /// The dimensions, in the routine's own order.
    fn shape(&self) -> impl IntoIterator<Item = (&'static str, i64)>;

    /// The option letters that bear on the cost. One that the routine lacks is zero.
    fn options(&self) -> impl IntoIterator<Item = (&'static str, u8)>;

    /// The product of the dimensions, which `MIN_SIZE` is compared with.
    fn volume(&self) -> u64;

    /// A measure of the CPU's time that takes a nanosecond to find. For the BLAS it counts operations in double
    /// precision, and for LAPACK it is the volume of an eigenproblem that takes about as long.
    fn bulk(&self) -> u64;

    /// Equal for two calls only if they are equally valid and have the same [`Work`]. It is optional, and pays for
    /// routines that many threads finish in some tens of microseconds.
    fn outline(&self) -> Option<[i64; 8]> {
        None
    }

    /// Refuses what the reference routine would refuse.
    ///
    /// # Safety
    /// Where the arguments are valid, the arrays must be as they say, for as long as the result lives.
    unsafe fn check(&self, cpu: &Provider) -> std::result::Result<Self::Routine, Reason>;
}

/// A valid call.
pub trait Routine: Sync {
    fn work(&self) -> Work;

    fn operands(&self) -> Vec<Operand>;

    /// A part for the GPU and one of about this share for the CPU, both of which can [`Self::run_on_cpu`].
    fn split(&self, _cpu_share: f64) -> Option<[Box<dyn Routine>; 2]> {
        None
    }

    /// The last step before offloading. `query` asks the CPU routine for its workspace sizes.
    fn prepare(&self, _query: &dyn Fn()) -> std::result::Result<(), Reason> {
        Ok(())
    }

    /// Computes the call on the CPU, where there is a faster way than the CPU routine's. Returns
    /// false, with the input untouched, to leave it to that routine.
    fn run_on_cpu(&self) -> bool {
        false
    }

    /// Queues the steps that compute the call on the device.
    fn run(&self, pipeline: &mut Pipeline) -> Result<()>;

    /// The last step of an offloaded call, once the input can no longer be needed for the CPU routine.
    fn conclude(&self) {}
}
