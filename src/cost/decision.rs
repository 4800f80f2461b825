//! The cost model's answer.

use super::FallbackLimit;
use std::fmt;

macro_rules! reasons {
    ($($(#[$doc:meta])* $reason:ident $text:literal,)*) => {
        /// Why a call ran where it did.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason {
            $($(#[$doc])* $reason,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$reason),*];

            pub fn text(self) -> &'static str {
                [$($text),*][self as usize]
            }
        }
    };
}

reasons! {
    GpuFaster "gpu-faster",
    Forced "mode-gpu",
    AboveMinSize "above-min-size",
    /// An operand is in the program's own device memory.
    DevicePointer "device-pointer",
    CpuFaster "cpu-faster",
    /// The GPU would win if it had the call's matrices already.
    NeedsReuse "needs-reuse",
    /// Likewise, and it has had them before, but writes to them cannot be tracked.
    Untracked "untracked",
    /// Too small to be worth an estimate.
    Small "small",
    /// The GPU would win, but not by enough to start it yet.
    StartUp "start-up",
    /// The GPU would win, but the program has loaded CUDA and is yet to initialize it.
    LeftToProgram "left-to-program",
    /// The GPU would win, but the call comes from inside the dynamic loader, as from a plugin's
    /// constructor.
    InsideLoader "inside-loader",
    /// The GPU would win, but not after the calls of other threads and processes.
    Busy "gpu-busy",
    /// Other processes leave too little of the GPU's memory for this one to start.
    Full "gpu-full",
    BelowMinSize "below-min-size",
    CpuMode "mode-cpu",
    Disabled "disabled",
    Invalid "invalid-argument",
    Query "workspace-query",
    Empty "empty",
    /// NaN, infinity, or a scale at which squares overflow or vanish.
    ExtremeValues "extreme-values",
    /// Singular, indefinite or close to it, where the CPU's `info` and partial result count.
    Degenerate "degenerate",
    /// Rows or columns of very different scales, whose small eigenvalues or singular values the CPU
    /// finds better.
    Graded "graded",
    /// The GPU's decomposition was wrong.
    FailedCheck "failed-check",
    /// cuBLAS would not emulate doubles for these values, and the CPU is faster than native ones.
    WideRange "wide-range",
    /// Answered on the CPU, by a faster algorithm than the routine's own: for R's QR, and for
    /// anything else.
    BlockedQr "blocked-qr",
    Blocked "blocked",
    NoGpu "no-gpu",
    Forked "forked",
    OutOfMemory "out-of-memory",
    Unsupported "unsupported",
    GpuFailed "gpu-failed",
    TimedOut "gpu-timeout",
}

impl Reason {
    pub fn is_gpu(self) -> bool {
        matches!(
            self,
            Self::GpuFaster | Self::Forced | Self::AboveMinSize | Self::DevicePointer
        )
    }

    /// `gpu` or `cpu`.
    pub fn side(self) -> &'static str {
        if self.is_gpu() { "gpu" } else { "cpu" }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text())
    }
}

/// How a device gets at the caller's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// Threads copy it through pinned slots.
    #[default]
    Staged,
    /// It is page-locked for the call, and copied from there.
    Pinned,
    /// It is page-locked for the call, and kernels work on it where they can.
    Mapped,
    /// Kernels work on it as it is.
    Direct,
    /// The program has passed pointers to device memory of its own.
    DevicePointer,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Staged => "staged",
            Self::Pinned => "pinned",
            Self::Mapped => "mapped",
            Self::Direct => "direct",
            // The word that the trace's format fixes.
            Self::DevicePointer => "resident",
        })
    }
}

/// How a call runs if it is offloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub strategy: Strategy,
    pub devices: usize,
    pub peer_to_peer: bool,
    /// Doubles are computed by integer arithmetic.
    pub emulates: bool,
    /// Present if the GPU wins only by that.
    pub fallback_limit: Option<FallbackLimit>,
}

impl Default for Route {
    fn default() -> Self {
        Self {
            strategy: Strategy::Staged,
            devices: 1,
            peer_to_peer: false,
            emulates: false,
            fallback_limit: None,
        }
    }
}

/// A route with its grounds. An estimate is absent where that side was never in question.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decision {
    pub reason: Reason,
    pub cpu_seconds: Option<f64>,
    pub gpu_seconds: Option<f64>,
    pub route: Route,
}

impl Decision {
    pub fn because(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    /// What the GPU is predicted to save.
    pub fn saving(&self) -> f64 {
        self.cpu_seconds
            .zip(self.gpu_seconds)
            .map_or(0.0, |(cpu, gpu)| cpu - gpu)
    }
}

impl From<Reason> for Decision {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            cpu_seconds: None,
            gpu_seconds: None,
            route: Route::default(),
        }
    }
}
