//! The `offblas` command.

mod bench;
mod calibrate;
mod config;
mod cuda;
mod doctor;
mod explain;
mod gpu_timer;
mod launch;
mod machine;
mod manual;
mod report;
mod routines;
mod run;
mod units;

use clap::{CommandFactory, Parser};
use std::process::ExitCode;

/// A drop-in BLAS and LAPACK that runs each call on the GPU or the CPU, whichever is faster.
#[derive(Parser)]
#[command(name = "offblas", version)]
enum Command {
    /// Run a program with its BLAS calls routed through offblas
    Run(run::Options),
    /// Check the GPU, the libraries and the clients, and say how to mend what is wrong
    Doctor(doctor::Options),
    /// Install NVIDIA's cuBLAS and cuSOLVER without root, or remove them again
    #[command(subcommand)]
    Cuda(cuda::Action),
    /// Measure this machine, in under a minute, for the cost model
    Calibrate(calibrate::Options),
    /// Say where a call would run, and why
    Explain(explain::Options),
    /// Sum up a trace
    Report(report::Options),
    /// List the routines that can be offloaded
    Routines(routines::Options),
    /// Print each effective setting and where it came from
    Config,
    /// Print the path of the preload library
    Library,
    /// Time offblas beside OpenBLAS and NVBLAS, checking every result
    Bench(bench::Options),
    #[command(hide = true)]
    BenchWorker(bench::worker::Options),
    #[command(hide = true)]
    BenchTurns(bench::turns::Options),
    #[command(hide = true)]
    CalibrateProbe,
    #[command(hide = true)]
    Manual { format: manual::Format },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Doctor(options) => doctor::run(&options),
        Command::Cuda(action) => cuda::run(&action),
        Command::Calibrate(options) => calibrate::run(&options),
        Command::Explain(options) => explain::run(&options),
        Command::Report(options) => report::run(&options),
        Command::Routines(options) => routines::run(&options),
        Command::Config => config::show(),
        Command::Library => launch::print_library(),
        Command::Bench(options) => bench::run(&options),
        Command::BenchWorker(options) => bench::worker::run(&options),
        Command::BenchTurns(options) => bench::turns::run(&options),
        Command::CalibrateProbe => calibrate::probe::run(),
        Command::Manual { format } => manual::print(format, Command::command()),
    };
    result.unwrap_or_else(|error| {
        let reader_left = error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe);
        if !reader_left {
            offblas_core::sys::output::warn(format_args!("{error:#}"));
        }
        ExitCode::FAILURE
    })
}
