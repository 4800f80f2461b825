//! The settings as values.

use super::{Log, Rank, ReportPipe};
use crate::registry::name::Name;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Auto,
    Cpu,
    /// Offload every valid call, whatever its size.
    Gpu,
}

impl Mode {
    /// In the order of their numbers, which the control API uses.
    pub const ALL: [Self; 3] = [Self::Auto, Self::Cpu, Self::Gpu];
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["auto", "cpu", "gpu"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Choice {
    #[default]
    Auto,
    On,
    Off,
}

impl Choice {
    pub fn or(self, automatic: bool) -> bool {
        self == Self::On || (self == Self::Auto && automatic)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Residency {
    #[default]
    Auto,
    /// Also under a seccomp filter, and in memory that the program has mapped itself.
    On,
    Off,
    /// For tests: keep every matrix at once, and compare each copy that is used with the program's
    /// memory.
    Check,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layers {
    #[default]
    Auto,
    Off,
    /// For tests: every threshold of size is zero.
    Always,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GpuList {
    /// Device 0, or for an MPI rank the next in turn.
    #[default]
    One,
    Ids(Vec<usize>),
    All,
    /// Every GPU with device 0's compute capability.
    AllLikeFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timeout {
    #[default]
    Auto,
    Never,
    After(Duration),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ProfileChoice {
    #[default]
    Auto,
    Off,
    File(PathBuf),
}

/// A value for each routine that was given one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PerRoutine<T>(Vec<(Name, T)>);

impl<T: Copy> PerRoutine<T> {
    pub fn get(&self, name: Name) -> Option<T> {
        self.0
            .iter()
            .find(|(other, _)| other.index() == name.index())
            .map(|&(_, value)| value)
    }

    pub fn set(&mut self, name: Name, value: Option<T>) {
        self.0.retain(|&(other, _)| other != name);
        self.0.extend(value.map(|value| (name, value)));
    }

    pub fn values(&self) -> impl Iterator<Item = T> {
        self.0.iter().map(|&(_, value)| value)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub mode: Mode,
    pub trace: bool,
    pub log: Log,
    /// Where `offblas run --report` reads a trace of its own.
    pub report: Option<ReportPipe>,
    pub cpu_library: Option<String>,
    pub profile: ProfileChoice,
    pub gpus: GpuList,
    pub rank: Rank,
    pub eager_start: bool,
    pub ignores_neighbours: bool,
    pub huge_pages: Choice,
    pub layers: Layers,
    pub residency: Residency,
    pub memory_limit: Option<usize>,
    pub timeout: Timeout,
    pub tile_dim: Option<usize>,
    pub copy_threads: Option<usize>,
    pub autopin: bool,
    pub zero_copy: Choice,
    pub no_peer_to_peer: bool,
    /// From the program's own CUDA code.
    pub hides_peers: bool,
    pub device_pointers: Choice,
    pub emulation: Choice,
    pub multiprocessors: Option<usize>,
    pub high_priority: bool,
    pub disabled: Vec<Name>,
    pub cpu_ratios: PerRoutine<f64>,
    pub min_sizes: PerRoutine<usize>,
}

impl Settings {
    pub fn is_traced(&self) -> bool {
        self.trace || self.report.is_some()
    }
}
