//! What is read once, at the first BLAS call. Racing threads each read it and one result is kept,
//! so there is no lock for a fork to leave held.

pub mod host;
pub mod shortcut;
mod snapshot;

pub use snapshot::Snapshot;

use crate::config::{Mode, Residency, Role, Settings};
use crate::cost::{SMALL_BULK, small_product_bulk};
use crate::cpu::{self, Provider, Width};
use crate::device;
use crate::loader::Library;
use crate::registry::name::Name;
use crate::routines::{Kind, Size};
use crate::sys::output::warn;
use crate::sys::replaceable::Replaceable;
use crate::transfer::passes::Threads;
use host::Host;
use once_cell::race::{OnceBool, OnceBox};
use std::panic::PanicHookInfo;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};

pub struct State {
    pub settings: &'static Settings,
    pub config_file: Option<&'static Path>,
    /// The process that has made the first call. Any other is a forked child of it.
    pub process: u32,
    /// The process in which operands may be device pointers. A forked child must not call the
    /// driver.
    pub device_pointers_in: Option<u32>,
    /// Replaces the settings' own.
    mode: AtomicU8,
    /// The least bulk of a Level 3 call that gets an estimate.
    small_product_bulk: AtomicU64,
    /// The least volume that a `MIN_SIZE` offloads.
    min_volume: u64,
    profile_files: Vec<PathBuf>,
    /// Not read until a call is large enough to need it.
    host: OnceBox<Host>,
    library_refused: AtomicBool,
}

static STATE: Replaceable<State> = Replaceable::new();
/// The program has switched offblas off, so every call is passed on as a small one is.
static IS_DISABLED: AtomicBool = AtomicBool::new(false);

pub fn is_enabled() -> bool {
    !IS_DISABLED.load(Relaxed)
}

pub fn set_enabled(role: Role, is_enabled: bool) {
    if IS_DISABLED.swap(!is_enabled, Relaxed) == is_enabled {
        State::get(role).update_shortcut();
    }
}

/// A panic is caught and its call goes to the CPU, so only the first is worth a line.
fn report_panic(panic: &PanicHookInfo) {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if !REPORTED.swap(true, Relaxed) {
        let place = panic
            .location()
            .map(|place| format!(" at {place}"))
            .unwrap_or_default();
        warn(format_args!(
            "internal error{place}: {}",
            panic.payload_as_str().unwrap_or("panic")
        ));
    }
}

/// Those that may pass over memory for a client that has made no BLAS call, and may still change
/// the settings.
pub fn threads_before_first_call(role: Role) -> Threads {
    struct Preview {
        settings: Settings,
        host: Host,
        provider: Option<Provider>,
    }

    static PREVIEW: OnceBox<Preview> = OnceBox::new();
    let Preview {
        settings,
        host,
        provider,
    } = PREVIEW.get_or_init(|| {
        let settings = Snapshot::preview(role);
        let (host, _) = Host::examine(&[], &settings);
        let provider = cpu::default_provider(|_| None);
        Box::new(Preview {
            settings,
            host,
            provider,
        })
    });
    let machine = host.machine(provider.as_ref(), None, settings);
    Threads(machine.copy_threads(settings))
}

