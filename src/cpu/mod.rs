//! The CPU side: finds the library that would have served a call, and what it is like.
#![allow(unsafe_code)]

pub mod affinity;
pub mod fortran;
mod library;
mod objects;
mod provider;
pub mod routines;
mod scope;

pub use affinity::cores;
pub use library::Library;
pub use provider::{Provider, Spelling, Symbol, Width, configured_library, lapack_routine, openblas};
pub use scope::{EVERY_CALLER, Missing, default_provider, find};

/// Floating-point operations a second that one core reaches in a large dgemm, on the high side so
/// that doubt favours the CPU.
pub fn core_rate() -> f64 {
    #[cfg(target_arch = "x86_64")]
    {
        if is_x86_feature_detected!("avx512f") {
            return 55e9;
        }
        if is_x86_feature_detected!("fma") {
            return 45e9;
        }
    }
    16e9
}

pub fn online_cores() -> usize {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

/// The first core's name, or on Arm its part number.
pub fn model() -> String {
    use std::io::BufRead;
    let value = |line: String| match line.split_once(':')? {
        (key, value) if matches!(key.trim(), "model name" | "CPU part") => Some(value.trim().to_owned()),
        _ => None,
    };
    let file = std::fs::File::open("/proc/cpuinfo").ok();
    file.and_then(|file| std::io::BufReader::new(file).lines().map_while(Result::ok).find_map(value))
        .unwrap_or_default()
}
