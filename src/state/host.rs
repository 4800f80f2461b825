//! This machine as the cost model sees it: from its profile, or else from what it says of itself.

use crate::config::{self, Environment, ProfileChoice, Settings};
use crate::cost::{
    BUILT_IN_PROFILES, CpuRates, GpuRates, Machine, ParameterTable, Profile, built_in_profile,
};
use crate::cpu::{self, Kernels, Provider};
use crate::device;
use crate::dispatch::GpuSet;
use crate::sys::address_space;
use crate::sys::output::warn;
use crate::sys::processor;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const SYSTEM_PROFILE: &str = "/etc/offblas/profile.toml";

pub struct Host {
    /// The cores that this process may run on.
    pub cores: usize,
    /// As many of them as are this rank's share of the machine.
    own_cores: usize,
    core_flops: f64,
    profile: Option<(PathBuf, Profile)>,
    other_gpu: AtomicBool,
    /// Stands for the GPU until it is known, if there is no profile.
    presumed_gpu: GpuRates,
}

/// From a file or, if there is none, by the name of a built-in one.
pub fn read_profile(path: &Path) -> Result<Profile, String> {
    if let Some(text) = built_in_profile(path).filter(|_| !path.is_file()) {
        return Profile::parse(text.as_bytes());
    }
    let bytes = config::read_file(path).map_err(|error| {
        if path.exists() {
            return error.to_string();
        }
        let names = BUILT_IN_PROFILES.map(|(name, _)| name).join(", ");
        format!("{error}. The built-in ones are {names}")
    })?;
    if !address_space::has_room(bytes.len() * Profile::MEMORY_PER_BYTE) {
        return Err("ulimit leaves too little memory to read it".to_owned());
    }
    Profile::parse(&bytes)
}

/// The best that this machine can have.
fn presumed_gpu() -> GpuRates {
    let text = device::integrated_profile().and_then(|name| built_in_profile(name.as_ref()));
    text.and_then(|text| Profile::parse(text.as_bytes()).ok())
        .map_or(GpuRates::BEST_CASE, |profile| profile.gpu)
}

fn ignoring(path: &Path, problem: &str) -> String {
    format!(
        "ignoring the profile {} ({problem}); `offblas calibrate` makes a new one",
        path.display()
    )
}

impl Host {
    /// Where a profile is looked for. `offblas calibrate` writes the first.
    pub fn profile_files(settings: &Settings, environment: &Environment) -> Vec<PathBuf> {
        match &settings.profile {
            ProfileChoice::Off => vec![],
            ProfileChoice::File(path) => {
                let file = environment.directory.join(path);
                let is_built_in = !file.is_file() && built_in_profile(path).is_some();
                vec![if is_built_in { path.clone() } else { file }]
            }
            ProfileChoice::Auto => {
                let own = environment
                    .user_folder()
                    .map(|folder| folder.join("profile.toml"));
                own.into_iter().chain([SYSTEM_PROFILE.into()]).collect()
            }
        }
    }

    /// Also returns the warning about a profile that cannot be used.
    pub fn examine(files: &[PathBuf], settings: &Settings) -> (Self, Option<String>) {
        let file = files
            .iter()
            .find(|path| settings.profile != ProfileChoice::Auto || path.exists());
        let checked = |path: &PathBuf| match read_profile(path) {
            Ok(Profile {
                hardware: Some(hardware),
                ..
            }) if hardware.cpu != processor::model() => Err(ignoring(
                path,
                &format!("it is for another CPU, {}", hardware.cpu),
            )),
            result => result
                .map(|profile| (path.clone(), profile))
                .map_err(|problem| ignoring(path, &problem)),
        };
        let (profile, problem) = file
            .map(checked)
            .transpose()
            .map_or_else(|problem| (None, Some(problem)), |profile| (profile, None));
        let cores = cpu::cores();
        let own_cores = cores
            .min(processor::online_cores() / settings.rank.count)
            .max(1);
        (
            Self {
                cores,
                own_cores,
                core_flops: cpu::core_rate(),
                profile,
                other_gpu: false.into(),
                presumed_gpu: presumed_gpu(),
            },
            problem,
        )
    }

    /// The profile, unless it has turned out to be for another GPU than the `gpu_set`'s.
    pub fn profile(&self, gpu_set: Option<&GpuSet>) -> Option<&(PathBuf, Profile)> {
        let found @ (path, profile) = self.profile.as_ref()?;
        if let Some((hardware, gpu_set)) = profile.hardware.as_ref().zip(gpu_set)
            && hardware.gpu != gpu_set.first().name
            && !self.other_gpu.swap(true, Relaxed)
        {
            warn(ignoring(
                path,
                &format!("it is for another GPU, {}", hardware.gpu),
            ));
        }
        (!self.other_gpu.load(Relaxed)).then_some(found)
    }

    /// The threads that the CPU library would use now.
    pub fn threads(&self, provider: Option<&Provider>) -> usize {
        provider
            .and_then(Provider::threads)
            .map_or(self.cores, |threads| threads.min(self.cores))
    }

    /// With no `gpu_set`, the GPU is the profile's, or else the best that it can be.
    pub fn machine(
        &self,
        provider: Option<&Provider>,
        gpu_set: Option<&GpuSet>,
        settings: &Settings,
    ) -> Machine<'_> {
        let profile = self.profile(gpu_set).map(|(_, profile)| profile);
        let threads = self.threads(provider);
        let tuned = profile.map_or(CpuRates::presumed(threads, self.core_flops), |profile| {
            CpuRates {
                threads,
                ..profile.cpu
            }
        });
        let kernels = provider.map_or(Kernels::Tuned, |provider| provider.kernels);
        // A profile describes the library that was calibrated, which may be a faster one.
        let slower = kernels
            .most_flops()
            .filter(|&flops| flops < tuned.double_flops || kernels == Kernels::Reference);
        let measured = profile.map(|profile| profile.gpu);
        Machine {
            cpu: slower.map_or(tuned, |flops| CpuRates::presumed(threads, flops)),
            cores: self.own_cores,
            gpus: Ok(
                gpu_set.map_or(measured.unwrap_or(self.presumed_gpu).into(), |gpu_set| {
                    gpu_set.rates(measured, settings)
                }),
            ),
            parameters: profile
                .filter(|_| slower.is_none())
                .map_or(&ParameterTable::BUILT_IN, |profile| &profile.algorithms),
        }
    }
}
