//! Which calls the layers take, and what the status says of them.

use crate::library::build;
use offblas_core::config::{Layers, Mode, ReportPipe};
use offblas_core::control;
use offblas_core::report::trace;
use offblas_core::state::Snapshot;
use offblas_core::sys::os;
use once_cell::race::OnceBox;

/// As it was when the first client was loaded.
static SETTING: OnceBox<Layers> = OnceBox::new();
/// What there is to say of each [`Client`].
static NOTES: [OnceBox<String>; 3] = [const { OnceBox::new() }; 3];

#[derive(Clone, Copy)]
pub enum Client {
    NumPy,
    SciPy,
    R,
}

impl Client {
    pub fn note(self, text: String) {
        let _ = NOTES[self as usize].set(Box::new(text));
    }
}

fn setting() -> Layers {
    *SETTING.get_or_init(|| Box::new(Snapshot::preview(build().role).layers))
}

pub fn is_wanted() -> bool {
    setting() != Layers::Off
}

/// The size from which a layer takes a call that pays from `least`.
pub fn threshold(least: usize) -> usize {
    match setting() {
        Layers::Always => 0,
        Layers::Auto | Layers::Off => least,
    }
}

/// Whether a layer should handle a call of this `size`, which pays from `least`. Forcing offload
/// takes every size.
pub fn is_worthwhile(size: usize, least: usize) -> bool {
    let is_forced = || os::without_cancellation(|| control::mode(build().role)) == Mode::Gpu;
    control::is_enabled() && (size >= threshold(least) || is_forced())
}

/// Likewise for a call that leads to no BLAS call, and so must not fix the settings.
pub fn is_large(size: usize, least: usize) -> bool {
    size >= threshold(least).max(1) && control::is_enabled()
}

/// Computes a `function` that would take the client about `plain_seconds`, and tells any report.
pub fn reported<T>(
    function: &str,
    plain_seconds: f64,
    compute: impl FnOnce() -> Option<T>,
) -> Option<T> {
    static PIPE: OnceBox<Option<ReportPipe>> = OnceBox::new();
    let Some(pipe) = PIPE.get_or_init(|| Box::new(ReportPipe::of_process())) else {
        return compute();
    };
    let start = os::epoch_microseconds();
    compute().inspect(|_| trace::report_layer(pipe, function, start, plain_seconds))
}

/// One line of `key: value`.
pub fn status() -> String {
    let notes: Vec<&str> = NOTES
        .iter()
        .filter_map(OnceBox::get)
        .map(String::as_str)
        .collect();
    match SETTING.get() {
        Some(Layers::Off) => "layers: off\n".to_owned(),
        _ if notes.is_empty() => "layers: none\n".to_owned(),
        _ => format!("layers: {}\n", notes.join(", ")),
    }
}
