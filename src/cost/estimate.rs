//! Each side's time for a call.

use super::effort::Load;
use super::{CpuRates, GpuRates, Gpus, Machine, Route, Strategy, Work};
use crate::config::{Choice, Settings};
use crate::device::Budget;
use crate::scalar::Precision;

/// Bytes a second that one CPU thread streams through a product.
const CPU_STREAM_RATE: f64 = 10e9;
/// Starting and joining one of the CPU library's threads.
const CPU_THREAD_SECONDS: f64 = 3e-6;
/// Bytes a second at which one thread faults in new huge pages.
const FRESH_RATE: f64 = 5e9;
/// Where cuBLAS declines to emulate, the two rates differ by noise alone.
const EMULATION_MARGIN: f64 = 1.2;
/// Registering a call's operands, however small.
const LOCK_SECONDS: f64 = 200e-6;
/// Waking the GPU thread, and each copy thread, which have slept since the last call.
const WAKE_SECONDS: (f64, f64) = (50e-6, 5e-6);

/// `streamed` is the time that one thread would spend on memory besides computing.
fn seconds_on_cpu(load: Load, streamed: f64, precision: Precision, cpu: &CpuRates) -> f64 {
    let term = precision.flops_per_term() / if precision.is_double() { cpu.double_flops } else { cpu.single_flops };
    let (shared, threads) = (load.parallel * term + streamed, cpu.threads as f64);
    load.serial * term + shared.min(shared / threads + CPU_THREAD_SECONDS * threads)
}

/// The seconds of computing, and those that memory adds.
pub fn on_cpu(work: &Work, cpu: &CpuRates) -> (f64, f64) {
    let streamed = work.bytes_moved / CPU_STREAM_RATE + work.bytes_fresh / FRESH_RATE;
    let (Load { serial, parallel }, precision) = (work.effort.cpu, work.name.precision);
    let share = if precision.is_complex() { work.effort.complex_share() } else { 1.0 };
    let load = Load { serial: serial * share, parallel: parallel * share };
    let threads = work.effort.breadth.map_or(cpu.threads, |most| cpu.threads.min(most.ceil() as usize));
    let cpu = &CpuRates { threads, ..*cpu };
    let [computing, all] = [0.0, streamed].map(|streamed| seconds_on_cpu(load, streamed, precision, cpu));
    (computing, all - computing)
}

/// The device memory that a call may count on.
pub fn memory(gpu: &GpuRates, settings: &Settings) -> f64 {
    Budget::new(settings.memory_limit, gpu.integrated).room(gpu.memory_bytes as usize) as f64
}

/// The fastest route that the settings allow, and its time. With `every_gpu`, a call that can be divided is.
pub fn on_gpu(work: &Work, machine: &Machine, gpus: &Gpus, settings: &Settings, every_gpu: bool) -> (Route, f64) {
    let (gpu, tiled) = (&gpus.rates, work.bytes_shared.is_some());
    let is_faster = gpu.emulated_double_flops.is_some_and(|rate| rate > EMULATION_MARGIN * gpu.double_flops);
    let emulates = tiled && work.name.precision.is_double() && settings.emulation.or(is_faster);
    let alone = |strategy| Route { strategy, emulates, ..Route::default() };
    let direct = (tiled && gpu.direct_speed.is_some()).then(|| alone(Strategy::Direct));
    let mapped = gpu.mapped_speed.and(gpu.lock_bytes).map(|_| alone(Strategy::Mapped));
    let pinned = gpu.lock_bytes.filter(|_| settings.autopin).map(|_| alone(Strategy::Pinned));
    let staged = Some(alone(Strategy::Staged));
    let threads = machine.copy_threads(settings) as f64;
    let from_host = gpu.link_bytes.min(machine.cpu.staging_bytes * threads / gpus.count as f64);
    let peer_to_peer = gpus.peer_bytes > from_host && !settings.no_peer_to_peer;
    let divided =
        staged.filter(|_| tiled && gpus.count > 1).map(|one| Route { devices: gpus.count, peer_to_peer, ..one });
    let routes = match settings.zero_copy {
        Choice::On if direct.or(mapped).is_some() => [direct.or(mapped), None, None, None, None],
        _ if every_gpu && divided.is_some() => [divided, None, None, None, None],
        Choice::Auto => [staged, divided, pinned, direct, mapped.filter(|_| gpu.integrated || settings.autopin)],
        Choice::On | Choice::Off => [staged, divided, pinned, None, None],
    };
    let timed = routes.into_iter().flatten().map(|route| (route, by_route(work, machine, gpus, settings, route)));
    timed.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((Route::default(), f64::INFINITY))
}

fn by_route(work: &Work, machine: &Machine, gpus: &Gpus, settings: &Settings, route: Route) -> f64 {
    let (gpu, speed) = (&gpus.rates, if route.devices > 1 { gpus.speed } else { 1.0 });
    let (effort, precision, devices) = (work.effort, work.name.precision, route.devices as f64);
    let rate = match precision.is_double() {
        true => gpu.emulated_double_flops.filter(|_| route.emulates).unwrap_or(gpu.double_flops),
        false => gpu.single_flops,
    };
    let term = precision.flops_per_term() / (rate * speed);
    let threads = machine.copy_threads_for(work, settings) as f64;
    let by_threads = |bytes: f64| (bytes / machine.cpu.staging_bytes + work.bytes_fresh / FRESH_RATE) / threads;
    let locking = match (route.strategy, gpu.lock_bytes) {
        (Strategy::Pinned | Strategy::Mapped, Some(rate)) => LOCK_SECONDS + work.bytes_spanned / rate,
        _ => 0.0,
    };
    let waking = WAKE_SECONDS.0 + WAKE_SECONDS.1 * threads;
    let fixed = gpu.round_trip_seconds * devices + waking + locking + effort.latency;
    let in_place_speed = match route.strategy {
        Strategy::Mapped if work.bytes_shared.is_some() => gpu.mapped_speed,
        Strategy::Direct => gpu.direct_speed,
        _ => None,
    };
    if let Some(speed) = in_place_speed {
        let kernel = ((effort.pipelined + effort.resident) * term / speed).max(work.bytes_moved / gpu.link_bytes / 2.0);
        return fixed + by_threads(work.bytes_saved) + kernel;
    }
    // Peer copies are not counted on: their rate is measured at the start, and must not sway a route.
    let repeated = work.bytes_shared.unwrap_or(0.0) * (devices - 1.0);
    let moved = work.bytes_moved + repeated + overflow(work, memory(gpu, settings), devices);
    let staged = if route.strategy == Strategy::Staged { moved } else { 0.0 };
    let copy = (moved / (gpu.link_bytes * speed.max(1.0))).max(by_threads(staged + work.bytes_saved));
    let alone = effort.resident * term + seconds_on_cpu(effort.host, 0.0, precision, &machine.cpu);
    // The pipeline hides about half of the shorter activity behind the longer.
    let pipelined = effort.pipelined * term;
    fixed + alone + pipelined.max(copy) + pipelined.min(copy) / 2.0
}

/// What crosses the link again when the operands do not fit: a square block of side s brings in 2 s
/// elements for each s² terms, and takes about half the memory.
fn overflow(work: &Work, memory: f64, devices: f64) -> f64 {
    let (element, terms) = (work.name.precision.bytes() as f64, work.effort.pipelined + work.effort.resident);
    if work.bytes_held <= memory * devices { 0.0 } else { 2.0 * terms * element / (memory / 2.0 / element).sqrt() }
}
