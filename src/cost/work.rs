//! What a call asks for, whichever side runs it.

use super::Effort;
use crate::matrix::{Access, Operand};
use crate::registry::name::Name;

/// glibc gives an allocation of this size new pages every time, which the first write has to fault
/// in.
const FRESH_BYTES: f64 = (32 << 20) as f64;

#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub name: Name,
    /// The product of the dimensions.
    pub volume: u64,
    pub effort: Effort,
    pub needs_solver: bool,
    /// It is a factorization that can pass through the device in panels.
    pub has_panels: bool,
    /// The bytes that are uploaded or downloaded.
    pub bytes_moved: f64,
    /// Those of them that the device has already.
    pub bytes_resident: f64,
    /// Only that can make it worth offloading.
    pub needs_residency: bool,
    /// The bytes that are downloaded.
    pub bytes_returned: f64,
    /// The size of all the operands on the device.
    pub bytes_held: f64,
    /// Input that is overwritten, and so copied first.
    pub bytes_saved: f64,
    /// Output that is large enough to lie in pages that have never been touched.
    pub bytes_fresh: f64,
    /// From each operand's first element to its last, which is what gets page-locked.
    pub bytes_spanned: f64,
    /// Present if the call can be cut into tiles: the bytes that every device would need.
    pub bytes_shared: Option<f64>,
}

impl Work {
    pub fn new(
        name: Name,
        volume: u64,
        effort: Effort,
        operands: impl IntoIterator<Item = Operand<()>>,
    ) -> Self {
        let mut work = Self {
            name,
            volume,
            effort,
            ..Self::default()
        };
        for operand in operands {
            let bytes = operand.matrix.stored_bytes();
            work.bytes_moved +=
                bytes * (f64::from(operand.is_read()) + f64::from(operand.is_written()));
            work.bytes_returned += bytes * f64::from(operand.is_written());
            work.bytes_held += operand.matrix.bytes() as f64;
            work.bytes_spanned += operand.matrix.span() as f64;
            match operand.access {
                Access::Replace | Access::Update => work.bytes_saved += bytes,
                Access::Write if bytes >= FRESH_BYTES => work.bytes_fresh += bytes,
                Access::Write | Access::Read => {}
            }
        }
        work
    }

    /// What a routine takes that does this work a vector at a time.
    pub fn unblocked_seconds(&self) -> f64 {
        self.effort.unblocked_seconds() * self.name.precision.flops_per_term() / 2.0
    }

    /// With up to this much of what it only reads on the device already.
    pub fn with_resident(self, bytes: f64) -> Self {
        Self {
            bytes_resident: bytes.min(self.bytes_moved - self.bytes_returned),
            ..self
        }
    }

    /// With the operands of `count` such calls, on one device and whole.
    pub fn repeated(self, count: usize) -> Self {
        let mut all = Self {
            has_panels: false,
            bytes_shared: None,
            ..self
        };
        let Self {
            bytes_moved,
            bytes_returned,
            bytes_held,
            bytes_saved,
            bytes_spanned,
            ..
        } = &mut all;
        for bytes in [
            bytes_moved,
            bytes_returned,
            bytes_held,
            bytes_saved,
            bytes_spanned,
        ] {
            *bytes *= count as f64;
        }
        all
    }
}
