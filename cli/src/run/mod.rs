//! `offblas run`

mod child;
mod inherited;
mod live_trace;

use crate::{launch, report};
use live_trace::LiveTrace;
use offblas_core::config::{Config, Environment, ReportPipe, Role};
use offblas_core::control::HUGE_PAGES_VARIABLE;
use offblas_core::sys::output::warn;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

/// NCCL also asks NVML, and has two more ways of using NVLink.
const WITHOUT_PEER_ACCESS: [(&str, &str); 5] = [
    ("OFFBLAS_P2P", "off"),
    ("OFFBLAS_PROGRAM_P2P", "off"),
    ("NCCL_P2P_DISABLE", "1"),
    ("NCCL_NVLS_ENABLE", "0"),
    ("NCCL_MNNVL_ENABLE", "0"),
];

#[derive(clap::Args)]
pub struct Options {
    /// End with where the time went, child processes' included, on stderr
    #[arg(long)]
    report: bool,
    /// Add to the report what this profile's GPU would save: a file, or a built-in one such as h200
    #[arg(long, value_name = "FILE", requires = "report")]
    profile: Option<PathBuf>,
    /// Write the report to this file as JSON, in place of stderr
    #[arg(long, value_name = "FILE", requires = "report")]
    json: Option<PathBuf>,
    /// List by routine the calls that other routines have made too
    #[arg(long, requires = "report")]
    inner: bool,
    /// Keep the report's trace in this file, from which `offblas report` can forecast for any card
    #[arg(long, value_name = "FILE", requires = "report")]
    save: Option<PathBuf>,
    /// With `off`, no GPU can reach another's memory: neither for offblas, nor for the program's
    /// own CUDA code or NCCL
    #[arg(long, value_parser = ["auto", "on", "off"], default_value = "auto")]
    p2p: String,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// The usual one for a script with such a name.
fn interpreter(script: &Path) -> Option<&'static str> {
    match script.extension()?.to_str()? {
        "R" | "r" => Some("Rscript"),
        "py" => Some("python3"),
        "m" => Some("octave"),
        "jl" => Some("julia"),
        "sh" => Some("bash"),
        _ => None,
    }
}

/// Without a report this becomes the program, so that its exit status and signals are its own.
pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let mut command = launch::preloaded(&options.command[0])?;
    command.args(&options.command[1..]);
    // The library warns of a bad setting, if the program ever calls it.
    if Config::load(&Environment::of_process(), Role::Preload)
        .settings
        .huge_pages
        .or(true)
    {
        command.env(HUGE_PAGES_VARIABLE, "on");
    }
    launch::shorten_spinning(&mut command);
    if options.p2p == "off" {
        command.envs(WITHOUT_PEER_ACCESS);
    }
    inherited::pass_on(&mut command);
    let cannot_run = |error: io::Error| {
        let program = Path::new(&options.command[0]);
        let name = program.display();
        let advice = interpreter(program).map_or(String::new(), |interpreter| {
            format!(". For a script, name its interpreter: offblas run {interpreter} {name}")
        });
        warn(format_args!("cannot run {name}: {error}{advice}"));
        Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        }))
    };
    if !options.report {
        return cannot_run(command.exec());
    }
    let [profile, json, save] =
        [&options.profile, &options.json, &options.save].map(Option::as_deref);
    let scenario = profile.map(report::scenario).transpose()?;
    // A file that cannot be written is better found now than after the run.
    let outputs = report::Outputs {
        lists_inner: options.inner,
        json: json
            .map(|path| report::create(path, &[profile]))
            .transpose()?,
        trace: save
            .map(|path| report::create(path, &[profile, json]))
            .transpose()?,
    };
    // The writing end stays open, so that the pipe does not end between two of the program's
    // processes.
    let (reader, writer) = io::pipe()?;
    command.env(ReportPipe::VARIABLE, ReportPipe::describe(&writer)?);
    let start = Instant::now();
    let mut child = match child::spawn(&mut command) {
        Ok(child) => child,
        Err(error) => return cannot_run(error),
    };
    let process = child.id();
    let trace = LiveTrace::new(reader, &mut child);
    if let Err(error) = report::of_run(trace, process, start, scenario.as_ref(), outputs) {
        warn(format_args!("cannot report: {error:#}"));
    }
    Ok(child::end_like(child.wait()?))
}
