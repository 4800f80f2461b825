//! What the driver says of the machine, which takes no context.

use super::libraries;
use super::symbols::{call, output};
use crate::device::{Attributes, Error, Result};
use crate::loader::{Library, load_count};
use cudarc::driver::sys::{
    self as cu, CUdevice_attribute, CUdevice_attribute::*, CUpointer_attribute::*,
};
use std::ffi::CStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// The files by which a desktop's, WSL's and a Jetson's driver show.
const DRIVER_FILES: [&str; 5] = [
    "/proc/driver/nvidia",
    "/dev/nvidiactl",
    "/dev/dxg",
    "/dev/nvhost-ctrl",
    "/dev/nvgpu",
];

/// How the paths begin of the files that those drivers keep open.
pub const DEVICE_FILES: [&str; 5] = [
    "/dev/nvidia",
    "/dev/dxg",
    "/dev/nvhost",
    "/dev/nvgpu",
    "/dev/nvmap",
];

/// The built-in profile of a Jetson that is at least as fast as this machine, if it is one.
pub fn integrated_profile() -> Option<&'static str> {
    let names = fs::read_to_string("/proc/device-tree/compatible").ok()?;
    names.split('\0').find_map(|name| match name {
        "nvidia,tegra210" => Some("jetson-nano"),
        "nvidia,tegra186" | "nvidia,tegra194" | "nvidia,tegra234" => Some("jetson-agx-orin-cuda13"),
        _ => None,
    })
}

/// One of the driver's files that any process which may use a GPU can open.
pub fn shared_file() -> Option<PathBuf> {
    let files = ["/dev/nvidiactl", "/dev/dxg", "/dev/nvmap"].map(PathBuf::from);
    files.into_iter().find(|file| file.exists())
}

/// The address space that CUDA 13 reserves as it starts, as measured with an H100.
pub const START_BYTES: usize = 15 << 30;

/// Whether there is no GPU, as far as can be told without the time that loading a driver takes.
pub fn is_absent() -> bool {
    are_all_hidden()
        || (!DRIVER_FILES.iter().any(|file| Path::new(file).exists()) && libraries::cu().is_err())
}

/// CUDA's list ends at the first entry that is neither a device's number nor its UUID, such as
/// `-1`.
fn are_all_hidden() -> bool {
    let Some(list) = std::env::var_os("CUDA_VISIBLE_DEVICES") else {
        return false;
    };
    !matches!(
        list.as_encoded_bytes().trim_ascii_start().first(),
        Some(b'0'..=b'9' | b'+' | b'G' | b'M')
    )
}

/// Whether there is a GPU, as far as can be told without initializing CUDA. A container can see its
/// host's driver, a login node can have only the library, and a server makes its device files when
/// CUDA is first initialized.
pub fn seems_present() -> bool {
    let has_device_file = DRIVER_FILES
        .iter()
        .any(|file| file.starts_with("/dev") && Path::new(file).exists());
    let is_nvidias = |device: fs::DirEntry| {
        fs::read(device.path().join("vendor")).is_ok_and(|id| id == b"0x10de\n")
    };
    let has_card =
        || fs::read_dir("/sys/bus/pci/devices").is_ok_and(|all| all.flatten().any(is_nvidias));
    !are_all_hidden() && (has_device_file || (libraries::cu().is_ok() && has_card()))
}

pub fn handle(ordinal: usize) -> Result<cu::CUdevice> {
    // SAFETY: the call fills in its first argument.
    unsafe { output!(cu::cuDeviceGet(ordinal as i32)) }
}

/// Zero for an attribute that the driver is too old to know.
pub fn attribute(device: cu::CUdevice, which: CUdevice_attribute) -> u32 {
    // SAFETY: the call fills in its first argument.
    unsafe { output!(cu::cuDeviceGetAttribute(which, device)) }.map_or(0, |value| value as u32)
}

pub fn survey() -> Result<Vec<Attributes>> {
    // SAFETY: cuInit takes no pointer, and the other call fills in its argument.
    let count = unsafe { call!(cu::cuInit(0)).and_then(|()| output!(cu::cuDeviceGetCount())) }?;
    if count == 0 {
        Err(Error::Absent)
    } else {
        (0..count as usize).map(describe).collect()
    }
}

