//! Totals of the small calls, for a report on a process that makes many. A line for each would take
//! longer than the call.

use super::tally::Tally;
use super::{timing, trace};
use crate::config::ReportPipe;
use crate::registry::name::Name;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The first get a line each, which a process that ends without `exit` cannot lose.
const WITH_LINES: usize = 2000;

static SEEN: AtomicUsize = AtomicUsize::new(0);
static TALLIES: [Tally; Name::INDICES] = [const { Tally::new() }; Name::INDICES];

/// To be asked once for each small call.
pub fn are_many() -> bool {
    SEEN.load(Relaxed) >= WITH_LINES || SEEN.fetch_add(1, Relaxed) >= WITH_LINES
}

/// One that another call makes counts only in the time of that.
pub fn time(name: Name, pipe: &ReportPipe, call: &dyn Fn()) {
    if timing::untraced(false, call).is_some_and(|time| TALLIES[name.index()].add(time.own)) {
        send(name, pipe);
    }
}

fn send(name: Name, pipe: &ReportPipe) {
    if let Some(total) = TALLIES[name.index()].take() {
        trace::report_total(pipe, &name.to_string(), "small", total);
    }
}

pub fn send_all(pipe: &ReportPipe) {
    Name::all().for_each(|name| send(name, pipe));
}

/// For a forked child, whose parent reports what has not been sent.
pub fn discard_unsent() {
    TALLIES.iter().for_each(|tally| _ = tally.take());
}
