//! Whether doubles are emulated here, and what that gains or would gain.

use super::Finding;
use crate::machine::Here;
use offblas_core::config::{Choice, Mode, Settings};
use offblas_core::cost::{self, GpuRates, Gpus, Machine};
use offblas_core::device::cuda::installed;
use offblas_core::device::{Attributes, Obstacle};
use offblas_core::routines::example::Example;

const TOPIC: &str = "doubles";
const ORDER: i64 = 4096;

/// The predicted speed-up of a large dgemm over the CPU.
fn speed_up(machine: &Machine, settings: &Settings) -> Option<f64> {
    let work = Example::new("dgemm", &[ORDER]).ok()?.work().ok()?;
    let decision = cost::decide(&work, machine, settings, Mode::Auto);
    Some(decision.cpu_seconds? / decision.gpu_seconds?)
}

/// Why doubles are not emulated, and what would change that.
fn cause_and_remedy(obstacle: Obstacle, gpu: &Attributes) -> (String, Option<String>) {
    let install = installed::advice(13);
    let (cause, remedy) = match obstacle {
        Obstacle::OldGpu => ("that takes compute capability 8 or more", None),
        Obstacle::TensorMemory => (
            "NVIDIA lists wrong results on this GPU beside other kernels that use tensor memory",
            Some("set OFFBLAS_FP64_EMULATION=on if nothing else uses the GPU".to_owned()),
        ),
        Obstacle::OldDriver | Obstacle::OldLibrary if gpu.integrated => (
            "that takes CUDA 13.0 update 2 or newer",
            Some("install a JetPack with CUDA 13, which for an Orin is 7.2 or newer".to_owned()),
        ),
        Obstacle::OldDriver => (
            "the driver cannot run CUDA 13",
            Some(format!(
                "install NVIDIA's driver 580 or newer, and then {install}"
            )),
        ),
        Obstacle::OldLibrary => (
            "that takes the cuBLAS of CUDA 13.0 update 2 or newer",
            Some(install),
        ),
        Obstacle::Variable(name) => {
            return (format!("{name} is set"), Some(format!("unset {name}")));
        }
    };
    (cause.to_owned(), remedy)
}

pub fn emulation(here: &Here, settings: &Settings) -> Option<Finding> {
    let gpu_set = here.gpu_set.as_ref().ok()?;
    let gpu = gpu_set.first();
    let is_forced = settings.emulation == Choice::On;
    if !gpu.is_weak_in_doubles() {
        return Some(if is_forced {
            Finding::note(
                TOPIC,
                "emulated, which is slower than this GPU's native doubles",
                "set FP64_EMULATION to auto",
            )
        } else {
            Finding::fine(TOPIC, "native, which is fast on this GPU")
        });
    }
    let machine = here.machine(settings);
    let gpus = machine.gpus.ok()?;
    let with = |emulation, emulated_double_flops| {
        let rates = GpuRates {
            emulated_double_flops,
            ..gpus.rates
        };
        let machine = Machine {
            gpus: Ok(Gpus { rates, ..gpus }),
            ..machine
        };
        speed_up(
            &machine,
            &Settings {
                emulation,
                ..settings.clone()
            },
        )
    };
    let native = with(Choice::Off, None)?;
    let emulated = with(
        Choice::On,
        gpus.rates
            .emulated_double_flops
            .or(GpuRates::of(gpu).emulated_double_flops),
    )?;
    let prediction = |speed_up: f64| {
        format!("dgemm of order {ORDER} is predicted at {speed_up:.1} times the CPU's speed")
    };

    let obstacle = gpu_set.emulation_obstacle.filter(|obstacle| {
        !(is_forced && matches!(obstacle, Obstacle::TensorMemory | Obstacle::Variable(_)))
    });
    let (cause, remedy) = match obstacle {
        Some(obstacle) => cause_and_remedy(obstacle, gpu),
        None if settings.emulation == Choice::Off => (
            "FP64_EMULATION is off".to_owned(),
            Some("set it to auto".to_owned()),
        ),
        None => {
            return Some(Finding::fine(
                TOPIC,
                format_args!("emulated; {}", prediction(emulated)),
            ));
        }
    };
    let text = format!("not emulated, since {cause}; {}", prediction(native));
    Some(match remedy {
        Some(remedy) => Finding::note(
            TOPIC,
            text,
            format_args!("{remedy}, which would make that {emulated:.1} times"),
        ),
        None => Finding::fine(TOPIC, text),
    })
}
