//! One call's steps. A routine queues uploads, kernels and downloads in program order; they run
//! overlapped, under two rules: a kernel follows every earlier upload and kernel, and a download
//! follows every earlier kernel. An upload waits for nothing, so it must not replace data in use.

use super::crew;
use super::gauge::{Gauge, Screen};
use super::lanes::{Chunk, DownLane, Far, UpLane};
use super::reach::{Kind, Reach};
use super::team::Offer;
use super::undo::Undo;
use super::{Job, Limits, Link, SLOT_BYTES, Target, Traffic};
use crate::cost::Strategy;
use crate::device::{Error, Feature, Kernel, Mark, Result, Stream};
use crate::matrix::{Block, Gpu, Host, Matrix, Operand, Part};
use crate::scalar::Precision;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After this long with nothing to do, the kernel is a long one, and polling gives way to naps.
const PATIENCE: Duration = Duration::from_millis(5);
const NAP: Duration = Duration::from_micros(50);

/// A place in the queue: so many kernels and download chunks from its start.
#[derive(Clone, Copy, Default)]
pub struct Point {
    kernels: usize,
    downloads: usize,
}

pub struct Pipeline<'a> {
    pub(super) link: &'a mut Link,
    pub(super) job: &'a Job,
    pub(super) reach: Reach,
    share: usize,
    emulates: bool,
    up: UpLane,
    /// Each with the number of upload chunks that come before it.
    kernels: VecDeque<(Kernel, usize)>,
    launched: Vec<Mark>,
    /// How many kernels are known to have finished.
    finished: usize,
    down: DownLane,
    /// Each with the number of upload chunks after which it can be read.
    inputs: VecDeque<(Arc<Gauge>, usize)>,
    /// Each with the values that it is still to be shown, if no copy thread moves them.
    outputs: Vec<(Arc<Gauge>, Option<Matrix<Host>>)>,
    results_are_finite: bool,
    traffic: Traffic,
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(link: &'a mut Link, job: &'a Job, share: usize) -> Self {
        link.crew.muster(job.limits);
        let (up, down) = (UpLane::new(link.slots[0]), DownLane::new(link.slots[1]));
        let (reach, emulates, kernels, launched, finished, inputs, outputs, traffic) = Default::default();
        Self {
            link,
            job,
            reach,
            share,
            emulates,
            up,
            kernels,
            launched,
            finished,
            down,
            inputs,
            outputs,
            results_are_finite: true,
            traffic,
        }
    }

    pub(super) fn open(&mut self, operands: &[Operand]) -> Result<()> {
        let route = self.job.route;
        self.emulates = self.link.device.with(|device| device.emulate_doubles(route.emulates));
        self.reach.open(&mut self.link.device, route.strategy, operands)
    }

    /// Stops the crew. What is left is to be closed once the device is idle.
    pub(super) fn close(self) -> Reach {
        self.link.crew.foreman().settle();
        self.job.count(self.traffic);
        self.reach
    }

    pub fn limits(&self) -> Limits {
        self.job.limits
    }

    pub fn multiprocessors(&self) -> usize {
        self.link.multiprocessors
    }

    /// Which of the call's devices this is, and how many there are.
    pub fn share(&self) -> (usize, usize) {
        (self.share, self.job.route.devices)
    }

    /// What a product's factors must be like: emulated doubles are trusted only with finite ones.
    pub fn factor_screen(&self) -> Screen {
        if self.emulates { Screen::Finite } else { Screen::Anything }
    }

    pub fn require(&mut self, feature: Feature, precision: Precision) -> Result<()> {
        self.link.device.with(|device| device.require(feature, precision))
    }

    /// A call with an operand in device memory is not screened, since no CPU routine could take it over.
    pub(super) fn gauge(&self, host: Matrix<Host>, screen: Screen) -> Option<Arc<Gauge>> {
        Gauge::new(screen, host.precision()).filter(|_| self.job.route.strategy != Strategy::Resident)
    }

    /// Queues an upload. If the values fail `screen`, the call ends before a kernel sees them.
    pub fn send(&mut self, from: Matrix<Host>, to: Matrix<Gpu>, screen: Screen) {
        self.send_together(&[(from, to)], screen);
    }

    /// As [`Self::send`], for the parts of one matrix, which are screened as a whole.
    pub fn send_together(&mut self, parts: &[(Matrix<Host>, Matrix<Gpu>)], screen: Screen) {
        self.upload(parts, screen, None);
    }

    /// As [`Self::send`], for a block of `target`, which is saved while it is in the cache anyway.
    pub fn send_and_save(&mut self, from: Matrix<Host>, to: Matrix<Gpu>, target: &Target, screen: Screen) {
        self.upload(&[(from, to)], screen, target.undo.as_ref());
    }

    fn upload(&mut self, parts: &[(Matrix<Host>, Matrix<Gpu>)], screen: Screen, undo: Option<&Arc<Undo>>) {
        let gauge = self.gauge(parts[0].0, screen);
        for &(from, to) in parts {
            let direct = self.reach.find(from, false).filter(|&(_, kind)| kind != Kind::Pageable).map(|(gpu, _)| gpu);
            if let Some((gauge, _)) = gauge.as_ref().zip(direct) {
                self.link.crew.measure(gauge, from);
            }
            for block in chunks(from, direct.is_some()) {
                let staged = || Far::Staged { host: from.block(&block), undo: undo.cloned(), gauge: gauge.clone() };
                let far = direct.map_or_else(staged, |direct| Far::Direct(direct.block(&block)));
                let chunk = self.counted(Chunk { gpu: to.block(&block), far });
                self.up.push(chunk);
            }
        }
        self.inputs.extend(gauge.map(|gauge| (gauge, self.up.pushed)));
    }

    /// Whether [`Self::send_shared`] would involve the other devices.
    pub fn has_peers(&self) -> bool {
        self.job.team.expects(self.share)
    }

    /// As [`Self::send`], for an operand that the call's other devices need too.
    pub fn send_shared(&mut self, from: Matrix<Host>, to: Matrix<Gpu>, screen: Screen) -> Result<()> {
        if !self.has_peers() {
            self.send(from, to, screen);
            return Ok(());
        }
        let (own, count) = self.share();
        let part = |share: usize| from.cols() * share / count..from.cols() * (share + 1) / count;
        self.send(from.columns(part(own)), to.columns(part(own)), screen);
        self.flush()?;
        let offers = self.link.device.away(|| self.job.team.exchange(own, Offer { host: from, gpu: to }));
        // Each device starts with its neighbour, so that no two read the same one.
        for share in (1..count).map(|step| (own + step) % count).filter(|&share| !part(share).is_empty()) {
            match offers[share].map(|peer| peer.columns(part(share))) {
                Some(peer) => {
                    self.traffic.peer += peer.bytes() as u64;
                    self.up.push(Chunk { gpu: to.columns(part(share)), far: Far::Direct(peer) });
                }
                None => self.send(from.columns(part(share)), to.columns(part(share)), screen),
            }
        }
        self.flush().map(|()| self.link.device.away(|| self.job.team.withdraw(own)))
    }

    pub fn launch(&mut self, kernel: Kernel) {
        if self.point().kernels == 0 {
            // It is too late to share an upload, and the others should not wait for one.
            self.job.team.withdraw(self.share);
        }
        self.kernels.push_back((kernel, self.up.pushed));
    }

    /// Queues the download of `from`, which a kernel has computed, into `to`, a block of `target`. If
    /// the values fail `screen`, the call ends and the download is taken back.
    pub fn receive(&mut self, from: Matrix<Gpu>, to: Matrix<Host>, target: &Target, screen: Screen) {
        let kernel = self.point().kernels.checked_sub(1).expect("a kernel to follow");
        let gauge = self.gauge(to, screen);
        // A DMA engine writes whole rectangles, so a triangle is staged if it can be.
        let suits =
            |&(_, kind): &(_, Kind)| kind == Kind::Resident || (kind == Kind::Locked && to.part() == Part::Full);
        let direct = self.reach.find(to, true).filter(suits).map(|(gpu, _)| gpu);
        let blocks = match direct {
            Some(_) if to.part() != Part::Full => {
                (0..to.cols()).map(|col| Block::new(to.stored_rows(col), col..col + 1)).collect()
            }
            _ => chunks(to, direct.is_some()),
        };
        if let Some((undo, _)) = target.undo.as_ref().zip(direct) {
            undo.save(to);
        }
        for block in blocks.into_iter().filter(|block| !block.is_empty()) {
            let staged = || Far::Staged { host: to.block(&block), undo: target.undo.clone(), gauge: gauge.clone() };
            let far = direct.map_or_else(staged, |direct| Far::Direct(direct.block(&block)));
            let chunk = self.counted(Chunk { gpu: from.block(&block), far });
            self.down.push(chunk, kernel);
        }
        self.outputs.extend(gauge.map(|gauge| (gauge, direct.map(|_| to))));
    }

    fn counted(&mut self, chunk: Chunk) -> Chunk {
        let bytes = chunk.gpu.bytes() as u64;
        self.traffic.moved += bytes;
        self.traffic.staged += if matches!(chunk.far, Far::Staged { .. }) { bytes } else { 0 };
        chunk
    }

    pub(super) fn point(&self) -> Point {
        Point { kernels: self.launched.len() + self.kernels.len(), downloads: self.down.pushed }
    }

    /// Returns once the device is done with the memory of the kernels and downloads before `point`.
    pub(super) fn run_until(&mut self, point: Point) -> Result<()> {
        self.drive(|this| Ok(this.down.received >= point.downloads && this.has_finished(point.kernels)?))
    }

    /// Starts the queued steps that can start, so that they run while this thread does something else.
    pub fn start(&mut self) -> Result<()> {
        while self.advance()? {}
        Ok(())
    }

    /// Runs everything queued so far to its end.
    pub fn flush(&mut self) -> Result<()> {
        let kernels = self.point().kernels;
        self.drive(|this| Ok(this.up.is_idle() && this.down.is_idle() && this.has_finished(kernels)?))?;
        self.inputs.drain(..).try_for_each(|(gauge, _)| gauge.verdict())?;
        for (gauge, unseen) in self.outputs.drain(..) {
            unseen.inspect(|&host| self.link.crew.measure(&gauge, host));
            // The input was finite, so a kernel broke down without saying so.
            gauge.verdict().map_err(|_| Error::Degenerate)?;
            self.results_are_finite &= gauge.is_finite();
        }
        self.link.crew.health()
    }

    /// Has the next flush look at a result that kernels write in place, as [`Screen::Noted`] does.
    pub fn note_result(&mut self, host: Matrix<Host>) {
        let gauge = self.gauge(host, Screen::Noted);
        self.outputs.extend(gauge.map(|gauge| (gauge, Some(host))));
    }

    /// As far as the flushes so far have seen.
    pub fn results_are_finite(&self) -> bool {
        self.results_are_finite
    }

    fn drive(&mut self, mut is_done: impl FnMut(&mut Self) -> Result<bool>) -> Result<()> {
        let mut moved_at = Instant::now();
        while !is_done(self)? {
            self.link.crew.health()?;
            if self.advance()? || self.link.crew.help() {
                moved_at = Instant::now();
            } else if moved_at.elapsed() < PATIENCE {
                crew::poll();
            } else {
                std::thread::sleep(NAP);
            }
        }
        Ok(())
    }

    fn has_finished(&mut self, kernels: usize) -> Result<bool> {
        if self.finished < kernels
            && let Some(&mark) = self.launched.get(kernels - 1)
            && self.link.device.with(|device| device.reached(mark))?
        {
            self.finished = kernels;
        }
        Ok(self.finished >= kernels)
    }

    fn advance(&mut self) -> Result<bool> {
        let (device, crew) = (&mut self.link.device, &self.link.crew);
        let mut moved = self.up.advance(device, crew)?;
        while let Some((gauge, _)) = self.inputs.pop_front_if(|(_, uploads)| *uploads <= self.up.sent) {
            gauge.verdict()?;
        }
        moved |= self.down.advance(device, crew, &self.launched)?;
        // No copy is queued during a launch, so a slow one waits until the lanes have all that they can take.
        while let Some((kernel, _)) = self
            .kernels
            .pop_front_if(|(kernel, uploads)| *uploads <= self.up.sent && !(moved && kernel.is_slow_to_launch()))
        {
            self.launched.push(device.with(|device| {
                self.up.mark.map_or(Ok(()), |uploaded| device.order_after(Stream::Compute, uploaded))?;
                device.launch(&kernel)?;
                device.mark(Stream::Compute)
            })?);
            moved = true;
        }
        Ok(moved)
    }
}

/// A small matrix goes in several chunks, so that staging and DMA overlap within it.
fn chunks(matrix: Matrix<Host>, direct: bool) -> Vec<Block> {
    let whole = direct && matrix.part() == Part::Full;
    matrix.split(if whole { matrix.bytes() } else { (matrix.bytes() / 4).clamp(SLOT_BYTES / 4, SLOT_BYTES) }).collect()
}
