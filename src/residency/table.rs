//! The matrices that recent calls have read: those that were only seen, and those that are watched.

use super::mappings;
use super::tracker::Tracker;
use super::watch::{Watch, common, inner_pages};
use crate::cost::{ReuseAccount, ReuseCredit};
use crate::matrix::{MatRef, Matrix, Raw};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Of each kind. The least recently used makes way.
const MOST_ENTRIES: usize = 64;
/// The elements by which a matrix that is not watched is recognized.
const SAMPLES: usize = 32;

/// What is known of an operand.
#[derive(Clone)]
pub enum Standing {
    New,
    /// An earlier call had it, and it looks the same. That is only a hint.
    Seen,
    /// It is unchanged, and the device has no copy.
    Watched(Arc<Watch>),
    /// It lies in an unchanged matrix of which the device has a copy.
    Resident(Arc<Watch>),
}

struct Seen {
    matrix: Matrix<Raw>,
    fingerprint: u64,
    credit: ReuseCredit,
}

struct Watched {
    watch: Arc<Watch>,
    credit: ReuseCredit,
    /// The device's count of requests when the credit was last earned from nothing.
    requests: usize,
}

#[derive(Default)]
pub struct Table {
    /// Both have the most recently used last.
    seen: Vec<Seen>,
    watched: Vec<Watched>,
    tracker: Option<Tracker>,
    pub account: ReuseAccount,
}

fn fingerprint(matrix: MatRef) -> u64 {
    let (mut rng, mut hasher) = (fastrand::Rng::with_seed(0), DefaultHasher::new());
    let places: [_; SAMPLES] = std::array::from_fn(|index| {
        let col = index * (matrix.cols() - 1) / (SAMPLES - 1);
        Some(matrix.stored_rows(col)).filter(|rows| !rows.is_empty()).map(|rows| (rng.usize(rows), col))
    });
    // The cache misses overlap if nothing comes between the reads.
    places.map(|place| place.map(|(row, col)| matrix.get(row, col).re.to_bits())).hash(&mut hasher);
    hasher.finish()
}

impl Table {
    /// Notes that a call reads this column-major operand.
    ///
    /// # Safety
    /// The operand can be read.
    pub unsafe fn look(&mut self, operand: Matrix<Raw>) -> Standing {
        // SAFETY: the caller vouches for it.
        unsafe { self.look_among_watched(operand).unwrap_or_else(|| self.look_among_seen(operand.borrow())) }
    }

    /// The watch that vouches for the operand, if one does.
    ///
    /// # Safety
    /// The operand can be read.
    pub unsafe fn look_among_watched(&mut self, operand: Matrix<Raw>) -> Option<Standing> {
        let serves = |Watched { watch, .. }: &Watched| {
            watch.matrix == operand || (watch.exponent().is_some() && watch.matrix.block_of(operand).is_some())
        };
        let mut entry = self.watched.remove(self.watched.iter().rposition(serves)?);
        let (watch, tracker) = (Arc::clone(&entry.watch), self.tracker.as_ref()?);
        // SAFETY: the caller vouches for it.
        if !unsafe { watch.is_unchanged(operand, tracker) } {
            self.forget(&watch);
            return None;
        }
        let requests = watch.requests.load(Relaxed);
        if std::mem::replace(&mut entry.requests, requests) != requests {
            entry.credit = ReuseCredit::default();
        }
        self.watched.push(entry);
        Some(if watch.exponent().is_some() { Standing::Resident(watch) } else { Standing::Watched(watch) })
    }

    fn look_among_seen(&mut self, operand: MatRef) -> Standing {
        let (matrix, fingerprint) = (operand.raw(), fingerprint(operand));
        let before = self.seen.extract_if(.., |seen| seen.matrix == matrix).next();
        let credit = before.filter(|seen| seen.fingerprint == fingerprint).map(|seen| seen.credit);
        self.seen.drain(..self.seen.len().saturating_sub(MOST_ENTRIES - 1));
        self.seen.push(Seen { matrix, fingerprint, credit: credit.unwrap_or_default() });
        credit.map_or(Standing::New, |_| Standing::Seen)
    }

    /// That of an operand that was just looked at, with the account that it is weighed against.
    pub fn credit(&mut self, operand: Matrix<Raw>) -> Option<(&mut ReuseCredit, &mut ReuseAccount)> {
        let watched =
            self.watched.iter_mut().find(|entry| entry.watch.matrix == operand).map(|entry| &mut entry.credit);
        let credit = watched.or(self.seen.iter_mut().find(|seen| seen.matrix == operand).map(|seen| &mut seen.credit));
        Some((credit?, &mut self.account))
    }

    /// Starts to watch an operand that was just seen, if its memory allows.
    ///
    /// # Safety
    /// The operand can be read.
    pub unsafe fn watch(&mut self, operand: Matrix<Raw>) -> Option<Arc<Watch>> {
        let credit = self.seen.extract_if(.., |seen| seen.matrix == operand).next()?.credit;
        if !self.tracker.as_ref().is_some_and(Tracker::is_intact) {
            self.watched.clear();
            self.tracker = Tracker::open().ok();
        }
        let (pages, tracker) = (inner_pages(operand), self.tracker.as_ref()?);
        let mappings = if pages.is_empty() { pages.clone() } else { mappings::private_mappings(&pages)? };
        // Protecting a page again would hide an earlier write, and registering a new mapping would hide that it is new.
        let overlaps = |watch: &Watch, other| !common(&watch.pages, other).is_empty();
        let conflicts =
            |watch: &Watch| overlaps(watch, &pages) || (overlaps(watch, &mappings) && !tracker.covers(&watch.pages));
        let mut ended: Vec<_> = self.watched.extract_if(.., |entry| conflicts(&entry.watch)).collect();
        ended.extend(self.watched.drain(..self.watched.len().saturating_sub(MOST_ENTRIES - 1)));
        ended.iter().for_each(|entry| self.forget(&entry.watch));
        // Pinning a page for writing counts as a write, so only the pins from before the protection matter.
        if !pages.is_empty() && (!tracker.protect(&pages, &mappings) || mappings::has_pinned_pages()) {
            tracker.release(&pages);
            return None;
        }
        // SAFETY: the caller vouches for it.
        let watch = Arc::new(unsafe { Watch::new(operand) });
        self.watched.push(Watched { watch: Arc::clone(&watch), credit, requests: 0 });
        Some(watch)
    }

    /// For a watch that has left the table. The device frees its copy once no call holds it.
    fn forget(&self, watch: &Watch) {
        self.tracker.iter().filter(|_| !watch.pages.is_empty()).for_each(|tracker| tracker.release(&watch.pages));
    }
}
