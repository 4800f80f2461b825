//! The driver, CUDA's libraries and the GPUs.

use super::Finding;
use crate::machine::Here;
use crate::units;
use offblas_core::device::cuda::{installed, loader};
use offblas_core::device::{self, Attributes, Error};
use offblas_core::dispatch::GpuSet;
use offblas_core::loader::Library;

fn file(library: Library, symbol: &str) -> String {
    let path = library
        .any_symbol(symbol)
        .and_then(Library::path_at)
        .unwrap_or_default();
    path.canonicalize().unwrap_or(path).display().to_string()
}

pub fn libraries(here: &Here) -> Vec<Finding> {
    let Ok((major, minor)) = loader::driver_version() else {
        let remedy = "install NVIDIA's driver; in a container, start it with --gpus all";
        return vec![Finding::note(
            "driver",
            "libcuda.so.1 was not found, so every call runs on the CPU",
            remedy,
        )];
    };
    let driver = Finding::fine("driver", format_args!("runs CUDA up to {major}.{minor}"));
    let capability = here
        .gpu_set
        .as_ref()
        .map_or((u32::MAX, 0), GpuSet::oldest_capability);
    let toolkit = match loader::toolkit_for(capability) {
        Ok(toolkit) => toolkit,
        Err(error) => {
            let text = error.to_string();
            let (cause, remedy) = text
                .rsplit_once(loader::REMEDY_SEPARATOR)
                .unwrap_or((&text, "see whether nvidia-smi works"));
            return vec![driver, Finding::problem("cuBLAS", cause, remedy)];
        }
    };
    let blas = Finding::fine(
        "cuBLAS",
        format_args!(
            "CUDA {}, {}",
            toolkit.major,
            file(toolkit.blas, "cublasCreate_v2")
        ),
    );
    let solver = match loader::solver() {
        Ok(solver) => {
            let newer = [
                ("cusolverDnXgeev", ", without geev"),
                ("cusolverDnXgesvdp", ", without the fast SVD"),
            ];
            let lacks: String = newer
                .into_iter()
                .filter(|(name, _)| !loader::solver_has(name))
                .map(|(_, text)| text)
                .collect();
            Finding::fine(
                "cuSOLVER",
                format_args!("{}{lacks}", file(solver, "cusolverDnCreate")),
            )
        }
        Err(error) => Finding::problem(
            "cuSOLVER",
            format_args!(
                "LAPACK stays on the CPU, for lack of one that goes with this cuBLAS: {error}"
            ),
            installed::advice(loader::newest_runnable(capability).unwrap_or(major)),
        ),
    };
    vec![driver, blas, solver]
}

/// The most that the slot and the card can do; an idle link drops to a lower speed, but keeps its
/// width.
fn link(gpu: &Attributes) -> String {
    let read = |name| {
        Some(
            std::fs::read_to_string(format!("/sys/bus/pci/devices/{}/{name}", gpu.bus))
                .ok()?
                .trim()
                .to_owned(),
        )
    };
    match (
        read("max_link_speed"),
        read("current_link_width"),
        read("max_link_width"),
    ) {
        _ if gpu.integrated => "shared with the CPU".to_owned(),
        (Some(speed), Some(width), Some(most)) => {
            format!("link up to {speed}, {width} of {most} lanes")
        }
        _ => "link unknown".to_owned(),
    }
}

pub fn devices(here: &Here) -> Vec<Finding> {
    let all = match device::survey() {
        Ok(all) => all,
        Err(Error::Absent) => {
            let remedy = match std::env::var_os("CUDA_VISIBLE_DEVICES") {
                Some(list) => {
                    format!("CUDA_VISIBLE_DEVICES is {list:?}; unset it to see every GPU")
                }
                None => "if the machine has one, see whether nvidia-smi lists it".to_owned(),
            };
            return vec![Finding::note("GPU", "none", remedy)];
        }
        Err(error) => {
            return vec![Finding::problem(
                "GPU",
                error,
                "see whether nvidia-smi works; a driver update needs a reboot",
            )];
        }
    };
    let describe = |(id, gpu): (usize, &Attributes)| {
        let is_used = here
            .gpu_set
            .as_ref()
            .is_ok_and(|gpu_set| gpu_set.members.iter().any(|(member, _)| *member == id));
        let is_peer =
            |&peer: &usize| peer != id && device::can_access_peer(id, peer).unwrap_or(false);
        let peers = if all.len() > 1 {
            format!(
                ", peers {:?}",
                (0..all.len()).filter(is_peer).collect::<Vec<_>>()
            )
        } else {
            String::new()
        };
        let Attributes {
            name,
            capability: (major, minor),
            single_to_double,
            ..
        } = gpu;
        let memory = units::bytes(gpu.memory_bytes as f64);
        let unused = if is_used { "" } else { " (not in GPU_LIST)" };
        let text = format!(
            "{id}: {name}{unused}, compute {major}.{minor}, doubles at \
             1/{single_to_double}, {memory}, {}{peers}",
            link(gpu)
        );
        Finding::fine("GPU", text)
    };
    let unusable = here
        .gpu_set
        .as_ref()
        .err()
        .map(|error| Finding::problem("GPU", error, "change GPU_LIST"));
    all.iter()
        .enumerate()
        .map(describe)
        .chain(unusable)
        .collect()
}
