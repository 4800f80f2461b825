//! What the shares of one call have in common, one share to a device.

use super::team::Team;
use super::undo::Undo;
use crate::cost::Route;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What each share may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Threads that copy, the driving one included.
    pub threads: usize,
    /// The most rows or columns in a panel.
    pub panel: Option<usize>,
    /// They and the CPU library's threads outnumber the cores.
    pub is_crowded: bool,
}

impl Limits {
    pub fn of(threads: usize) -> Self {
        Self { threads, panel: None, is_crowded: false }
    }
}

/// Bytes that were copied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Between the caller's memory and a device.
    pub moved: u64,
    /// Those of them that went through a pinned slot.
    pub staged: u64,
    /// From one device to another.
    pub peer: u64,
}

pub struct Job {
    pub(super) route: Route,
    pub(super) limits: Limits,
    pub(super) team: Team,
    undos: Mutex<Vec<Arc<Undo>>>,
    traffic: Mutex<Traffic>,
}

/// Nothing under these locks is left half changed by a panic.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    pub fn new(route: Route, limits: Limits) -> Self {
        let team = Team::new(if route.peer_to_peer { route.devices } else { 0 });
        Self { route, limits, team, undos: Mutex::default(), traffic: Mutex::default() }
    }

    pub fn route(&self) -> Route {
        self.route
    }

    pub fn is_crowded(&self) -> bool {
        self.limits.is_crowded
    }

    /// For a share that will never run, so that the others do not wait for it.
    pub fn withdraw(&self, share: usize) {
        self.team.withdraw(share);
    }

    pub(super) fn keep(&self, undo: Arc<Undo>) {
        lock(&self.undos).push(undo);
    }

    pub(super) fn count(&self, more: Traffic) {
        let mut traffic = lock(&self.traffic);
        traffic.moved += more.moved;
        traffic.staged += more.staged;
        traffic.peer += more.peer;
    }

    pub fn traffic(&self) -> Traffic {
        *lock(&self.traffic)
    }

    /// Puts back whatever input any share has overwritten.
    ///
    /// # Safety
    /// Every share has returned, or its [`super::Watch`] is shut.
    pub unsafe fn take_back(&self) {
        // SAFETY: the caller's promise.
        lock(&self.undos).iter().for_each(|undo| unsafe { undo.restore() });
    }

    /// Returns the saved input's memory to its pool, for the next call.
    pub fn finish(&self) {
        lock(&self.undos).clear();
    }
}
