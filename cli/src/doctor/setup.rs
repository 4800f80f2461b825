//! The CPU library, the config, the profile and the system's alternatives.

use super::Finding;
use crate::machine::{Here, install_openblas, slowness};
use offblas_core::config::{Config, Mode, Residency, Settings};
use offblas_core::cpu;
use offblas_core::loader::Library;
use offblas_core::residency::{self, Scope};

pub fn cpu_library(here: &Here, settings: &Settings) -> Vec<Finding> {
    let refused = settings.cpu_library.as_ref().and_then(|name| {
        let problem = cpu::configured_library(name).err()?;
        Some(Finding::problem(
            "CPU library",
            format_args!("cannot use {name}: {problem}"),
            "correct or remove CPU_BLAS_LIB",
        ))
    });
    let found = match here.provider {
        None => Finding::note(
            "CPU library",
            "the system has no BLAS, which a program from conda or PyPI does not need",
            format_args!(
                "for the self-test, calibrate and bench, {}",
                install_openblas()
            ),
        ),
        Some(provider) => {
            let path = Library::path_at(provider.address).unwrap_or_default();
            let path = path.canonicalize().unwrap_or(path);
            let text = format!(
                "{}, threads: {}",
                path.display(),
                here.machine(settings).cpu.threads
            );
            match slowness(provider.kernels) {
                Some((cause, remedy)) => {
                    Finding::note("CPU library", format_args!("{text}; {cause}"), remedy)
                }
                None => Finding::fine("CPU library", text),
            }
        }
    };
    refused.into_iter().chain([found]).collect()
}

pub fn files(here: &Here, config: &Config) -> Vec<Finding> {
    let file = config
        .file
        .as_ref()
        .map_or("no file, and none is needed".to_owned(), |path| {
            path.display().to_string()
        });
    let mut findings = vec![Finding::fine("config", file)];
    findings.extend(
        config
            .warnings
            .iter()
            .map(|warning| Finding::problem("config", warning, "correct or remove it")),
    );
    if config.settings.mode != Mode::Auto {
        findings.push(Finding::note(
            "config",
            format_args!("MODE is {}", config.settings.mode),
            "remove it to let the cost model choose",
        ));
    }
    let calibrate = "run offblas calibrate";
    findings.extend(
        match (
            &here.profile_problem,
            here.host.profile(here.gpu_set.as_ref().ok()),
        ) {
            (Some(problem), _) => Some(Finding::problem("profile", problem, calibrate)),
            (None, Some((path, profile))) => Some(Finding::fine(
                "profile",
                format_args!("{} ({})", path.display(), profile.source),
            )),
            (None, None) => here.gpu_set.is_ok().then(|| {
                Finding::note(
                    "profile",
                    "none, so doubtful calls stay on the CPU",
                    calibrate,
                )
            }),
        },
    );
    findings
}

pub fn residency(here: &Here, settings: &Settings) -> Vec<Finding> {
    let is_integrated = here
        .gpu_set
        .as_ref()
        .is_ok_and(|gpu_set| gpu_set.first().integrated);
    if settings.residency == Residency::Off {
        return vec![Finding::fine("residency", "off, as RESIDENCY says")];
    }
    vec![
        match residency::availability(Scope::of(settings.residency)) {
            Err(cause) => Finding::note(
                "residency",
                format_args!("every call sends its matrices to the GPU again, because {cause}"),
                "use Linux 6.7 or later; under seccomp, have the filter allow userfaultfd \
                 and set RESIDENCY to on, as docs/containers.md shows",
            ),
            Ok(()) if is_integrated => Finding::fine(
                "residency",
                "not needed, since the GPU shares the program's memory",
            ),
            Ok(()) => Finding::fine(
                "residency",
                "writes can be tracked, so unchanged matrices can stay on a GPU",
            ),
        },
    ]
}

pub fn alternatives() -> Vec<Finding> {
    let describe = |name| {
        let path = format!("/usr/lib/{}-linux-gnu/{name}", std::env::consts::ARCH);
        match std::fs::canonicalize(path) {
            Ok(target) => Finding::fine(
                "alternatives",
                format_args!("{name} is {}", target.display()),
            ),
            Err(_) => Finding::fine("alternatives", format_args!("{name} is not installed")),
        }
    };
    ["libblas.so.3", "liblapack.so.3"].map(describe).into()
}
