//! The function by which a profile hears of each of its thread's calls.

use super::ledger::Row;
use std::cell::Cell;

pub type Observer = extern "C" fn(&Row);

thread_local! {
    /// With the process that has set it. A forked child must not call it.
    static OBSERVER: Cell<Option<(Observer, u32)>> = const { Cell::new(None) };
}

pub fn set(observer: Option<Observer>) {
    OBSERVER.set(observer.map(|observer| (observer, std::process::id())));
}

pub(super) fn notify(call: impl FnOnce() -> Row) {
    if let Some((observer, process)) = OBSERVER.get()
        && process == std::process::id()
    {
        observer(&call());
    }
}
