//! Which of NVIDIA's releases to install.

use crate::machine;
use anyhow::{Context, anyhow, bail};
use offblas_core::device;
use offblas_core::device::cuda::{installed, loader};

/// A major version of CUDA. A driver that runs one of its minor versions runs all the later ones.
pub struct Release {
    pub major: u32,
    pub download_gb: f64,
    pub installed_gb: f64,
}

/// The sizes are those of the x86-64 wheels of 13.5.1, 12.9.2 and 11.8.0. pip cannot tell a size
/// before it downloads.
const RELEASES: [Release; 3] = [
    Release {
        major: 13,
        download_gb: 0.9,
        installed_gb: 1.3,
    },
    Release {
        major: 12,
        download_gb: 1.4,
        installed_gb: 2.2,
    },
    Release {
        major: 11,
        download_gb: 0.8,
        installed_gb: 1.4,
    },
];

impl Release {
    /// A `named` one need not run here, since it may be meant for other machines.
    pub fn choose(named: Option<u32>) -> anyhow::Result<&'static Self> {
        let major = match named {
            Some(major) => major,
            None if installed::is_jetson() => bail!(installed::JETPACK_ADVICE),
            None => newest_that_runs().map_err(|cause| {
                anyhow!(
                    "cannot tell which CUDA to install: {cause}. If it is meant for another \
                     machine, name its version, as with --release 13"
                )
            })?,
        };
        let release = RELEASES.iter().find(|release| release.major == major);
        release.with_context(|| format!("offblas can install CUDA 11, 12 or 13, and not {major}"))
    }

    /// pip holds each wheel twice until the end, in its cache and in its temporary folder.
    pub fn peak_gb(&self) -> f64 {
        self.installed_gb + 2.0 * self.download_gb
    }
}

fn newest_that_runs() -> device::Result<u32> {
    let gpus = machine::gpu_set(&machine::config().settings)?;
    loader::newest_runnable(gpus.oldest_capability())
}