impl State {
    /// The first call fixes the settings.
    pub fn get(role: Role) -> &'static Self {
        if let Some(state) = STATE.get() {
            return state;
        }
        let is_first = STATE.set_first(Self::new(Snapshot::fixed(role)));
        let state = STATE.get().expect("one thread has set it");
        if is_first {
            // The hook is this library's own, and no other Rust code in the process shares it.
            std::panic::set_hook(Box::new(report_panic));
            state.update_shortcut();
        }
        state
    }

    /// Replaces the settings with those that the config file and the environment give now. A mode
    /// that the program has set stays, unless they give another than before.
    pub fn reload(role: Role) {
        let before = Self::get(role);
        let mut state = Self {
            process: before.process,
            small_product_bulk: before.small_product_bulk.load(Relaxed).into(),
            ..Self::new(Snapshot::reload(role))
        };
        if state.settings.mode == before.settings.mode {
            state.mode = AtomicU8::new(before.mode() as u8);
        }
        // offblas itself may have loaded CUDA's driver since.
        if state.settings.device_pointers == before.settings.device_pointers {
            state.device_pointers_in = before.device_pointers_in;
        }
        STATE.replace(state).update_shortcut();
    }

    fn new(snapshot: &'static Snapshot) -> Self {
        let settings = &snapshot.config.settings;
        let min_volume = settings
            .min_sizes
            .values()
            .map(|size| (size as u64).saturating_pow(3))
            .min()
            .unwrap_or(u64::MAX);
        Self {
            process: std::process::id(),
            config_file: snapshot.config.file.as_deref(),
            device_pointers_in: settings
                .device_pointers
                .or(device::program_uses_gpu())
                .then(std::process::id),
            mode: AtomicU8::new(settings.mode as u8),
            small_product_bulk: small_product_bulk(cpu::core_rate()).into(),
            min_volume,
            profile_files: Host::profile_files(settings, &snapshot.environment),
            host: OnceBox::new(),
            library_refused: false.into(),
            settings,
        }
    }

    pub fn mode(&self) -> Mode {
        Mode::ALL[usize::from(self.mode.load(Relaxed))]
    }

    /// Returns the previous one.
    pub fn set_mode(&self, mode: Mode) -> Mode {
        let previous = self.mode.swap(mode as u8, Relaxed);
        self.update_shortcut();
        Mode::ALL[usize::from(previous)]
    }

    /// With a CPU library this slow in the process, smaller products are worth an estimate.
    pub fn note_slow_library(&self, core_flops: f64) {
        self.small_product_bulk
            .fetch_min(small_product_bulk(core_flops), Relaxed);
        self.update_shortcut();
    }

    fn update_shortcut(&self) {
        let below = |kind| {
            if !is_enabled() {
                return u64::MAX;
            }
            // LAPACK makes small Level 2 calls by the million.
            if self.settings.is_traced() && kind != Kind::Level2 {
                return 0;
            }
            self.small_bulk(kind)
        };
        let min_volume = if is_enabled() {
            self.min_volume
        } else {
            u64::MAX
        };
        let device_pointers = if self.device_pointers_in.is_some() {
            0
        } else {
            below(Kind::Blas)
        };
        let [blas, level2, lapack, linpack] =
            [Kind::Blas, Kind::Level2, Kind::Lapack, Kind::Linpack].map(below);
        shortcut::set_limits([device_pointers, blas, level2, lapack, linpack], min_volume);
    }

    fn small_bulk(&self, kind: Kind) -> u64 {
        match kind {
            Kind::Level2 if self.settings.residency == Residency::Off => u64::MAX,
            _ if self.mode() == Mode::Gpu => 0,
            Kind::Blas | Kind::Level2 => self.small_product_bulk.load(Relaxed),
            Kind::Lapack | Kind::Linpack => SMALL_BULK,
        }
    }

    pub fn is_small(&self, size: Size) -> bool {
        !is_enabled() || (size.bulk < self.small_bulk(size.kind) && size.volume < self.min_volume)
    }

    /// Whether a large call of the routine could run on a GPU, now or later, in this process or in
    /// its parent. A start that fails does not change the answer.
    pub fn may_offload(&self, name: Name) -> bool {
        static HAS_GPU: OnceBool = OnceBool::new();
        let is_kept = self.settings.disabled.contains(&name)
            || self.settings.cpu_ratios.get(name) == Some(1.0);
        self.mode() != Mode::Cpu && !is_kept && HAS_GPU.get_or_init(device::seems_present)
    }

    /// Those that may pass over memory for a client of this CPU library.
    pub fn threads(&self, provider: &Provider) -> Threads {
        let machine = self.host().machine(Some(provider), None, self.settings);
        Threads(machine.copy_threads(self.settings))
    }

    pub fn host(&self) -> &Host {
        loop {
            if let Some(host) = self.host.get() {
                return host;
            }
            let (host, problem) = Host::examine(&self.profile_files, self.settings);
            if self.host.set(Box::new(host)).is_ok()
                && let Some(problem) = problem
            {
                warn(problem);
            }
        }
    }

    /// The library that `CPU_BLAS_LIB` names, if it can serve callers with integers of `width`.
    pub fn configured_library(&self, width: Option<Width>) -> Option<Library> {
        let name = self.settings.cpu_library.as_ref()?;
        let problem = match cpu::configured_library(name) {
            Ok((library, its)) if width.is_none_or(|width| width == its) => return Some(library),
            Ok(_) => "its integers are not the size that the program uses".to_owned(),
            Err(problem) => problem,
        };
        if !self.library_refused.swap(true, Relaxed) {
            warn(format_args!(
                "cannot use CPU_BLAS_LIB {name} ({problem}); using the default"
            ));
        }
        None
    }
}
