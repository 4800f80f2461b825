//! The one place where a process's settings are read.
//!
//! They are fixed at its first BLAS call, unless it asks for them to be read again. Until then the
//! program may still change its environment, so whatever needs a setting earlier gets a preview.

use crate::config::{Config, Environment, Role, Settings};
use crate::sys::output::warn;
use crate::sys::replaceable::Replaceable;

pub struct Snapshot {
    pub config: Config,
    pub environment: Environment,
}

static FIXED: Replaceable<Snapshot> = Replaceable::new();

impl Snapshot {
    fn read(role: Role) -> Self {
        let environment = Environment::of_process();
        let config = Config::load(&environment, role);
        Self {
            config,
            environment,
        }
    }

    /// Racing threads each read the settings. One result is kept, and gives its warnings.
    pub(super) fn fixed(role: Role) -> &'static Self {
        loop {
            if let Some(snapshot) = FIXED.get() {
                return snapshot;
            }
            let snapshot = Self::read(role);
            let warnings = snapshot.config.warnings.clone();
            if FIXED.set_first(snapshot) {
                warnings.iter().for_each(warn);
            }
        }
    }

    /// Only a new warning is given.
    pub(super) fn reload(role: Role) -> &'static Self {
        let known = &Self::fixed(role).config.warnings;
        let snapshot = FIXED.replace(Self::read(role));
        let warnings = snapshot.config.warnings.iter();
        warnings
            .filter(|warning| !known.contains(warning))
            .for_each(warn);
        snapshot
    }

    pub fn is_fixed() -> bool {
        FIXED.get().is_some()
    }

    /// The settings in force, or else those that would be if they were fixed now.
    pub fn preview(role: Role) -> Settings {
        match FIXED.get() {
            Some(snapshot) => snapshot.config.settings.clone(),
            None => Self::read(role).config.settings,
        }
    }
}
