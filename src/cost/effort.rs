//! The arithmetic in a call, as a list of stages that each run one algorithm.

use super::Algorithm;
use std::ops::Add;

/// More than any routine has.
const MOST_STAGES: usize = 8;
/// The CPU divides a product's result among its threads, in parts of at least this many elements.
const ELEMENTS_PER_THREAD: f64 = 384.0;
/// OpenBLAS runs syrk on one thread unless each would get this many of the result's rows, or there
/// are this many in all. Its releases and kernels differ in both, and these are on the low side.
const SYRK_ROWS: (f64, f64) = (8.0, 128.0);
/// The CPU divides a solve's right-hand sides among its threads, in groups of at least this many.
const SIDES_PER_THREAD: f64 = 8.0;
/// LAPACK's block size for Householder reflectors.
const REFLECTORS_PER_BLOCK: f64 = 32.0;
/// From the terms of a product of this order, the CPU's blocks have their full size. It follows
/// OpenBLAS's times at order 4096.
const FULL_BLOCKS_ORDER: f64 = 1000.0;
/// LAPACK's QR has no blocks for this many columns.
const UNBLOCKED_COLUMNS: f64 = 128.0;

/// A processor's last cache.
const CACHE_BYTES: f64 = 32e6;

/// A product by halves is emulated at about the rate of one with this side.
const HALVED_SIDE: f64 = 1000.0;

/// Multiply-adds a second in calls of Level 1 and 2 on a large matrix, on the high side.
const UNBLOCKED_TERMS: f64 = 4e9;
/// A QR iteration's rotations take as long as this many of those for each of n³, on the low side.
const ROTATION_TERMS: f64 = 3.5;

/// Where a stage runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Placement {
    /// On the side that runs the call.
    #[default]
    Either,
    CpuOnly,
    GpuOnly,
    /// On the CPU, as part of the offloaded call alone.
    Host,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    pub algorithm: Algorithm,
    pub placement: Placement,
    /// Multiply-adds. The algorithms for eigenvalues and singular values count n³ of them.
    pub terms: f64,
    /// The steps that must follow one another, such as the columns of a factorization.
    pub columns: f64,
    /// The shortest of the three dimensions of its largest products.
    pub thinnest: f64,
    /// The share of the terms that is left if the GPU goes by blocks, and so skips a triangle's
    /// zeros.
    pub blocked_share: f64,
    /// The elements that the CPU reads from memory, where it may pass over an operand again.
    pub elements_read: f64,
    /// The most threads that the CPU can keep busy.
    most_threads: f64,
    /// The order of a symmetric result.
    order: Option<f64>,
    /// How many more times the CPU runs it.
    pub repeats: f64,
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::default(),
            placement: Placement::default(),
            terms: 0.0,
            columns: 0.0,
            thinnest: 0.0,
            blocked_share: 1.0,
            elements_read: 0.0,
            most_threads: 0.0,
            order: None,
            repeats: 0.0,
        }
    }
}

impl Stage {
    /// What the CPU's overhead is in proportion to. Where the terms grow as n³, it grows as n²
    /// at first, and as n once the blocks are large.
    pub fn overhead(&self) -> f64 {
        let order = self.terms.cbrt();
        let of_square = order * order.min(FULL_BLOCKS_ORDER);
        if self.algorithm != Algorithm::Qr {
            return of_square;
        }
        // A QR's panels are unblocked, so in a tall matrix it grows with the rows. It follows the
        // elements, or the terms if the whole matrix is one panel.
        of_square.max(self.terms / self.columns.max(UNBLOCKED_COLUMNS) / 2.0)
    }

