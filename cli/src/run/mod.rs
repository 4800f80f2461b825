//! `offblas run`

mod child;
mod inherited;
mod live_trace;

use crate::{launch, machine, report};
use live_trace::LiveTrace;
use offblas_core::config::ReportPipe;
use offblas_core::output::warn;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// End with a table of the calls, child processes' included, on stderr
    #[arg(long)]
    report: bool,
    /// Add to that table what this profile's GPU would save: a file, or a built-in one such as h200
    #[arg(long, value_name = "FILE", requires = "report")]
    profile: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Without a report this becomes the program, so that its exit status and signals are its own.
pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let mut command = launch::preloaded(&options.command[0])?;
    command.args(&options.command[1..]);
    inherited::pass_on(&mut command);
    let cannot_run = |error: io::Error| {
        warn(format_args!("cannot run {}: {error}", options.command[0].display()));
        Ok(ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }))
    };
    if !options.report {
        return cannot_run(command.exec());
    }
    let profile = options.profile.as_deref().map(machine::profile).transpose()?;
    // The writing end stays open, so that the pipe does not end between two of the program's processes.
    let (reader, writer) = io::pipe()?;
    command.env(ReportPipe::VARIABLE, ReportPipe::describe(&writer)?);
    let mut child = match child::spawn(&mut command) {
        Ok(child) => child,
        Err(error) => return cannot_run(error),
    };
    if let Err(error) = report::of_run(LiveTrace::new(reader, &mut child), profile.as_ref()) {
        warn(format_args!("cannot report: {error:#}"));
    }
    Ok(child::end_like(child.wait()?))
}
