//! Kernels that NVIDIA's release notes list as giving wrong results. They are left to the CPU.

use crate::device::Kernel;
use crate::matrix::Side;
use crate::scalar::{Precision, Scalar};

#[derive(Clone, Copy)]
pub struct Platform {
    /// CUDA's major version.
    pub major: u32,
    pub capability: (u32, u32),
}

impl Platform {
    pub fn gets_wrong(self, kernel: &Kernel, emulates: bool) -> bool {
        match *kernel {
            // An index overflows before 13.2.
            Kernel::Gemm { c, .. } | Kernel::Trsm { b: c, .. }
                if emulates
                    && c.precision() == Precision::DoubleComplex
                    && (2 * c.cols() + 1) * c.rows() > u32::MAX as usize =>
            {
                true
            }
            // Since 13.3 update 1, for a transposed matrix times a vector. Either factor may be that matrix.
            Kernel::Gemm { beta, c, .. } if self.major == 13 && self.capability.0 == 12 => {
                beta != Scalar::ZERO && c.rows().min(c.cols()) == 1 && c.rows().max(c.cols()) > 3_145_680
            }
            // Mended in a patch to 10.2, which no version number shows.
            Kernel::Gemm { c, .. } => self.major == 10 && c.precision().is_complex() && c.rows() == 1,
            Kernel::Trmm { side: Side::Right, c, .. } => {
                let is_ada_or_blackwell = matches!(self.capability, (8, 9) | (12, _));
                self.major < 13 && is_ada_or_blackwell && c.precision() == Precision::DoubleComplex && c.rows() == 1
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::{Gpu, Op, Shape};

    #[test]
    fn only_the_listed_kernels_are_refused() {
        let kernels = |rows| {
            let c = Shape::new(Precision::DoubleComplex, rows, 50_000, rows).at(Gpu(0));
            let (alpha, op, a, b) = (Scalar::ONE, Op::Plain, c, c);
            let gemm = Kernel::Gemm { alpha, op_a: op, a, op_b: op, b, beta: alpha, c };
            [gemm, Kernel::Trmm { side: Side::Right, alpha, op, unit: false, a, b, c }]
        };
        let wrong = |major, capability, rows, emulates| {
            kernels(rows).map(|kernel| Platform { major, capability }.gets_wrong(&kernel, emulates))
        };
        assert_eq!(wrong(10, (5, 3), 1, false), [true, false]);
        assert_eq!(wrong(12, (8, 9), 1, false), [false, true]);
        assert_eq!(wrong(12, (8, 9), 2, false), [false, false]);
        assert_eq!(wrong(13, (8, 9), 1, true), [false, false]);
        assert_eq!(wrong(13, (9, 0), 50_000, true), [true, false]);
    }

    #[test]
    fn a_very_long_vector_is_not_updated_on_geforce_blackwell() {
        let wrong = |capability, precision, (rows, cols), beta, emulates| {
            let (c, op) = (Shape::new(precision, rows, cols, rows).at(Gpu(0)), Op::Transpose);
            let gemm = Kernel::Gemm { alpha: Scalar::ONE, op_a: op, a: c, op_b: op, b: c, beta, c };
            Platform { major: 13, capability }.gets_wrong(&gemm, emulates)
        };
        for (precision, emulates) in [(Precision::Double, false), (Precision::DoubleComplex, true)] {
            let wrong = |capability, shape, beta| wrong(capability, precision, shape, beta, emulates);
            assert!(wrong((12, 0), (4_000_000, 1), Scalar::ONE) && wrong((12, 1), (1, 4_000_000), Scalar::ONE));
            assert!(!wrong((12, 0), (4_000_000, 1), Scalar::ZERO) && !wrong((12, 0), (4_000_000, 2), Scalar::ONE));
            assert!(!wrong((12, 0), (3_000_000, 1), Scalar::ONE) && !wrong((9, 0), (4_000_000, 1), Scalar::ONE));
        }
    }
}
