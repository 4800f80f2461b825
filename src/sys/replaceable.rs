//! A value that any thread may read without a lock, and that is seldom replaced. No value is ever
//! freed, so a reader can keep the one that it has.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::*};

pub struct Replaceable<T>(AtomicPtr<T>);

impl<T: Sync + 'static> Replaceable<T> {
    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: the pointer is null, or to a value that is never freed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// Says whether there was none yet. If there was, that one stays.
    pub fn set_first(&self, value: T) -> bool {
        let first = Box::into_raw(Box::new(value));
        self.0
            .compare_exchange(null_mut(), first, AcqRel, Relaxed)
            .is_ok()
    }

    pub fn replace(&self, value: T) -> &'static T {
        let value = &*Box::leak(Box::new(value));
        self.0.store(std::ptr::from_ref(value).cast_mut(), Release);
        value
    }
}
