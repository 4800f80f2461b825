//! Why calls that a GPU would win have stayed on the CPU, in words for the user.

use crate::cost::Reason;

/// A reason that has cost less time than this is not worth the user's attention.
pub const LEAST_LOST_SECONDS: f64 = 0.1;

/// What the reason means, and its remedy. None for a reason that loses no time.
pub fn advice(reason: Reason) -> Option<&'static str> {
    use Reason::*;
    Some(match reason {
        StartUp => {
            "The calls would have gained too little to pay for starting the GPU. In a long \
             session, set GPU_START=eager."
        }
        LeftToProgram => {
            "The program has loaded CUDA, as `import torch` does, and offblas waits for it to \
             start the GPU. If it never does, set GPU_START=eager."
        }
        Forked => {
            "Workers that are forked after the GPU has started cannot use it. Start them afresh \
             instead, as R's makeCluster and Python's \"spawn\" do, or fork before the first large \
             call."
        }
        Untracked => {
            "A matrix that is used again cannot stay on the GPU, because writes to it cannot be \
             tracked. That needs Linux 6.7 and the system call userfaultfd. Under a seccomp filter \
             that allows it, also set RESIDENCY=on. docs/containers.md has a recipe for Docker."
        }
        Busy => "The GPU was busy with the calls of other threads or workers. Use fewer of them.",
        Full => "Other processes have filled the GPU's memory. Use fewer workers.",
        OutOfMemory => {
            "Memory was short. Free some on the GPU, or raise GPU_MEMORY_LIMIT or ulimit -v if \
             one is set."
        }
        InsideLoader => "The calls came while a library was being loaded. Make them afterwards.",
        CpuMode => "The mode was cpu. Set MODE=auto.",
        Disabled => "A setting keeps these routines on the CPU. `offblas config` shows it.",
        BelowMinSize => "MIN_SIZE keeps these calls on the CPU. `offblas config` shows it.",
        ExtremeValues => {
            "A matrix held NaN, infinity or values of an extreme scale. Remove or rescale them."
        }
        Degenerate => {
            "A matrix was singular or nearly so, and the CPU's answer counts. Drop its collinear \
             columns, or add a small ridge."
        }
        Graded | WideRange => {
            "The rows or columns of a matrix differed widely in scale. Standardize them."
        }
        Unsupported => {
            "The GPU cannot run these calls. `offblas doctor` says whether cuSOLVER is missing."
        }
        FailedCheck | GpuFailed | TimedOut => "The GPU has failed. `offblas doctor` tests it.",
        GpuFaster | Forced | AboveMinSize | DevicePointer | CpuFaster | NeedsReuse | Small
        | Invalid | Query | Empty | BlockedQr | Blocked | NoGpu => return None,
    })
}

/// One sentence on what the reason has cost, and then its advice.
pub fn describe(reason: Reason, calls: u64, lost_seconds: f64) -> Option<String> {
    let advice = advice(reason).filter(|_| lost_seconds >= LEAST_LOST_SECONDS)?;
    let plural = if calls == 1 { "" } else { "s" };
    Some(format!(
        "{calls} call{plural} lost about {lost_seconds:.1} s ({reason}). {advice}"
    ))
}