fn describe(ordinal: usize) -> Result<Attributes> {
    let device = handle(ordinal)?;
    let get = |which| attribute(device, which);
    let mut name = [0u8; 256];
    // SAFETY: `name` keeps a last NUL, and the other call fills in its first argument.
    let memory_bytes = unsafe {
        call!(cu::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        output!(cu::cuDeviceTotalMem_v2(device))?
    };
    Ok(Attributes {
        name: CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        bus: format!(
            "{:04x}:{:02x}:{:02x}.0",
            get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
            get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID),
            get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)
        ),
        capability: (
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
        ),
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        clock_hz: f64::from(get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)) * 1e3,
        single_to_double: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
        memory_bytes,
        // The clock is in kHz, and each of its cycles has two transfers.
        memory_bandwidth: 2e3
            * f64::from(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE))
            * f64::from(get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8),
        integrated: get(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0,
        can_register: get(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED) != 0,
        // Without the host's page tables, the access is by page faults that move the memory.
        reads_pageable: get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) != 0
            && get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES) != 0,
        is_exclusive: get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) != 0 && !has_context(device),
    })
}

pub fn has_context(device: cu::CUdevice) -> bool {
    let mut flags = 0;
    let mut active = 0;
    // SAFETY: the call fills in both.
    unsafe {
        call!(cu::cuDevicePrimaryCtxGetState(
            device,
            &mut flags,
            &mut active
        ))
    }
    .is_ok()
        && active != 0
}

pub fn can_access_peer(ordinal: usize, peer: usize) -> Result<bool> {
    // SAFETY: the call fills in its first argument.
    unsafe { output!(cu::cuDeviceCanAccessPeer(handle(ordinal)?, handle(peer)?)) }
        .map(|can| can != 0)
}

pub fn program_uses_gpu() -> bool {
    libraries::driver_is_loaded()
}

/// Whether the program has loaded CUDA's runtime or driver, as PyTorch, CuPy and JAX do.
pub fn program_has_cuda() -> bool {
    static HAS_LOADED: AtomicBool = AtomicBool::new(false);
    // A trace asks at every call, and a search among a Python's libraries takes 0.2 ms.
    static LOADS_WITHOUT: AtomicU64 = AtomicU64::new(0);
    if HAS_LOADED.load(Relaxed) {
        return true;
    }
    let loads = load_count();
    if loads == LOADS_WITHOUT.load(Relaxed) {
        return false;
    }
    let is_runtime = |path: PathBuf| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcudart"))
    };
    let has_loaded = libraries::program_loaded_driver() || Library::loaded_paths().any(is_runtime);
    if has_loaded {
        HAS_LOADED.store(true, Relaxed);
    } else {
        LOADS_WITHOUT.store(loads, Relaxed);
    }
    has_loaded
}

/// Whether it has loaded CUDA, and not yet initialized it.
pub fn program_may_start_gpu() -> bool {
    // SAFETY: the call fills in its argument, or fails before `cuInit`.
    program_has_cuda() && !is_absent() && unsafe { output!(cu::cuDeviceGetCount()) }.is_err()
}

/// Whether `address` is the program's device memory, which the CPU cannot touch. It can touch
/// managed memory.
pub fn is_device_memory(address: usize) -> bool {
    memory_kind(address) == (cu::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32, 0)
}

/// Whether CUDA has allocated or registered it.
pub fn is_known_to_driver(address: usize) -> bool {
    memory_kind(address) != (0, 0)
}

/// Its type of memory, and whether it is managed.
fn memory_kind(address: usize) -> (u32, u32) {
    let mut kind = 0u32;
    let mut managed = 0u32;
    let mut wanted = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
    ];
    let mut places = [(&raw mut kind).cast(), (&raw mut managed).cast()];
    // SAFETY: each place has room for its attribute. Ordinary memory, and a driver that has not
    // been initialised, leave them zero.
    let _ = unsafe {
        call!(cu::cuPointerGetAttributes(
            2,
            wanted.as_mut_ptr(),
            places.as_mut_ptr(),
            address as _
        ))
    };
    (kind, managed)
}
