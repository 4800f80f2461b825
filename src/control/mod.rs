//! What a running program can ask of the library.

pub mod explain;
pub mod settings;

use crate::config::{Mode, Role};
use crate::cost::{Machine, Reason};
use crate::cpu;
use crate::device;
use crate::dispatch::{self, Status};
use crate::report::{idle, ledger};
use crate::routines::example::Example;
use crate::state::State;
use crate::state::host::read_profile;
use explain::Explanation;
use std::path::Path;

pub use crate::state::{is_enabled, set_enabled};

/// With the value `on`, a preloaded library uses huge pages from the start.
pub const HUGE_PAGES_VARIABLE: &str = "OFFBLAS_HUGE_PAGES";

pub fn mode(role: Role) -> Mode {
    State::get(role).mode()
}

/// Returns the previous mode.
pub fn set_mode(role: Role, mode: Mode) -> Mode {
    State::get(role).set_mode(mode)
}

/// Lines of `key: value`.
pub fn status(role: Role) -> String {
    let state = State::get(role);
    let status = dispatch::status();
    let gpus = match status {
        Status::Running(gpus) => Some(gpus),
        _ => None,
    };
    let profile = state.host().profile(gpus).map(|(path, _)| path.as_path());
    let file =
        |path: Option<&Path>| path.map_or("none".to_owned(), |path| path.display().to_string());
    let enabled = if is_enabled() { "yes" } else { "no" };
    [
        format!("version: {}\n", env!("CARGO_PKG_VERSION")),
        format!("role: {role:?}\n").to_lowercase(),
        format!("mode: {}\n", state.mode()),
        format!("gpu: {}\n", describe(status)),
        format!("profile: {}\n", file(profile)),
        format!("config: {}\n", file(state.config_file)),
        format!("enabled: {enabled}\n"),
        format!("idle: {}\n", why_idle(state)),
    ]
    .concat()
}

/// What has kept calls from the GPU, or is about to, with the remedies.
fn why_idle(state: &State) -> String {
    let mut totals = vec![(0, 0.0); Reason::ALL.len()];
    for (reason, row) in ledger::read().filter(|(_, row)| row.lost_seconds > 0.0) {
        let (calls, seconds) = &mut totals[reason as usize];
        *calls += row.calls;
        *seconds += row.lost_seconds;
    }
    let mut causes = Vec::new();
    for (&reason, (calls, seconds)) in Reason::ALL.iter().zip(totals) {
        let is_due = reason == Reason::LeftToProgram
            && dispatch::is_left_to_program(state.settings, state.mode());
        let ahead = || idle::advice(reason).filter(|_| is_due).map(str::to_owned);
        causes.extend(idle::describe(reason, calls, seconds).or_else(ahead));
    }
    if matches!(dispatch::status(), Status::Unusable(Reason::NoGpu)) && device::seems_present() {
        causes.push("The GPU could not be started. `offblas doctor` says why.".to_owned());
    }
    if causes.is_empty() {
        "no".to_owned()
    } else {
        causes.join(" | ")
    }
}

fn describe(status: Status) -> String {
    match status {
        Status::Running(gpus) => {
            let names: Vec<&str> = gpus.members.iter().map(|(_, gpu)| &*gpu.name).collect();
            names.join(", ")
        }
        Status::NotStarted if device::is_absent() => "none".to_owned(),
        Status::NotStarted => "not started".to_owned(),
        Status::Starting => "starting".to_owned(),
        Status::Unusable(reason) => format!("none ({reason})"),
    }
}

/// For the machine of a profile: a file, or a card's name.
pub fn explain_for(role: Role, example: &Example, profile: &Path) -> Result<Explanation, String> {
    let state = State::get(role);
    let profile = read_profile(profile)
        .map_err(|problem| format!("cannot use the profile {}: {problem}", profile.display()))?;
    explain::explain(example, &profile.machine(), state.settings, state.mode())
}

/// This starts the GPU, to find out what it is, but changes no later route.
pub fn explain(role: Role, example: &Example) -> Result<Explanation, String> {
    let state = State::get(role);
    let gpu_set = if dispatch::is_left_to_program(state.settings, state.mode()) {
        Err(Reason::LeftToProgram)
    } else {
        dispatch::survey(state.settings)
    };
    let provider = cpu::default_provider(|width| state.configured_library(width));
    let machine = state
        .host()
        .machine(provider.as_ref(), gpu_set.ok(), state.settings);
    let machine = Machine {
        gpus: gpu_set.and(machine.gpus),
        ..machine
    };
    explain::explain(example, &machine, state.settings, state.mode())
}
