//! The two directions of the link. In each, a chunk takes a pinned slot, passes through the crew
//! and the DMA engine in one order or the other, and gives the slot back. One that needs no staging
//! holds a slot all the same, which bounds what is queued on the device.

use super::SLOT_BYTES;
use super::crew::{Countdown, Crew, Piece};
use super::gauge::Gauge;
use super::undo::Undo;
use super::watch::Watched;
use crate::device::{Device, Mark, Result, Stream};
use crate::matrix::{Gpu, Host, Matrix};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

const PIECES: usize = 4;
const LEAST_PIECE_BYTES: usize = 128 << 10;

/// A block of an operand on its way to or from `gpu`.
pub struct Chunk {
    pub gpu: Matrix<Gpu>,
    pub far: Far,
}

pub enum Far {
    /// At most one slot's worth.
    Staged { host: Matrix<Host>, undo: Option<Arc<Undo>>, gauge: Option<Arc<Gauge>> },
    /// Memory that the device can address.
    Direct(Matrix<Gpu>),
}

/// `host` as it lies in `slot`.
fn packed(host: Matrix<Host>, slot: usize) -> Matrix<Host> {
    assert!(host.bytes() <= SLOT_BYTES);
    // SAFETY: it fits, and a slot belongs to one chunk at a time.
    unsafe { host.packed_at(slot) }
}

impl Chunk {
    /// Has the crew copy this chunk into `slot` (for the upload stream) or out of it. Several threads
    /// share a chunk so that the first one reaches the link, and the last one the caller, early.
    fn hand_to(&self, crew: &Crew, slot: usize, stream: Stream) -> Countdown {
        let countdown = Countdown::default();
        let Far::Staged { host, undo, gauge } = &self.far else { return countdown };
        let piece = |block| {
            let (host, packed) = (host.block(&block), packed(*host, slot).block(&block));
            let (from, to) = if stream == Stream::Upload { (host, packed) } else { (packed, host) };
            let undo = undo.clone().map(|undo| (undo, host));
            Piece { from, to, undo, gauge: gauge.clone(), countdown: Arc::clone(&countdown) }
        };
        let pieces: Vec<Piece> = host.split((host.bytes() / PIECES).max(LEAST_PIECE_BYTES)).map(piece).collect();
        countdown.store(pieces.len(), Release);
        // SAFETY: the pieces are disjoint, the slot is held until the countdown ends, only written
        // operands are downloaded, and the pipeline settles the crew before the call returns.
        unsafe { crew.copy(pieces) };
        countdown
    }

    /// Queues the DMA copy, and returns a mark behind it.
    fn queue(&self, device: &mut dyn Device, slot: usize, stream: Stream) -> Result<Mark> {
        match (&self.far, stream) {
            (&Far::Staged { host, .. }, Stream::Upload) => device.upload(packed(host, slot), self.gpu),
            (&Far::Staged { host, .. }, _) => device.download(self.gpu, packed(host, slot)),
            (&Far::Direct(far), Stream::Upload) => device.copy(stream, far, self.gpu),
            (&Far::Direct(far), _) => device.copy(stream, self.gpu, far),
        }?;
        device.mark(stream)
    }
}

/// One direction's pinned memory.
#[derive(Clone, Copy)]
pub struct Slots {
    pub first: usize,
    pub count: usize,
}

impl Slots {
    fn all(self) -> Vec<usize> {
        (0..self.count).rev().map(|index| self.first + index * SLOT_BYTES).collect()
    }
}

fn is_done(countdown: &Countdown) -> bool {
    countdown.load(Acquire) == 0
}

pub struct UpLane {
    free: Vec<usize>,
    waiting: VecDeque<Chunk>,
    packing: VecDeque<(Chunk, usize, Countdown)>,
    sending: VecDeque<(usize, Mark)>,
    /// Chunks pushed so far, and how many of those the device has been given.
    pub pushed: usize,
    pub sent: usize,
    /// Follows the last chunk sent.
    pub mark: Option<Mark>,
}

