//! The arithmetic in a call, weighed by how well each side runs its algorithms. It is counted in
//! multiply-adds at the side's gemm rate, so that the stages of a driver add up.

use serde::{Deserialize, Serialize};
use std::ops::Add;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Algorithm {
    #[default]
    Product,
    /// A matrix times its own transpose.
    SymmetricProduct,
    TriangularSolve,
    Lu,
    Condition,
    Cholesky,
    Qr,
    PivotedQr,
    ApplyQ,
    SymmetricValues,
    SymmetricVectors,
    SingularValues,
    SingularVectors,
    GeneralValues,
    GeneralVectors,
}

/// How an algorithm runs. The GPU's figures are fitted to traced calls on an H100 with 16 Xeon cores.
/// So that doubt favours the CPU, its figures give about half of the times measured on that host's 16 cores,
/// and about those of one fast EPYC core.
struct Pace {
    /// One CPU thread's time for a term, where gemm's is 1.
    cpu: f64,
    /// The share of that which more threads do not shorten.
    serial: f64,
    /// Serial terms for each pair of columns: the unblocked steps, which matter in a small matrix.
    square: f64,
    /// The GPU's time for a term, where its gemm's is 1.
    gpu: f64,
    /// The GPU's time in microseconds for each column, whose steps depend on each other, and for the call.
    column: f64,
    call: f64,
}

/// The CPU's time for a term of an unblocked step. A small matrix has no more of those than it has terms.
const UNBLOCKED_PACE: f64 = 4.0;
/// The CPU divides a product's result among its threads, in parts of at least this many elements.
const ELEMENTS_A_THREAD: f64 = 384.0;
/// And a triangular solve's right-hand sides, in groups of at least this many.
const SIDES_A_THREAD: f64 = 8.0;
/// What a row beyond the square adds to the CPU's unblocked steps, where one of the square adds 1.
const TALL_ROW_SHARE: f64 = 0.25;
/// Each time this many rows beyond the square, a column takes the GPU as long again.
const TALL_ROWS: f64 = 8192.0;

/// A side this many times the other makes a matrix thin.
pub(super) const THIN: f64 = 8.0;

impl Algorithm {
    /// The one whose timings stand in where this one has none.
    pub(super) fn relative(self) -> Self {
        match self {
            Self::SymmetricProduct => Self::Product,
            Self::PivotedQr | Self::ApplyQ => Self::Qr,
            _ => self,
        }
    }

    /// A spectral algorithm's terms are n³; the others' are their true count.
    const fn pace(self) -> Pace {
        let (cpu, serial, square, gpu, column, call) = match self {
            Self::Product | Self::SymmetricProduct => (1.0, 0.0, 0.0, 1.0, 0.0, 0.0),
            Self::TriangularSolve => (1.05, 0.03, 0.0, 1.0, 0.6, 100.0),
            Self::Lu => (1.05, 0.08, 70.0, 1.5, 3.0, 100.0),
            Self::Condition => (10.0, 1.0, 0.0, 0.0, 1.2, 500.0),
            Self::Cholesky => (1.0, 0.1, 15.0, 1.5, 0.8, 50.0),
            Self::Qr => (1.5, 0.18, 250.0, 2.5, 4.0, 200.0),
            Self::PivotedQr => (3.0, 0.12, 1000.0, 0.0, 30.0, 0.0),
            Self::ApplyQ => (1.3, 0.16, 250.0, 1.5, 1.2, 100.0),
            Self::SymmetricValues => (2.5, 0.2, 800.0, 10.0, 9.0, 200.0),
            Self::SymmetricVectors => (1.9, 0.27, 300.0, 4.0, 1.5, 500.0),
            Self::SingularValues => (6.0, 0.21, 1000.0, 30.0, 25.0, 500.0),
            Self::SingularVectors => (4.8, 0.38, 1000.0, 3.0, 2.0, 1000.0),
            Self::GeneralValues => (25.0, 0.3, 6000.0, 400.0, 160.0, 2000.0),
            Self::GeneralVectors => (15.0, 0.3, 1000.0, 80.0, 15.0, 1000.0),
        };
        Pace { cpu, serial, square, gpu, column, call }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub serial: f64,
    pub parallel: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    /// The CPU routine's.
    pub(super) cpu: Load,
    /// The GPU's, as it overlaps the copies and as it has to wait for them.
    pub(super) pipelined: f64,
    pub(super) resident: f64,
    /// Seconds.
    pub(super) latency: f64,
    /// What is left to the CPU when the call is offloaded.
    pub(super) host: Load,
    /// The most threads that the CPU routine can keep busy, if its shape limits them.
    pub(super) breadth: Option<f64>,
    /// The short side of a tall matrix, or that of a result whose sums are far longer.
    pub(super) width: Option<f64>,
    pub(super) is_for_one_vector: bool,
    /// The stage that takes the CPU longest, and its load.
    main: (Algorithm, f64),
    /// A stage finds eigenvectors or singular vectors.
    has_vectors: bool,
}

impl Effort {
    /// For a result of so many `elements`, each a sum of `length` terms.
    pub fn product(elements: f64, length: f64) -> Self {
        let (terms, breadth) = (elements * length, Some((elements / ELEMENTS_A_THREAD).max(1.0)));
        let width = Some(elements.sqrt()).filter(|side| length > THIN * side);
        Self { cpu: Load { serial: 0.0, parallel: terms }, pipelined: terms, breadth, width, ..Self::default() }
    }

