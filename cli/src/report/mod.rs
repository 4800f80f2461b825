//! `offblas report`

mod forecast;
mod lanes;
mod losses;
mod nesting;
mod record;
mod starts;
mod summary;
mod text;
mod timeline;
mod totals;

use crate::machine;
use anyhow::{Context, ensure};
pub use forecast::Scenario;
use offblas_core::config::{Config, Environment, Role};
use offblas_core::sys::os::epoch_microseconds;
use offblas_core::sys::output::warn;
pub use record::Records;
use record::{Entry, Run};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use totals::Totals;

#[derive(clap::Args)]
pub struct Options {
    /// What OFFBLAS_TRACE_LOG_ENABLED=1 or `run --save` wrote, or - for standard input. Other lines
    /// are passed over
    log: PathBuf,
    /// Add what this profile's GPU would save: a file, or a built-in one such as h200
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Print the table as JSON
    #[arg(long)]
    json: bool,
    /// List by routine the calls that other routines have made too
    #[arg(long)]
    inner: bool,
    /// Also write a timeline for Perfetto
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
}

fn open(log: &Path) -> io::Result<File> {
    if log == "-" {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(log)
    }
}

fn is_same_file(file: io::Result<Metadata>, path: &Path) -> bool {
    file.is_ok_and(|file| {
        path.metadata()
            .is_ok_and(|other| (file.dev(), file.ino()) == (other.dev(), other.ino()))
    })
}

/// For a profile's file or name, with this machine's settings.
pub fn scenario(profile: &Path) -> anyhow::Result<Scenario> {
    Ok(Scenario {
        profile: machine::profile(profile)?,
        settings: Config::load(&Environment::of_process(), Role::Preload).settings,
    })
}

fn add_up<'a>(trace: impl Read, scenario: Option<&'a Scenario>) -> io::Result<Totals<'a>> {
    let mut records = Records::new(trace);
    let mut totals = Totals::new(scenario);
    records.try_for_each(|entry| entry.map(|entry| totals.add(entry)))?;
    if records.damaged > 0 {
        warn(format_args!(
            "damaged lines in the trace, left out: {}",
            records.damaged
        ));
    }
    Ok(totals)
}

/// A timeline takes a second pass. For that, a pipe is copied to a file that has no name.
fn rereadable(mut trace: File) -> io::Result<File> {
    if trace.metadata()?.is_file() {
        return Ok(trace);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut trace, &mut copy)?;
    copy.rewind().map(|()| copy)
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let scenario = options.profile.as_deref().map(scenario).transpose()?;
    let cannot_read = || format!("cannot read the trace {}", options.log.display());
    let mut trace = open(&options.log).with_context(cannot_read)?;
    if let Some(path) = &options.timeline {
        let inputs = [
            Some(trace.metadata()),
            options.profile.as_deref().map(Path::metadata),
        ];
        let is_input = inputs
            .into_iter()
            .flatten()
            .any(|input| is_same_file(input, path));
        ensure!(
            !is_input,
            "the timeline would overwrite {}, which the report reads",
            path.display()
        );
        trace = rereadable(trace).with_context(cannot_read)?;
    }
    let totals = add_up(&trace, scenario.as_ref()).with_context(cannot_read)?;
    if let Some(path) = &options.timeline {
        let written = timeline::write(&trace, totals.origin.unwrap_or(0), path);
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let summary = totals.summary();
    let mut out = io::stdout().lock();
    if options.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&summary)?)?;
    } else {
        summary.print(options.inner, &mut out)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A file for what a run leaves. It must be none of the `others`.
pub fn create(path: &Path, others: &[Option<&Path>]) -> anyhow::Result<File> {
    let is_other = others
        .iter()
        .flatten()
        .any(|other| is_same_file(other.metadata(), path));
    ensure!(
        !is_other,
        "the report would overwrite {}, which it also needs",
        path.display()
    );
    File::create(path).with_context(|| format!("cannot write {}", path.display()))
}

/// Where a run's report goes.
pub struct Outputs {
    /// Without it, the report goes to stderr.
    pub json: Option<File>,
    pub trace: Option<File>,
    pub lists_inner: bool,
}

/// Copies what it reads. A failure to do so ends only the copying.
struct Saving<R> {
    from: R,
    to: Option<File>,
}

impl<R> Saving<R> {
    fn save(&mut self, bytes: &[u8]) {
        if let Some(Err(error)) = self.to.as_mut().map(|file| file.write_all(bytes)) {
            warn(format_args!("cannot save the rest of the trace: {error}"));
            self.to = None;
        }
    }
}

impl<R: Read> Read for Saving<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.from.read(buffer)?;
        self.save(&buffer[..count]);
        Ok(count)
    }
}

/// Reads to its end the trace of a `process` that began at `start`.
pub fn of_run(
    trace: impl Read,
    process: u32,
    start: Instant,
    scenario: Option<&Scenario>,
    outputs: Outputs,
) -> io::Result<()> {
    let mut trace = Saving {
        from: trace,
        to: outputs.trace,
    };
    let mut totals = add_up(&mut trace, scenario)?;
    let run = Run {
        process,
        seconds: start.elapsed().as_secs_f64(),
        end: epoch_microseconds(),
    };
    trace.save(format!("{run}\n").as_bytes());
    totals.add(Entry::Run(run));
    let summary = totals.summary();
    match outputs.json {
        Some(mut file) => writeln!(file, "{}", serde_json::to_string_pretty(&summary)?),
        None => summary.print(outputs.lists_inner, &mut io::stderr().lock()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str = "offblas: dgesdd[cpu] m=900 n=800 jobz=S reason=no-gpu \
                        predicted_cpu=9.0ms predicted_gpu=- actual=950.000ms moved=12 \
                        start=1000 pid=7 tid=7";

    #[test]
    fn no_mangled_line_breaks_a_report() {
        let mut rng = fastrand::Rng::with_seed(1);
        let profile = scenario("h200".as_ref()).unwrap();
        let values = [
            "",
            "0",
            "-1",
            "NaNms",
            "1e308ms",
            "9223372036854775807",
            "18446744073709551615",
            "é",
            "O",
            "=",
        ];
        let mut readable = 0;
        for _ in 0..300 {
            let mangle = |word: &str| match (word.split_once('='), rng.u8(..12)) {
                (Some((key, _)), 0) => format!("{key}={}", rng.choice(values).unwrap()),
                _ => word.to_owned(),
            };
            let lines = format!("{LINE}\n").repeat(8);
            let trace = lines.split(' ').map(mangle).collect::<Vec<_>>().join(" ");
            let mut totals = Totals::new(Some(&profile));
            readable += Records::new(trace.as_bytes())
                .map(|record| totals.add(record.unwrap()))
                .count();
            totals.add(Entry::Run(Run {
                process: 7,
                seconds: 1.0,
                end: 0,
            }));
            totals.summary().print(false, &mut io::sink()).unwrap();
        }
        assert!((500..2400).contains(&readable), "{readable}");
    }
}