impl UpLane {
    pub fn new(slots: Slots) -> Self {
        let (waiting, packing, sending) = Default::default();
        Self { free: slots.all(), waiting, packing, sending, pushed: 0, sent: 0, mark: None }
    }

    pub fn push(&mut self, chunk: Chunk) {
        self.waiting.push_back(chunk);
        self.pushed += 1;
    }

    pub fn is_idle(&self) -> bool {
        self.sent == self.pushed && self.sending.is_empty()
    }

    /// Moves each stage on by at most one chunk, and says whether any moved.
    pub fn advance(&mut self, device: &mut Watched, crew: &Crew) -> Result<bool> {
        let mut moved = false;
        if let Some((chunk, slot, _)) = self.packing.pop_front_if(|(_, _, countdown)| is_done(countdown)) {
            let mark = device.with(|device| chunk.queue(device, slot, Stream::Upload))?;
            self.sending.push_back((slot, mark));
            (self.sent, self.mark, moved) = (self.sent + 1, Some(mark), true);
        }
        if let Some(&(slot, mark)) = self.sending.front()
            && device.with(|device| device.reached(mark))?
        {
            self.sending.pop_front();
            self.free.push(slot);
            moved = true;
        }
        if let Some(&slot) = self.free.last()
            && let Some(chunk) = self.waiting.pop_front()
        {
            self.free.pop();
            let countdown = chunk.hand_to(crew, slot, Stream::Upload);
            self.packing.push_back((chunk, slot, countdown));
            moved = true;
        }
        Ok(moved)
    }
}

pub struct DownLane {
    free: Vec<usize>,
    /// Each with the number of the kernel that it follows.
    waiting: VecDeque<(Chunk, usize)>,
    receiving: VecDeque<(Chunk, usize, Mark)>,
    unpacking: VecDeque<(usize, Countdown)>,
    /// The last kernel that the download stream was ordered after.
    follows: Option<usize>,
    /// Chunks pushed so far, and how many of those have left the device.
    pub pushed: usize,
    pub received: usize,
}

impl DownLane {
    pub fn new(slots: Slots) -> Self {
        let (waiting, receiving, unpacking) = Default::default();
        Self { free: slots.all(), waiting, receiving, unpacking, follows: None, pushed: 0, received: 0 }
    }

    pub fn push(&mut self, chunk: Chunk, after_kernel: usize) {
        self.waiting.push_back((chunk, after_kernel));
        self.pushed += 1;
    }

    pub fn is_idle(&self) -> bool {
        self.received == self.pushed && self.unpacking.is_empty()
    }

    /// As [`UpLane::advance`]. `launched` has a mark behind each kernel so far.
    pub fn advance(&mut self, device: &mut Watched, crew: &Crew, launched: &[Mark]) -> Result<bool> {
        let mut moved = false;
        if let Some((slot, _)) = self.unpacking.pop_front_if(|(_, countdown)| is_done(countdown)) {
            self.free.push(slot);
            moved = true;
        }
        if let Some((chunk, slot, mark)) = self.receiving.front()
            && device.with(|device| device.reached(*mark))?
        {
            self.unpacking.push_back((*slot, chunk.hand_to(crew, *slot, Stream::Download)));
            self.receiving.pop_front();
            self.received += 1;
            moved = true;
        }
        if let Some(&slot) = self.free.last()
            && let Some((chunk, kernel)) = self.waiting.pop_front_if(|(_, kernel)| *kernel < launched.len())
        {
            self.free.pop();
            if self.follows.replace(kernel) != Some(kernel) {
                device.with(|device| device.order_after(Stream::Download, launched[kernel]))?;
            }
            let mark = device.with(|device| chunk.queue(device, slot, Stream::Download))?;
            self.receiving.push_back((chunk, slot, mark));
            moved = true;
        }
        Ok(moved)
    }
}
