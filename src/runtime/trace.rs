//! The trace: one line for each intercepted call.

use super::log_file::LogFile;
use crate::config::{Log, Settings};
use crate::dispatch::Outcome;
use crate::output::{warn, write_line};
use crate::routines::{Arguments, catalog};
use crate::transfer::Traffic;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(super) fn record(settings: &Settings, call: &Arguments, outcome: &Outcome, start: SystemTime, actual: Duration) {
    let (Outcome { decision, traffic, .. }, route) = (outcome, outcome.decision.route);
    let mut line = format!("offblas: {}[{}]", call.name, decision.reason.side());
    line.extend(
        catalog::signature(call.name).dimensions.iter().map(|name| format!(" {name}={}", call.dimension(name))),
    );
    let options = call.options().into_iter().filter(|(_, letter)| letter.is_ascii_alphabetic());
    line.extend(options.map(|(name, letter)| format!(" {name}={}", letter.to_ascii_uppercase() as char)));
    line += &format!(
        " reason={} predicted_cpu={} predicted_gpu={} actual={}",
        decision.reason,
        milliseconds(decision.cpu_seconds),
        milliseconds(decision.gpu_seconds),
        milliseconds(Some(actual.as_secs_f64())),
    );
    if decision.reason.is_gpu() || traffic.moved > 0 {
        let emulated = if route.emulates { " emulated=1" } else { "" };
        let Traffic { moved, staged, peer } = traffic;
        line += &format!(
            " via={} gpus={} moved={moved} staged={staged} peer={peer}{emulated}",
            route.strategy, route.devices
        );
    }
    let start = start.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    line += &format!(" start={start} pid={} tid={}\n", std::process::id(), crate::os::thread_id());
    if settings.trace {
        append(&settings.log, &line);
    }
    if let Some(pipe) = &settings.report {
        static REPORT: LogFile = LogFile::new();
        // A process may outlive the report, which is no fault.
        let _ = REPORT.append(&line, || pipe.open());
    }
}

fn milliseconds(seconds: Option<f64>) -> String {
    seconds.map_or_else(|| "-".to_owned(), |seconds| format!("{:.3}ms", seconds * 1e3))
}

fn append(log: &Log, line: &str) {
    static FILE: LogFile = LogFile::new();
    static WARNED: AtomicBool = AtomicBool::new(false);
    match log {
        Log::Stderr => write_line(libc::STDERR_FILENO, line),
        Log::Stdout => write_line(libc::STDOUT_FILENO, line),
        Log::File(_) | Log::LocalFile(_) => FILE.append(line, || log.open()).unwrap_or_else(|error| {
            if !WARNED.swap(true, Relaxed) {
                warn(format_args!("{error}; tracing to stderr"));
            }
            append(&Log::Stderr, line);
        }),
    }
}