    /// How many of the `available` threads it keeps busy.
    pub fn threads(&self, available: usize) -> f64 {
        let threads = available as f64;
        let is_serial = self
            .order
            .is_some_and(|order| order < SYRK_ROWS.1.min(SYRK_ROWS.0 * threads));
        if is_serial {
            1.0
        } else {
            self.most_threads.min(threads)
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    stages: [Stage; MOST_STAGES],
    count: usize,
    /// The seconds that the offloaded call spends outside its stages.
    pub(super) delay: f64,
    /// Likewise for the CPU, on one thread.
    pub(super) cpu_delay: f64,
}

impl Effort {
    pub fn of(algorithm: Algorithm, terms: f64, columns: f64) -> Self {
        let most_threads = algorithm.most_threads();
        Self::default().with(Stage {
            algorithm,
            terms,
            columns,
            thinnest: columns,
            most_threads,
            ..Stage::default()
        })
    }

    /// A product whose result has this many `elements`, each a sum of `length` terms.
    pub fn product(elements: f64, length: f64) -> Self {
        Self::default().with(Stage {
            terms: elements * length,
            thinnest: elements.sqrt().min(length),
            most_threads: (elements / ELEMENTS_PER_THREAD).max(1.0),
            ..Stage::default()
        })
    }

    /// Says that one of the dimensions is no longer than this.
    pub fn with_side(self, length: f64) -> Self {
        self.map(|stage| Stage {
            thinnest: stage.thinnest.min(length),
            ..stage
        })
    }

    /// Says that the CPU takes half of the terms in products of a vector with a matrix of so many
    /// `bytes`. What its cache cannot hold of that, it reads anew each time.
    pub fn rereading(self, bytes: f64) -> Self {
        let uncached = (1.0 - CACHE_BYTES / bytes).max(0.0);
        self.map(|stage| Stage {
            elements_read: stage.terms / 2.0 * uncached,
            ..stage
        })
    }

    /// Says that the CPU keeps no more threads busy than this.
    pub fn on_threads(self, most: f64) -> Self {
        self.map(|stage| Stage {
            most_threads: stage.most_threads.min(most),
            ..stage
        })
    }

    /// Says that a factor is a stored triangle, which emulation takes in blocks of every size.
    pub fn by_halves(self) -> Self {
        self.with_side(HALVED_SIDE)
    }

    /// Says that both the matrix and the result are triangles, of which a kernel takes only one as
    /// such.
    pub fn of_triangles(self) -> Self {
        self.map(|stage| Stage {
            blocked_share: 1.0 / 3.0,
            ..stage
        })
    }

    /// Work that only the CPU routine has, and that it does a vector at a time.
    pub fn unblocked(terms: f64) -> Self {
        Self::default().slowed(terms / UNBLOCKED_TERMS)
    }

    /// What the CPU's QR iteration adds to divide and conquer, for so many square `matrices` of
    /// vectors. It applies each rotation to them on its own, and on one thread.
    pub fn rotations(order: f64, matrices: f64) -> Self {
        Self::unblocked(matrices * ROTATION_TERMS * order.powi(3))
    }

    /// Says that the result of this product is a triangle.
    pub fn symmetric(self, order: f64) -> Self {
        self.map(|stage| Stage {
            algorithm: Algorithm::SymmetricProduct,
            order: Some(order),
            ..stage
        })
    }

    /// A number of triangular `solves` of this `order`, each for the same number of right-hand
    /// `sides`.
    pub fn solve(order: f64, sides: f64, solves: f64) -> Self {
        Self::default().with(Stage {
            algorithm: Algorithm::TriangularSolve,
            terms: solves * order * order * sides / 2.0,
            columns: solves * order,
            thinnest: order.min(sides),
            elements_read: solves * order * order / 2.0,
            most_threads: (sides / SIDES_PER_THREAD).max(1.0),
            ..Stage::default()
        })
    }

    /// For the CPU's stages in `count` such calls.
    pub fn repeated(self, count: usize) -> Self {
        let all = self.map(|stage| Stage {
            repeats: count as f64 - 1.0,
            ..stage
        });
        Self {
            cpu_delay: self.cpu_delay * count as f64,
            ..all
        }
    }

    /// Says how many vectors these reflectors are applied to. Gathering the reflectors into blocks
    /// is extra work, which is most of the time if the vectors are few.
    pub fn for_vectors(self, count: f64) -> Self {
        self.map(|stage| Stage {
            terms: stage.terms * (1.0 + REFLECTORS_PER_BLOCK / count.max(1.0)),
            ..stage
        })
    }

    /// Marks stages that the CPU routine does not have.
    pub fn gpu_only(self) -> Self {
        Self {
            cpu_delay: 0.0,
            ..self.placed(Placement::GpuOnly)
        }
    }

    /// Marks stages that the offloaded call does not have.
    pub fn cpu_only(self) -> Self {
        Self {
            delay: 0.0,
            ..self.placed(Placement::CpuOnly)
        }
    }

    /// Marks stages that the offloaded call runs on the CPU.
    pub fn on_host(self) -> Self {
        self.placed(Placement::Host)
    }

    /// Adds seconds to the offloaded call.
    pub fn delayed(self, seconds: f64) -> Self {
        Self {
            delay: self.delay + seconds,
            ..self
        }
    }

    /// Adds seconds to the CPU's.
    pub fn slowed(self, seconds: f64) -> Self {
        Self {
            cpu_delay: self.cpu_delay + seconds,
            ..self
        }
    }

    /// Those of its stages on the CPU, if they were done a vector at a time.
    pub(super) fn unblocked_seconds(&self) -> f64 {
        let stages = self.stages(&[Placement::Either, Placement::CpuOnly]);
        stages.map(|stage| stage.terms).sum::<f64>() / UNBLOCKED_TERMS
    }

    pub fn when(self, needed: bool) -> Self {
        if needed { self } else { Self::default() }
    }

    /// The algorithm that the call counts under: of those in its stages, the last in
    /// [`Algorithm::ALL`].
    pub fn algorithm(&self) -> Algorithm {
        self.stages[..self.count]
            .iter()
            .map(|stage| stage.algorithm)
            .max()
            .unwrap_or_default()
    }

    pub(super) fn stages(&self, placements: &[Placement]) -> impl Iterator<Item = &Stage> {
        self.stages[..self.count]
            .iter()
            .filter(|stage| placements.contains(&stage.placement))
    }

    fn with(mut self, stage: Stage) -> Self {
        self.stages[self.count] = stage;
        self.count += 1;
        self
    }

    fn map(mut self, change: impl Fn(Stage) -> Stage) -> Self {
        self.stages[..self.count]
            .iter_mut()
            .for_each(|stage| *stage = change(*stage));
        self
    }

    /// Keeps the stages that can run in this place, and confines them to it.
    fn placed(self, placement: Placement) -> Self {
        let empty = Self { count: 0, ..self };
        self.stages(&[Placement::Either, placement])
            .fold(empty, |all, &stage| all.with(Stage { placement, ..stage }))
    }
}

impl Add for Effort {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        other.stages[..other.count].iter().fold(
            self.delayed(other.delay).slowed(other.cpu_delay),
            |all, &stage| all.with(stage),
        )
    }
}
