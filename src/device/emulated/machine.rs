//! The emulated machine, as the `EMULATED_` variables in docs/architecture.md describe it.

use super::{DEVICE_POINTER, Emulated, Faults};
use crate::device::{Attributes, Budget, Device, Error, Obstacle, Options, Result};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("EMULATED_{name}")).ok()
}

fn number(name: &str, default: usize) -> usize {
    variable(name).map_or(default, |text| text.parse().expect(name))
}

/// The attributes of `h100`, `geforce`, `nano`, `orin` or `thor`.
pub fn board(name: &str) -> Attributes {
    let (capability, multiprocessors, megahertz, single_to_double, gibibytes, gigabytes_a_second) =
        match name {
            "h100" => ((9, 0), 132, 1980.0, 2, 8, 3350.0),
            "geforce" => ((8, 6), 28, 1780.0, 64, 8, 360.0),
            "nano" => ((5, 3), 1, 921.0, 32, 4, 25.6),
            "orin" => ((8, 7), 16, 1300.0, 64, 8, 205.0),
            "thor" => ((11, 0), 20, 1570.0, 64, 8, 273.0),
            _ => panic!("there is no board {name}"),
        };
    Attributes {
        name: format!("emulated {name}"),
        bus: String::new(),
        capability,
        multiprocessors,
        clock_hz: megahertz * 1e6,
        single_to_double,
        memory_bytes: gibibytes << 30,
        memory_bandwidth: gigabytes_a_second * 1e9,
        integrated: matches!(name, "nano" | "orin" | "thor"),
        can_register: name != "nano",
        reads_pageable: name == "thor",
        is_exclusive: false,
    }
}

/// Stands for a driver's file.
pub const DEVICE_FILES: [&str; 1] = ["/dev/full"];

pub const START_BYTES: usize = 512 << 20;

pub fn shared_file() -> Option<PathBuf> {
    variable("SHARED_FILE").map(PathBuf::from)
}

pub struct TrialContext {
    pub free_bytes: usize,
}

impl TrialContext {
    /// The shared file may give the bytes that are free.
    pub fn new(_: usize, attributes: &Attributes) -> Result<Self> {
        let given = shared_file().and_then(|file| std::fs::read_to_string(file).ok()?.parse().ok());
        Ok(Self {
            free_bytes: given.unwrap_or(attributes.memory_bytes),
        })
    }
}

pub fn is_absent() -> bool {
    number("DEVICES", 1) == 0
}

pub fn seems_present() -> bool {
    !is_absent()
}

pub fn survey() -> Result<Vec<Attributes>> {
    let mut board = board(variable("BOARD").as_deref().unwrap_or("h100"));
    board.memory_bytes = number("MEMORY", board.memory_bytes);
    if is_absent() {
        Err(Error::Absent)
    } else {
        Ok(vec![board; number("DEVICES", 1)])
    }
}

pub fn can_access_peer(_: usize, _: usize) -> Result<bool> {
    Ok(number("PEER_RATE", 1) > 0)
}

pub fn program_uses_gpu() -> bool {
    number("PROGRAM_USES_GPU", 0) != 0
}

pub fn emulation_obstacle(capability: (u32, u32), _: (u32, u32)) -> Option<Obstacle> {
    let old_library = (number("CUDA", 13) < 13).then_some(Obstacle::OldLibrary);
    Obstacle::of_gpu(capability)
        .or(old_library)
        .or_else(Obstacle::of_environment)
}

pub fn load_blas(_: (u32, u32)) {}

pub fn load_solver() {}

pub fn integrated_profile() -> Option<&'static str> {
    (number("KNOWN_NANO", 0) != 0).then_some("jetson-nano")
}

pub fn program_has_cuda() -> bool {
    number("PROGRAM_HAS_CUDA", 0) != 0
}

pub fn program_may_start_gpu() -> bool {
    program_has_cuda() && !is_absent()
}

pub fn is_device_memory(address: usize) -> bool {
    address & DEVICE_POINTER != 0
}

pub fn is_known_to_driver(_: usize) -> bool {
    number("PAGE_LOCKED", 0) != 0
}

/// A fault strikes the last device.
pub fn open(ordinal: usize, attributes: &Attributes, options: &Options) -> Result<Box<dyn Device>> {
    for _ in 0..number("START_TENTHS", 0) {
        std::thread::sleep(Duration::from_millis(100));
        (options.go_on)()?;
    }
    let faults = Arc::new(Faults::default());
    if let Some(plan) = variable("FAULT").filter(|_| ordinal + 1 == number("DEVICES", 1)) {
        faults.arm_from(&plan);
    }
    let device = Emulated::new(attributes, options.memory_limit, faults);
    let peer_rate = number("PEER_RATE", device.peer_rate as usize) as f64;
    Ok(Box::new(Emulated {
        has_solver: number("SOLVER", 1) != 0,
        can_emulate: device.can_emulate && number("CUDA", 13) >= 13,
        peer_rate,
        budget: Budget {
            reserve: options.reserve,
            ..device.budget
        },
        ..device
    }))
}
