//! Settings that a running program changes.

use crate::config::{self, Role};
use crate::dispatch::{self, Status};
use crate::state::{Snapshot, State};

/// The keywords that are read at the first call, or earlier.
const FIXED_AT_FIRST_CALL: [&str; 4] = ["CPU_BLAS_LIB", "LOGFILE", "LAYERS", "PROGRAM_P2P"];
/// Those that are read as the GPU starts.
const FIXED_AT_START: [&str; 6] = [
    "GPU_LIST",
    "GPU_MEMORY_LIMIT",
    "GPU_SHARING",
    "P2P",
    "SM_COUNT",
    "STREAM_PRIORITY",
];

/// Says what is wrong if `keyword`, with its prefix, cannot take this `value` from now on.
pub fn check(role: Role, keyword: &str, value: &str) -> Result<(), String> {
    let before = Snapshot::preview(role);
    let mut after = before.clone();
    let keyword = config::set(&mut after, keyword, value)?;
    let is_among = |fixed: &[&str]| after != before && fixed.contains(&keyword.as_str());
    let has_started = !matches!(dispatch::status(), Status::NotStarted);
    if is_among(&FIXED_AT_FIRST_CALL) && Snapshot::is_fixed() {
        Err(format!("{keyword} cannot change after the first BLAS call"))
    } else if is_among(&FIXED_AT_START) && has_started {
        Err(format!("{keyword} cannot change once the GPU has started"))
    } else {
        Ok(())
    }
}

/// Reads the config file and the environment again, if they have been read.
pub fn reload(role: Role) {
    if Snapshot::is_fixed() {
        State::reload(role);
    }
}