    /// For a product, if its result is a triangle.
    pub fn symmetric(self, is: bool) -> Self {
        if is { Self { main: (Algorithm::SymmetricProduct, self.main.1), ..self } } else { self }
    }

    /// For a product. One whose result is far from square reads more for its arithmetic than a thin one of its width.
    pub fn of_sides(self, rows: usize, cols: usize) -> Self {
        Self { width: self.width.filter(|_| rows.max(cols) <= 4 * rows.min(cols)), ..self }
    }

    /// For `solves` triangular solves of this `order`. The CPU divides the right-hand sides among its threads.
    pub fn solve(order: f64, sides: f64, solves: f64) -> Self {
        let whole = Self::of(Algorithm::TriangularSolve, solves * order * order * sides / 2.0, solves * order);
        Self { breadth: Some((sides / SIDES_A_THREAD).max(1.0)), ..whole }.for_vectors(sides)
    }

    /// For a stage that works on so many vectors.
    pub fn for_vectors(self, count: f64) -> Self {
        Self { is_for_one_vector: count == 1.0, ..self }
    }

    pub fn of(algorithm: Algorithm, terms: f64, columns: f64) -> Self {
        Self::of_tall(algorithm, terms, columns, columns)
    }

    pub fn of_tall(algorithm: Algorithm, terms: f64, rows: f64, columns: f64) -> Self {
        let (pace, beyond) = (algorithm.pace(), rows - columns);
        let unblocked = (pace.square * columns * (columns + TALL_ROW_SHARE * beyond)).min(UNBLOCKED_PACE * terms);
        let serial = terms * pace.cpu * pace.serial + unblocked;
        let cpu = Load { serial, parallel: terms * pace.cpu * (1.0 - pace.serial) };
        let latency = (pace.call + pace.column * columns * (1.0 + beyond / TALL_ROWS)) * 1e-6;
        let main = (algorithm, cpu.serial + cpu.parallel);
        let width = (rows > THIN * columns).then_some(columns);
        let has_vectors =
            matches!(algorithm, Algorithm::SymmetricVectors | Algorithm::SingularVectors | Algorithm::GeneralVectors);
        Self { cpu, resident: terms * pace.gpu, latency, width, main, has_vectors, ..Self::default() }
    }

    /// What is left of the CPU's time for a term in complex arithmetic, where a factorization's slow
    /// steps, being bound by memory, take twice as long as in real and not four times.
    pub(super) fn complex_share(&self) -> f64 {
        if matches!(self.algorithm().relative(), Algorithm::Product | Algorithm::TriangularSolve) { 1.0 } else { 0.55 }
    }

    pub fn algorithm(&self) -> Algorithm {
        self.main.0
    }

    pub fn has_vectors(&self) -> bool {
        self.has_vectors
    }

    /// For a stage that the CPU routine does not have.
    pub fn gpu_only(self) -> Self {
        Self { cpu: Load::default(), main: Default::default(), ..self }
    }

    /// For a stage that the offloaded call does not have.
    pub fn cpu_only(self) -> Self {
        Self { cpu: self.cpu, main: self.main, ..Self::default() }
    }

    /// For a stage of the offloaded call that runs on the CPU.
    pub fn on_host(self) -> Self {
        Self { host: self.cpu, latency: self.latency, ..Self::default() }
    }

    /// With this many more seconds on the GPU.
    pub fn delayed(self, seconds: f64) -> Self {
        Self { latency: self.latency + seconds, ..self }
    }

    pub fn when(self, needed: bool) -> Self {
        if needed { self } else { Self::default() }
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { serial: self.serial + other.serial, parallel: self.parallel + other.parallel }
    }
}

impl Add for Effort {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            cpu: self.cpu + other.cpu,
            pipelined: self.pipelined + other.pipelined,
            resident: self.resident + other.resident,
            latency: self.latency + other.latency,
            host: self.host + other.host,
            breadth: None,
            width: self.width.or(other.width),
            is_for_one_vector: self.is_for_one_vector || other.is_for_one_vector,
            main: if other.main.1 > self.main.1 { other.main } else { self.main },
            has_vectors: self.has_vectors || other.has_vectors,
        }
    }
}
