//! The first GPU, driven by the command itself in order to time it.

use crate::machine;
use offblas_core::cost::{MOST_COPY_THREADS, Route};
use offblas_core::device::{self, Attributes, Factor, Kernel, Options, Result};
use offblas_core::matrix::{Gpu, Matrix, Op, Operand};
use offblas_core::transfer::{Job, Limits, Link, Pipeline};
use std::time::Instant;

pub struct Rig {
    pub link: Link,
    pub attributes: Attributes,
    /// How many copy.
    pub threads: usize,
}

impl Rig {
    pub fn open() -> Result<Self> {
        let (id, attributes) = machine::fleet(&machine::config().settings)?.members.swap_remove(0);
        let options = Options {
            memory_limit: None,
            multiprocessors: None,
            high_priority: false,
            oldest_capability: attributes.capability,
            go_on: || Ok(()),
        };
        let link = Link::new(device::open(id, &attributes, &options)?, &attributes)?;
        Ok(Self { link, attributes, threads: offblas_core::cpu::cores().min(MOST_COPY_THREADS) })
    }

    /// Runs `measure` as one call.
    pub fn run(
        &mut self,
        route: Route,
        threads: usize,
        operands: &[Operand],
        measure: impl FnOnce(&mut Pipeline) -> Result<f64>,
    ) -> Result<f64> {
        let (job, mut found) = (Job::new(route, Limits::of(threads)), 0.0);
        let result = self.link.run(&job, 0, operands, |pipeline| measure(pipeline).map(|measured| found = measured));
        result.map(|()| found).map_err(|failure| failure.error)
    }
}

/// The least seconds of three runs of `step`.
pub fn best_of_three(mut step: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| step().map(|seconds| best.min(seconds)))
}

/// The seconds from an idle pipeline to the end of what `queue` adds.
pub fn timed(pipeline: &mut Pipeline, queue: impl FnOnce(&mut Pipeline)) -> Result<f64> {
    pipeline.flush()?;
    let start = Instant::now();
    queue(pipeline);
    pipeline.flush().map(|()| start.elapsed().as_secs_f64())
}

/// The least seconds that `factor` takes, which works on a copy of `input` in `a`.
pub fn time_factorization(pipeline: &mut Pipeline, input: Matrix<Gpu>, a: Matrix<Gpu>, factor: Factor) -> Result<f64> {
    best_of_three(|| {
        pipeline.launch(Kernel::Copy { op: Op::Plain, from: input, to: a });
        timed(pipeline, |pipeline| pipeline.launch(Kernel::Factor(factor)))
    })
}
