//! Times, for `offblas run --report` alone, the BLAS and LAPACK routines that are never offloaded.
//!
//! The preload cannot export them, so each library's imports of them are pointed at stubs as it is
//! loaded. Only a thread's outermost call is timed, less the traced calls that it makes. The totals
//! go to the report as they grow.

mod timer;
mod trampoline;

use crate::library::build;
use crate::loaded::Loaded;
use crate::patcher;
use offblas_core::config::ReportPipe;
use offblas_core::cpu::Spelling;
use offblas_core::dispatch;
use offblas_core::loader::{Image, Import};
use offblas_core::registry::name::Name;
use offblas_core::report::{small_calls, trace};
use offblas_core::routines::{Kind, catalog};
use once_cell::race::OnceBox;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use timer::Timer;
use trampoline::{Registers, STUBS};

/// A routine that is timed.
struct Routine {
    name: &'static str,
    /// The index of its latest timer.
    latest: AtomicUsize,
}

struct Timers {
    pipe: ReportPipe,
    /// By each plain symbol without its last underscore.
    routines: HashMap<&'static [u8], Routine>,
    /// One for each stub.
    all: Vec<OnceBox<Timer>>,
    taken: AtomicUsize,
}

static TIMERS: OnceBox<Timers> = OnceBox::new();

impl Timers {
    fn new(pipe: ReportPipe) -> Self {
        let mut routines = HashMap::new();
        for symbol in build().all_symbols.split_whitespace() {
            let stem = symbol.trim_end_matches('_');
            let name = stem.trim_start_matches("cblas_");
            routines.insert(
                stem.as_bytes(),
                Routine {
                    name,
                    latest: STUBS.into(),
                },
            );
        }
        // A small Level 2 call is not traced.
        let traced = Name::all().filter(|&name| catalog::signature(name).kind != Kind::Level2);
        for symbol in traced.flat_map(Name::symbols) {
            routines.remove(symbol.trim_end_matches('_').as_bytes());
        }
        let all = (0..STUBS).map(|_| OnceBox::new()).collect();
        Self {
            pipe,
            routines,
            all,
            taken: 0.into(),
        }
    }

    fn at(&self, index: usize) -> Option<&Timer> {
        self.all.get(index)?.get()
    }

    fn in_use(&self) -> impl Iterator<Item = &Timer> {
        self.all.iter().filter_map(OnceBox::get)
    }

    fn routine(&self, symbol: &[u8], spelling: &Spelling) -> Option<&Routine> {
        let plain = symbol
            .strip_prefix(spelling.prefix.as_bytes())?
            .strip_suffix(spelling.suffix.as_bytes())?;
        if plain.starts_with(b"cblas_") && !plain.ends_with(b"_") {
            return self.routines.get(plain);
        }
        self.routines.get(plain.strip_suffix(b"_")?)
    }

    /// The stub that is to stand for an import of a routine that is timed.
    fn stub_for(&self, image: &Image, import: &Import) -> Option<usize> {
        if import.is_own {
            return None;
        }
        let symbol = import.name.to_bytes();
        let routine = build()
            .spellings
            .iter()
            .find_map(|spelling| self.routine(symbol, spelling))?;
        // A dozen of SciPy's modules each import all of LAPACK.
        let latest = routine.latest.load(Relaxed);
        if self
            .at(latest)
            .is_some_and(|timer| timer.target() == import.address())
        {
            return Some(trampoline::stub(latest));
        }
        let index = self.taken.fetch_add(1, Relaxed);
        routine.latest.store(index, Relaxed);
        self.all
            .get(index)?
            .get_or_init(|| Box::new(Timer::new(routine.name, image, import)));
        Some(trampoline::stub(index))
    }
}

extern "C" fn at_exit() {
    let Some(timers) = TIMERS.get() else { return };
    for timer in timers.in_use() {
        timer.send(&timers.pipe);
    }
    small_calls::send_all(&timers.pipe);
    if let Some(time) = dispatch::exiting_since() {
        trace::report_exit(&timers.pipe, time);
    }
}

extern "C" fn in_child() {
    let Some(timers) = TIMERS.get() else { return };
    timers.in_use().for_each(Timer::discard_unsent);
    small_calls::discard_unsent();
}

/// # Safety
/// The object is as [`Loaded`] says.
pub unsafe fn on_load(Loaded { image, .. }: &Loaded) {
    if TIMERS.get().is_none()
        && let Some(pipe) = ReportPipe::of_process()
        && TIMERS.set(Box::new(Timers::new(pipe))).is_ok()
    {
        // SAFETY: the handlers cannot unwind, and the library is never unloaded.
        unsafe {
            libc::atexit(at_exit);
            libc::pthread_atfork(None, None, Some(in_child));
        }
    }
    if let Some(timers) = TIMERS.get() {
        // SAFETY: a stub calls the old address with its own arguments, and returns what that does.
        unsafe { patcher::redirect(image, |import| timers.stub_for(image, import)) }
    }
}

/// # Safety
/// Only stub number `index` calls this.
unsafe extern "C-unwind" fn timed(index: usize, registers: &mut Registers) {
    let Some(timers) = TIMERS.get() else { return };
    let Some(timer) = timers.at(index) else {
        return;
    };
    // SAFETY: the registers are those of a call of that timer's stub.
    unsafe { timer.time(trampoline::stub(index), registers, &timers.pipe) }
}
