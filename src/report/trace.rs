//! The trace: one line for each intercepted call. A report gets those lines, and other kinds.

use super::log_file::LogFile;
use super::tally::Total;
use crate::config::{Log, ReportPipe, Settings};
use crate::cost::Reason;
use crate::cpu::{Kernels, Provider};
use crate::dispatch::{self, Outcome};
use crate::residency::{self, Scope};
use crate::routines::{Arguments, catalog};
use crate::state::State;
use crate::sys::os;
use crate::sys::output::{warn, write_line};
use crate::transfer::Traffic;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Times a call.
#[derive(Clone, Copy)]
pub struct Stopwatch {
    started: Instant,
    /// When it started, in microseconds since 1970, if calls are traced.
    pub traced_at: Option<u64>,
}

impl Stopwatch {
    pub fn start(settings: &Settings) -> Self {
        Self {
            traced_at: settings.is_traced().then(os::epoch_microseconds),
            started: Instant::now(),
        }
    }

    pub fn elapsed(self) -> Duration {
        self.started.elapsed()
    }
}

/// A call that has ended.
pub struct Record<'a> {
    pub call: &'a Arguments,
    pub batch: usize,
    pub provider: &'a Provider,
    pub outcome: &'a Outcome,
    pub info: i64,
    /// In microseconds since 1970.
    pub start: u64,
    pub actual: Duration,
    /// What the GPU would have saved.
    pub lost_seconds: f64,
    /// Another routine has made it.
    pub is_inner: bool,
}

pub fn record(state: &State, record: &Record) {
    let line = line(state, record);
    if state.settings.trace {
        append(&state.settings.log, &line);
    }
    if let Some(pipe) = &state.settings.report {
        report(pipe, &line);
    }
}

fn line(state: &State, record: &Record) -> String {
    let &Record {
        call,
        batch,
        provider,
        outcome,
        info,
        start,
        actual,
        lost_seconds,
        is_inner,
    } = record;
    let decision = &outcome.decision;
    let traffic = &outcome.traffic;
    let route = outcome.decision.route;
    let mut line = format!("offblas: {}[{}]", call.name, decision.reason.side());
    for name in catalog::signature(call.name).dimensions {
        line += &format!(" {name}={}", call.dimension(name));
    }
    if batch > 1 {
        line += &format!(" batch={batch}");
    }
    for (name, letter) in call.options() {
        if letter.is_ascii_alphabetic() {
            line += &format!(" {name}={}", letter.to_ascii_uppercase() as char);
        }
    }
    line += &format!(
        " reason={} predicted_cpu={} predicted_gpu={} actual={}",
        decision.reason,
        milliseconds(decision.cpu_seconds),
        milliseconds(decision.gpu_seconds),
        milliseconds(Some(actual.as_secs_f64())),
    );
    if decision.reason.is_gpu() || traffic.moved > 0 {
        let emulated = if route.emulates { " emulated=1" } else { "" };
        let Traffic {
            moved,
            staged,
            peer,
            ..
        } = traffic;
        line += &format!(
            " via={} gpus={} moved={moved} staged={staged} peer={peer}{emulated}",
            route.strategy, route.devices
        );
    }
    if traffic.resident > 0 {
        line += &format!(" resident={}", traffic.resident);
    } else if outcome.repeated_bytes > 0 {
        line += &format!(" repeated={}", outcome.repeated_bytes);
    }
    line += &format!(
        " start={start} pid={} tid={}",
        std::process::id(),
        os::thread_id()
    );
    let waited = Duration::from_micros(dispatch::loaded_at().saturating_sub(start)).min(actual);
    if decision.reason.is_gpu() && !waited.is_zero() {
        line += &format!(" waited={}", milliseconds(Some(waited.as_secs_f64())));
    }
    if decision.cpu_seconds.is_some() {
        line += &format!(" threads={}", state.host().threads(Some(provider)));
    }
    if provider.kernels != Kernels::Tuned {
        line += &format!(" kernels={}", provider.kernels);
    }
    let obstacle = || dispatch::obstacle(state.settings, state.mode());
    let hidden = (outcome.cause() == Reason::NoGpu).then(obstacle).flatten();
    if let Some(reason) = hidden.or(outcome.kept) {
        line += &format!(" kept={reason}");
    }
    if lost_seconds > 0.0 {
        line += &format!(" lost={}", milliseconds(Some(lost_seconds)));
    }
    if outcome.repeated_bytes > 0 && !residency::is_available(Scope::of(state.settings.residency)) {
        line += " untracked=1";
    }
    if state.process != std::process::id() {
        line += &format!(" forked_from={}", state.process);
    }
    if is_inner {
        line += " inner=1";
    }
    if info > 0 {
        line += &format!(" info={info}");
    }
    line.push('\n');
    line
}

/// The `kind` of these calls is `small`, or `other` for a routine that is never offloaded.
pub fn report_total(pipe: &ReportPipe, routine: &str, kind: &str, Total { calls, time }: Total) {
    let start = os::epoch_microseconds().saturating_sub(time.as_micros() as u64);
    let span = span(start, time);
    report(
        pipe,
        &format!("offblas: {routine}[{kind}] calls={calls} {span}\n"),
    );
}

/// A `function` that a layer has computed since `start`, which would have taken its client about
/// `plain_seconds`.
pub fn report_layer(pipe: &ReportPipe, function: &str, start: u64, plain_seconds: f64) {
    let time = Duration::from_micros(os::epoch_microseconds().saturating_sub(start));
    let span = span(start, time);
    let plain = milliseconds(Some(plain_seconds));
    report(
        pipe,
        &format!("offblas: {function}[layer] plain={plain} {span}\n"),
    );
}

fn span(start: u64, time: Duration) -> String {
    format!(
        "actual={} start={start} pid={} tid={}",
        milliseconds(Some(time.as_secs_f64())),
        std::process::id(),
        os::thread_id()
    )
}

/// When this process began to wind down the GPU. The report sees the end of only its own child.
pub fn report_exit(pipe: &ReportPipe, start: u64) {
    if pipe.is_parents() {
        report(pipe, &format!("offblas: [exit] start={start}\n"));
    }
}

fn report(pipe: &ReportPipe, line: &str) {
    static REPORT: LogFile = LogFile::new();
    // A process may outlive the report, which is no fault.
    let _ = os::without_cancellation(|| REPORT.append(line, || pipe.open()));
}

fn milliseconds(seconds: Option<f64>) -> String {
    seconds.map_or_else(
        || "-".to_owned(),
        |seconds| format!("{:.3}ms", seconds * 1e3),
    )
}

fn append(log: &Log, line: &str) {
    static FILE: LogFile = LogFile::new();
    static WARNED: AtomicBool = AtomicBool::new(false);
    match log {
        Log::Stderr => write_line(libc::STDERR_FILENO, line),
        Log::Stdout => write_line(libc::STDOUT_FILENO, line),
        Log::File(_) | Log::LocalFile(_) => {
            FILE.append(line, || log.open()).unwrap_or_else(|error| {
                if !WARNED.swap(true, Relaxed) {
                    warn(format_args!("{error}; tracing to stderr"));
                }
                append(&Log::Stderr, line);
            })
        }
    }
}
