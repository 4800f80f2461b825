//! Every offloaded routine, declared once. Its name, settings, exported symbols, fault sweep,
//! benchmark, calibration and row in the manual all follow from its entry here.

/// Passes the registry to the macro `$consumer`, after any other arguments.
///
/// An entry is one routine in all its precisions. It starts with these:
/// - the group under which the manual lists it;
/// - the `typical` call's dimensions as multiples of its order, where 0 stands for a single column;
/// - the `benchmark` problem that times and checks it, from `cli/src/bench/problems`;
/// - the `note` that the manual gives for it.
///
/// One row follows for each signature. It names the crate against whose declaration the signature
/// is checked, the driver, each element type with its symbol, and the parameters. `T` is the
/// element type, the kinds of parameter are those of `ffi/entry/src/parameters.rs`, and each
/// parameter's name is a field of `routines::Arguments`.
#[macro_export]
macro_rules! registry {
    ([$($consumer:tt)*] $(, $argument:tt)*) => { $($consumer)*! { $($argument,)* {
        "Level 3", typical [1], benchmark Product(General), note "" {
            blas_sys level3::Gemm [S sgemm_ D dgemm_ C cgemm_ Z zgemm_] (
                transa: Letter, transb: Letter, m: Int, n: Int, k: Int, alpha: Number<T>, a: In<T>,
                lda: Int, b: In<T>, ldb: Int, beta: Number<T>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Gemm [S cblas_sgemm D cblas_dgemm C cblas_cgemm Z cblas_zgemm] (
                layout: Layout, transa: Transpose, transb: Transpose, m: CInt, n: CInt, k: CInt,
                alpha: CNumber<T>, a: In<T>, lda: CInt, b: In<T>, ldb: CInt, beta: CNumber<T>,
                c: Out<T>, ldc: CInt
            );
        }
        "Level 3", typical [1], benchmark Product(Symmetric), note "" {
            blas_sys level3::Symm [S ssymm_ D dsymm_ C csymm_ Z zsymm_] (
                side: Letter, uplo: Letter, m: Int, n: Int, alpha: Number<T>, a: In<T>, lda: Int,
                b: In<T>, ldb: Int, beta: Number<T>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Symm [S cblas_ssymm D cblas_dsymm C cblas_csymm Z cblas_zsymm] (
                layout: Layout, side: Side, uplo: Uplo, m: CInt, n: CInt, alpha: CNumber<T>,
                a: In<T>, lda: CInt, b: In<T>, ldb: CInt, beta: CNumber<T>, c: Out<T>, ldc: CInt
            );
            blas_sys level3::Hemm [C chemm_ Z zhemm_] (
                side: Letter, uplo: Letter, m: Int, n: Int, alpha: Number<T>, a: In<T>, lda: Int,
                b: In<T>, ldb: Int, beta: Number<T>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Hemm [C cblas_chemm Z cblas_zhemm] (
                layout: Layout, side: Side, uplo: Uplo, m: CInt, n: CInt, alpha: CNumber<T>,
                a: In<T>, lda: CInt, b: In<T>, ldb: CInt, beta: CNumber<T>, c: Out<T>, ldc: CInt
            );
        }
        "Level 3", typical [1], benchmark Product(RankK), note "" {
            blas_sys level3::Syrk [S ssyrk_ D dsyrk_ C csyrk_ Z zsyrk_] (
                uplo: Letter, transa: Letter, n: Int, k: Int, alpha: Number<T>, a: In<T>, lda: Int,
                beta: Number<T>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Syrk [S cblas_ssyrk D cblas_dsyrk C cblas_csyrk Z cblas_zsyrk] (
                layout: Layout, uplo: Uplo, transa: Transpose, n: CInt, k: CInt, alpha: CNumber<T>,
                a: In<T>, lda: CInt, beta: CNumber<T>, c: Out<T>, ldc: CInt
            );
            blas_sys level3::Herk [C cherk_ Z zherk_] (
                uplo: Letter, transa: Letter, n: Int, k: Int, alpha: Number<Real<T>>, a: In<T>,
                lda: Int, beta: Number<Real<T>>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Herk [C cblas_cherk Z cblas_zherk] (
                layout: Layout, uplo: Uplo, transa: Transpose, n: CInt, k: CInt,
                alpha: CNumber<Real<T>>, a: In<T>, lda: CInt, beta: CNumber<Real<T>>, c: Out<T>,
                ldc: CInt
            );
        }
        "Level 3", typical [1], benchmark Product(Rank2K), note "" {
            blas_sys level3::Syr2k [S ssyr2k_ D dsyr2k_ C csyr2k_ Z zsyr2k_] (
                uplo: Letter, transa: Letter, n: Int, k: Int, alpha: Number<T>, a: In<T>, lda: Int,
                b: In<T>, ldb: Int, beta: Number<T>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Syr2k [S cblas_ssyr2k D cblas_dsyr2k C cblas_csyr2k Z cblas_zsyr2k] (
                layout: Layout, uplo: Uplo, transa: Transpose, n: CInt, k: CInt, alpha: CNumber<T>,
                a: In<T>, lda: CInt, b: In<T>, ldb: CInt, beta: CNumber<T>, c: Out<T>, ldc: CInt
            );
            blas_sys level3::Her2k [C cher2k_ Z zher2k_] (
                uplo: Letter, transa: Letter, n: Int, k: Int, alpha: Number<T>, a: In<T>, lda: Int,
                b: In<T>, ldb: Int, beta: Number<Real<T>>, c: Out<T>, ldc: Int
            );
            cblas_sys level3::Her2k [C cblas_cher2k Z cblas_zher2k] (
                layout: Layout, uplo: Uplo, transa: Transpose, n: CInt, k: CInt, alpha: CNumber<T>,
                a: In<T>, lda: CInt, b: In<T>, ldb: CInt, beta: CNumber<Real<T>>, c: Out<T>,
                ldc: CInt
            );
        }
        "Level 3", typical [1], benchmark Product(Multiply), note "" {
            blas_sys level3::Trmm [S strmm_ D dtrmm_ C ctrmm_ Z ztrmm_] (
                side: Letter, uplo: Letter, transa: Letter, diag: Letter, m: Int, n: Int,
                alpha: Number<T>, a: In<T>, lda: Int, b: Out<T>, ldb: Int
            );
            cblas_sys level3::Trmm [S cblas_strmm D cblas_dtrmm C cblas_ctrmm Z cblas_ztrmm] (
                layout: Layout, side: Side, uplo: Uplo, transa: Transpose, diag: Diag, m: CInt,
                n: CInt, alpha: CNumber<T>, a: In<T>, lda: CInt, b: Out<T>, ldb: CInt
            );
        }
        "Level 3", typical [1], benchmark Product(Solve), note "" {
            blas_sys level3::Trsm [S strsm_ D dtrsm_ C ctrsm_ Z ztrsm_] (
                side: Letter, uplo: Letter, transa: Letter, diag: Letter, m: Int, n: Int,
                alpha: Number<T>, a: In<T>, lda: Int, b: Out<T>, ldb: Int
            );
            cblas_sys level3::Trsm [S cblas_strsm D cblas_dtrsm C cblas_ctrsm Z cblas_ztrsm] (
                layout: Layout, side: Side, uplo: Uplo, transa: Transpose, diag: Diag, m: CInt,
                n: CInt, alpha: CNumber<T>, a: In<T>, lda: CInt, b: Out<T>, ldb: CInt
            );
        }
        "Level 2", typical [1], benchmark Product(General), note "Only on a resident matrix" {
            blas_sys level2::Gemv [S sgemv_ D dgemv_ C cgemv_ Z zgemv_] (
                transa: Letter, m: Int, n: Int, alpha: Number<T>, a: In<T>, lda: Int, b: In<T>,
                incb: Int, beta: Number<T>, c: Out<T>, incc: Int
            );
            cblas_sys level2::Gemv [S cblas_sgemv D cblas_dgemv C cblas_cgemv Z cblas_zgemv] (
                layout: Layout, transa: Transpose, m: CInt, n: CInt, alpha: CNumber<T>, a: In<T>,
                lda: CInt, b: In<T>, incb: CInt, beta: CNumber<T>, c: Out<T>, incc: CInt
            );
        }
        "Level 2", typical [1], benchmark Product(Symmetric), note "Only on a resident matrix" {
            blas_sys level2::Hemv [S ssymv_ D dsymv_ C chemv_ Z zhemv_] (
                uplo: Letter, n: Int, alpha: Number<T>, a: In<T>, lda: Int, b: In<T>, incb: Int,
                beta: Number<T>, c: Out<T>, incc: Int
            );
            cblas_sys level2::Hemv [S cblas_ssymv D cblas_dsymv C cblas_chemv Z cblas_zhemv] (
                layout: Layout, uplo: Uplo, n: CInt, alpha: CNumber<T>, a: In<T>, lda: CInt,
                b: In<T>, incb: CInt, beta: CNumber<T>, c: Out<T>, incc: CInt
            );
        }
        "Level 2", typical [1], benchmark Product(Multiply), note "Only on a resident matrix" {
            blas_sys level2::Trmv [S strmv_ D dtrmv_ C ctrmv_ Z ztrmv_] (
                uplo: Letter, transa: Letter, diag: Letter, n: Int, a: In<T>, lda: Int, b: Out<T>,
                incb: Int
            );
            cblas_sys level2::Trmv [S cblas_strmv D cblas_dtrmv C cblas_ctrmv Z cblas_ztrmv] (
                layout: Layout, uplo: Uplo, transa: Transpose, diag: Diag, n: CInt, a: In<T>,
                lda: CInt, b: Out<T>, incb: CInt
            );
        }
        "Level 2", typical [1], benchmark Product(Solve), note "Only on a resident matrix" {
            blas_sys level2::Trsv [S strsv_ D dtrsv_ C ctrsv_ Z ztrsv_] (
                uplo: Letter, transa: Letter, diag: Letter, n: Int, a: In<T>, lda: Int, b: Out<T>,
                incb: Int
            );
            cblas_sys level2::Trsv [S cblas_strsv D cblas_dtrsv C cblas_ctrsv Z cblas_ztrsv] (
                layout: Layout, uplo: Uplo, transa: Transpose, diag: Diag, n: CInt, a: In<T>,
                lda: CInt, b: Out<T>, incb: CInt
            );
        }
        "LU", typical [1], benchmark Factorization(Lu), note "" {
            lapack_sys lapack::Getrf [S sgetrf_ D dgetrf_ C cgetrf_ Z zgetrf_] (
                m: Int, n: Int, a: Out<T>, lda: Int, ipiv: IntsOut, info: IntsOut
            );
        }
        "LU", typical [1], benchmark System(LuFactors, Solution), note "" {
            lapack_sys lapack::Getrs [S sgetrs_ D dgetrs_ C cgetrs_ Z zgetrs_] (
                trans: Letter, n: Int, nrhs: Int, a: In<T>, lda: Int, ipiv: IntsIn, b: Out<T>,
                ldb: Int, info: IntsOut
            );
        }
        "LU", typical [1, 0], benchmark System(General, Solution), note "" {
            lapack_sys lapack::Gesv [S sgesv_ D dgesv_ C cgesv_ Z zgesv_] (
                n: Int, nrhs: Int, a: Out<T>, lda: Int, ipiv: IntsOut, b: Out<T>, ldb: Int,
                info: IntsOut
            );
        }
        "LU", typical [1], benchmark System(LuFactors, Inverse), note "" {
            lapack_sys lapack::Getri [S sgetri_ D dgetri_ C cgetri_ Z zgetri_] (
                n: Int, a: Out<T>, lda: Int, ipiv: IntsIn, work: Out<T>, lwork: WorkSize,
                info: IntsOut
            );
        }
        "LU", typical [1], benchmark System(LuFactors, Condition),
        note "The CPU library's estimator runs with its solves on the GPU." {
            lapack_sys lapack::Condition [S sgecon_ D dgecon_] (
                norm: Letter, n: Int, a: In<T>, lda: Int, anorm: In<Real<T>>, rcond: Out<Real<T>>,
                work: Out<T>, iwork: IntsOut, info: IntsOut
            );
            lapack_sys lapack::Condition [C cgecon_ Z zgecon_] (
                norm: Letter, n: Int, a: In<T>, lda: Int, anorm: In<Real<T>>, rcond: Out<Real<T>>,
                work: Out<T>, rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "Cholesky", typical [1], benchmark Factorization(Cholesky), note "" {
            lapack_sys lapack::Potrf [S spotrf_ D dpotrf_ C cpotrf_ Z zpotrf_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, info: IntsOut
            );
        }
        "Cholesky", typical [1], benchmark System(CholeskyFactor, Solution), note "" {
            lapack_sys lapack::Potrs [S spotrs_ D dpotrs_ C cpotrs_ Z zpotrs_] (
                uplo: Letter, n: Int, nrhs: Int, a: In<T>, lda: Int, b: Out<T>, ldb: Int,
                info: IntsOut
            );
        }
        "Cholesky", typical [1, 0], benchmark System(Definite, Solution), note "" {
            lapack_sys lapack::Posv [S sposv_ D dposv_ C cposv_ Z zposv_] (
                uplo: Letter, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int,
                info: IntsOut
            );
        }
        "Cholesky", typical [1], benchmark System(CholeskyFactor, Inverse), note "" {
            lapack_sys lapack::Potri [S spotri_ D dpotri_ C cpotri_ Z zpotri_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, info: IntsOut
            );
        }
        "Cholesky", typical [1], benchmark System(CholeskyFactor, Gram),
        note "The diagonal must be real." {
            lapack_sys lapack::Lauum [S slauum_ D dlauum_ C clauum_ Z zlauum_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, info: IntsOut
            );
        }
        "Cholesky", typical [1], benchmark System(CholeskyFactor, Condition),
        note "The CPU library's estimator runs with its solves on the GPU." {
            lapack_sys lapack::Condition [S spocon_ D dpocon_] (
                uplo: Letter, n: Int, a: In<T>, lda: Int, anorm: In<Real<T>>, rcond: Out<Real<T>>,
                work: Out<T>, iwork: IntsOut, info: IntsOut
            );
            lapack_sys lapack::Condition [C cpocon_ Z zpocon_] (
                uplo: Letter, n: Int, a: In<T>, lda: Int, anorm: In<Real<T>>, rcond: Out<Real<T>>,
                work: Out<T>, rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "Cholesky", typical [1], benchmark Factorization(PivotedCholesky), note "" {
            lapack_sys lapack::Pstrf [S spstrf_ D dpstrf_ C cpstrf_ Z zpstrf_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, jpvt: IntsOut, rank: IntsOut,
                rcond: In<Real<T>>, work: Out<Real<T>>, info: IntsOut
            );
        }
        "Indefinite", typical [1], benchmark Factorization(Indefinite),
        note "cuSOLVER has no hetrf." {
            lapack_sys lapack::Sytrf [S ssytrf_ D dsytrf_ C csytrf_ Z zsytrf_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, ipiv: IntsOut, work: Out<T>,
                lwork: WorkSize, info: IntsOut
            );
        }
        "Indefinite", typical [1], benchmark System(IndefiniteFactors, Solution),
        note "A large call that stays on the CPU gets a blocked algorithm." {
            lapack_sys lapack::Sytrs [S ssytrs_ D dsytrs_ C csytrs_ Z zsytrs_] (
                uplo: Letter, n: Int, nrhs: Int, a: In<T>, lda: Int, ipiv: IntsIn, b: Out<T>,
                ldb: Int, info: IntsOut
            );
            lapack_sys lapack::Sytrs [C chetrs_ Z zhetrs_] (
                uplo: Letter, n: Int, nrhs: Int, a: In<T>, lda: Int, ipiv: IntsIn, b: Out<T>,
                ldb: Int, info: IntsOut
            );
        }
        "Indefinite", typical [1, 0], benchmark System(Indefinite, Solution), note "" {
            lapack_sys lapack::Sysv [S ssysv_ D dsysv_ C csysv_ Z zsysv_] (
                uplo: Letter, n: Int, nrhs: Int, a: Out<T>, lda: Int, ipiv: IntsOut, b: Out<T>,
                ldb: Int, work: Out<T>, lwork: WorkSize, info: IntsOut
            );
        }
        "Indefinite", typical [1], benchmark System(IndefiniteFactors, Inverse),
        note "A large call that stays on the CPU gets a blocked algorithm." {
            lapack_sys lapack::Sytri [S ssytri_ D dsytri_ C csytri_ Z zsytri_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, ipiv: IntsIn, work: Out<T>, info: IntsOut
            );
            lapack_sys lapack::Sytri [C chetri_ Z zhetri_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, ipiv: IntsIn, work: Out<T>, info: IntsOut
            );
        }
        "Triangular", typical [1], benchmark System(Triangle, Solution), note "" {
            lapack_sys lapack::Trtrs [S strtrs_ D dtrtrs_ C ctrtrs_ Z ztrtrs_] (
                uplo: Letter, trans: Letter, diag: Letter, n: Int, nrhs: Int, a: In<T>, lda: Int,
                b: Out<T>, ldb: Int, info: IntsOut
            );
        }
        "Triangular", typical [1], benchmark System(Triangle, Inverse), note "" {
            lapack_sys lapack::Trtri [S strtri_ D dtrtri_ C ctrtri_ Z ztrtri_] (
                uplo: Letter, diag: Letter, n: Int, a: Out<T>, lda: Int, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark Factorization(Cholesky), note "" {
            lapack_sys lapack::Pptrf [S spptrf_ D dpptrf_ C cpptrf_ Z zpptrf_] (
                uplo: Letter, n: Int, a: Out<T>, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark System(CholeskyFactor, Solution), note "" {
            lapack_sys lapack::Pptrs [S spptrs_ D dpptrs_ C cpptrs_ Z zpptrs_] (
                uplo: Letter, n: Int, nrhs: Int, a: In<T>, b: Out<T>, ldb: Int, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark System(CholeskyFactor, Inverse), note "" {
            lapack_sys lapack::Pptri [S spptri_ D dpptri_ C cpptri_ Z zpptri_] (
                uplo: Letter, n: Int, a: Out<T>, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark Factorization(Indefinite), note "" {
            lapack_sys lapack::Sptrf [S ssptrf_ D dsptrf_] (
                uplo: Letter, n: Int, a: Out<T>, ipiv: IntsOut, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark System(IndefiniteFactors, Solution), note "" {
            lapack_sys lapack::Sptrs [S ssptrs_ D dsptrs_] (
                uplo: Letter, n: Int, nrhs: Int, a: In<T>, ipiv: IntsIn, b: Out<T>, ldb: Int,
                info: IntsOut
            );
        }
        "Packed", typical [1], benchmark System(IndefiniteFactors, Inverse), note "" {
            lapack_sys lapack::Sptri [S ssptri_ D dsptri_] (
                uplo: Letter, n: Int, a: Out<T>, ipiv: IntsIn, work: Out<T>, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark System(Triangle, Solution), note "" {
            lapack_sys lapack::Tptrs [S stptrs_ D dtptrs_ C ctptrs_ Z ztptrs_] (
                uplo: Letter, trans: Letter, diag: Letter, n: Int, nrhs: Int, a: In<T>, b: Out<T>,
                ldb: Int, info: IntsOut
            );
        }
        "Packed", typical [1], benchmark System(Triangle, Inverse), note "" {
            lapack_sys lapack::Tptri [S stptri_ D dtptri_ C ctptri_ Z ztptri_] (
                uplo: Letter, diag: Letter, n: Int, a: Out<T>, info: IntsOut
            );
        }
        "QR", typical [1], benchmark Factorization(Qr), note "" {
            lapack_sys lapack::Geqrf [S sgeqrf_ D dgeqrf_ C cgeqrf_ Z zgeqrf_] (
                m: Int, n: Int, a: Out<T>, lda: Int, tau: Out<T>, work: Out<T>, lwork: WorkSize,
                info: IntsOut
            );
        }
        "QR", typical [1], benchmark Reflection(Generate), note "" {
            lapack_sys lapack::Orgqr [S sorgqr_ D dorgqr_ C cungqr_ Z zungqr_] (
                m: Int, n: Int, k: Int, a: Out<T>, lda: Int, tau: In<T>, work: Out<T>,
                lwork: WorkSize, info: IntsOut
            );
        }
        "QR", typical [1], benchmark Reflection(Apply), note "" {
            lapack_sys lapack::Ormqr [S sormqr_ D dormqr_ C cunmqr_ Z zunmqr_] (
                side: Letter, trans: Letter, m: Int, n: Int, k: Int, a: In<T>, lda: Int, tau: In<T>,
                c: Out<T>, ldc: Int, work: Out<T>, lwork: WorkSize, info: IntsOut
            );
        }
        "QR", typical [2, 1], benchmark Factorization(PivotedQr), note "" {
            lapack_sys lapack::Geqp3 [S sgeqp3_ D dgeqp3_] (
                m: Int, n: Int, a: Out<T>, lda: Int, jpvt: IntsOut, tau: Out<T>, work: Out<T>,
                lwork: WorkSize, info: IntsOut
            );
            lapack_sys lapack::Geqp3 [C cgeqp3_ Z zgeqp3_] (
                m: Int, n: Int, a: Out<T>, lda: Int, jpvt: IntsOut, tau: Out<T>, work: Out<T>,
                lwork: WorkSize, rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "Least squares", typical [2, 1, 0], benchmark System(Tall, Solution),
        note "The matrix must have full rank." {
            lapack_sys lapack::Gels [S sgels_ D dgels_ C cgels_ Z zgels_] (
                trans: Letter, m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int,
                work: Out<T>, lwork: WorkSize, info: IntsOut
            );
        }
        "Least squares", typical [2, 1, 0], benchmark System(Tall, Solution), note "" {
            lapack_sys lapack::Gelsd [S sgelsd_ D dgelsd_] (
                m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int,
                s: Out<Real<T>>, rcond: In<Real<T>>, rank: IntsOut, work: Out<T>, lwork: WorkSize,
                iwork: IntsOut, info: IntsOut
            );
            lapack_sys lapack::Gelsd [C cgelsd_ Z zgelsd_] (
                m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int,
                s: Out<Real<T>>, rcond: In<Real<T>>, rank: IntsOut, work: Out<T>, lwork: WorkSize,
                rwork: Out<Real<T>>, iwork: IntsOut, info: IntsOut
            );
        }
        "Least squares", typical [2, 1, 0], benchmark System(Tall, Solution), note "" {
            lapack_sys lapack::Gelsd [S sgelss_ D dgelss_] (
                m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int,
                s: Out<Real<T>>, rcond: In<Real<T>>, rank: IntsOut, work: Out<T>, lwork: WorkSize,
                info: IntsOut
            );
            lapack_sys lapack::Gelsd [C cgelss_ Z zgelss_] (
                m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int,
                s: Out<Real<T>>, rcond: In<Real<T>>, rank: IntsOut, work: Out<T>, lwork: WorkSize,
                rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "Least squares", typical [2, 1, 0], benchmark System(Tall, Solution),
        note "The matrix must have at least as many rows as columns." {
            lapack_sys lapack::Gelsy [S sgelsy_ D dgelsy_] (
                m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int, jpvt: IntsOut,
                rcond: In<Real<T>>, rank: IntsOut, work: Out<T>, lwork: WorkSize, info: IntsOut
            );
            lapack_sys lapack::Gelsy [C cgelsy_ Z zgelsy_] (
                m: Int, n: Int, nrhs: Int, a: Out<T>, lda: Int, b: Out<T>, ldb: Int, jpvt: IntsOut,
                rcond: In<Real<T>>, rank: IntsOut, work: Out<T>, lwork: WorkSize,
                rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Symmetric),
        note "The GPU uses divide and conquer." {
            lapack_sys lapack::Syev [S ssyev_ D dsyev_] (
                jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, w: Out<Real<T>>,
                work: Out<T>, lwork: WorkSize, info: IntsOut
            );
            lapack_sys lapack::Syev [C cheev_ Z zheev_] (
                jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, w: Out<Real<T>>,
                work: Out<T>, lwork: WorkSize, rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Symmetric), note "" {
            lapack_sys lapack::Syev [S ssyevd_ D dsyevd_] (
                jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, w: Out<Real<T>>,
                work: Out<T>, lwork: WorkSize, iwork: IntsOut, liwork: Int, info: IntsOut
            );
            lapack_sys lapack::Syev [C cheevd_ Z zheevd_] (
                jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, w: Out<Real<T>>,
                work: Out<T>, lwork: WorkSize, rwork: Out<Real<T>>, lrwork: Int, iwork: IntsOut,
                liwork: Int, info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Symmetric),
        note "The GPU uses divide and conquer, and cuts a range from the whole spectrum." {
            lapack_sys lapack::Syevr [S ssyevr_ D dsyevr_] (
                jobz: Letter, range: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int,
                lower: In<Real<T>>, upper: In<Real<T>>, il: IntsIn, iu: IntsIn, abstol: In<Real<T>>,
                found: IntsOut, w: Out<Real<T>>, z: Out<T>, ldz: Int, isuppz: IntsOut, work: Out<T>,
                lwork: WorkSize, iwork: IntsOut, liwork: Int, info: IntsOut
            );
            lapack_sys lapack::Syevr [C cheevr_ Z zheevr_] (
                jobz: Letter, range: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int,
                lower: In<Real<T>>, upper: In<Real<T>>, il: IntsIn, iu: IntsIn, abstol: In<Real<T>>,
                found: IntsOut, w: Out<Real<T>>, z: Out<T>, ldz: Int, isuppz: IntsOut, work: Out<T>,
                lwork: WorkSize, rwork: Out<Real<T>>, lrwork: Int, iwork: IntsOut, liwork: Int,
                info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Symmetric),
        note "The GPU uses divide and conquer, and cuts a range from the whole spectrum." {
            lapack_sys lapack::Syevr [S ssyevx_ D dsyevx_] (
                jobz: Letter, range: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int,
                lower: In<Real<T>>, upper: In<Real<T>>, il: IntsIn, iu: IntsIn, abstol: In<Real<T>>,
                found: IntsOut, w: Out<Real<T>>, z: Out<T>, ldz: Int, work: Out<T>, lwork: WorkSize,
                iwork: IntsOut, ifail: IntsOut, info: IntsOut
            );
            lapack_sys lapack::Syevr [C cheevx_ Z zheevx_] (
                jobz: Letter, range: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int,
                lower: In<Real<T>>, upper: In<Real<T>>, il: IntsIn, iu: IntsIn, abstol: In<Real<T>>,
                found: IntsOut, w: Out<Real<T>>, z: Out<T>, ldz: Int, work: Out<T>, lwork: WorkSize,
                rwork: Out<Real<T>>, iwork: IntsOut, ifail: IntsOut, info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Generalized),
        note "The GPU uses divide and conquer." {
            lapack_sys lapack::Sygvd [S ssygv_ D dsygv_] (
                itype: Int, jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, b: Out<T>,
                ldb: Int, w: Out<Real<T>>, work: Out<T>, lwork: WorkSize, info: IntsOut
            );
            lapack_sys lapack::Sygvd [C chegv_ Z zhegv_] (
                itype: Int, jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, b: Out<T>,
                ldb: Int, w: Out<Real<T>>, work: Out<T>, lwork: WorkSize, rwork: Out<Real<T>>,
                info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Generalized),
        note "The GPU uses divide and conquer, and cuts a range from the whole spectrum." {
            lapack_sys lapack::Sygvx [S ssygvx_ D dsygvx_] (
                itype: Int, jobz: Letter, range: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int,
                b: Out<T>, ldb: Int, lower: In<Real<T>>, upper: In<Real<T>>, il: IntsIn, iu: IntsIn,
                abstol: In<Real<T>>, found: IntsOut, w: Out<Real<T>>, z: Out<T>, ldz: Int,
                work: Out<T>, lwork: WorkSize, iwork: IntsOut, ifail: IntsOut, info: IntsOut
            );
            lapack_sys lapack::Sygvx [C chegvx_ Z zhegvx_] (
                itype: Int, jobz: Letter, range: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int,
                b: Out<T>, ldb: Int, lower: In<Real<T>>, upper: In<Real<T>>, il: IntsIn, iu: IntsIn,
                abstol: In<Real<T>>, found: IntsOut, w: Out<Real<T>>, z: Out<T>, ldz: Int,
                work: Out<T>, lwork: WorkSize, rwork: Out<Real<T>>, iwork: IntsOut, ifail: IntsOut,
                info: IntsOut
            );
        }
        "Hermitian eigenproblems", typical [1], benchmark Spectrum(Generalized), note "" {
            lapack_sys lapack::Sygvd [S ssygvd_ D dsygvd_] (
                itype: Int, jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, b: Out<T>,
                ldb: Int, w: Out<Real<T>>, work: Out<T>, lwork: WorkSize, iwork: IntsOut,
                liwork: Int, info: IntsOut
            );
            lapack_sys lapack::Sygvd [C chegvd_ Z zhegvd_] (
                itype: Int, jobz: Letter, uplo: Letter, n: Int, a: Out<T>, lda: Int, b: Out<T>,
                ldb: Int, w: Out<Real<T>>, work: Out<T>, lwork: WorkSize, rwork: Out<Real<T>>,
                lrwork: Int, iwork: IntsOut, liwork: Int, info: IntsOut
            );
        }
        "Tridiagonal form", typical [1], benchmark Factorization(Tridiagonal), note "" {
            lapack_sys lapack::Sytrd [S ssytrd_ D dsytrd_ C chetrd_ Z zhetrd_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, w: Out<Real<T>>, wi: Out<Real<T>>,
                tau: Out<T>, work: Out<T>, lwork: WorkSize, info: IntsOut
            );
        }
        "Tridiagonal form", typical [1], benchmark Reflection(Generate), note "" {
            lapack_sys lapack::Orgtr [S sorgtr_ D dorgtr_ C cungtr_ Z zungtr_] (
                uplo: Letter, n: Int, a: Out<T>, lda: Int, tau: In<T>, work: Out<T>,
                lwork: WorkSize, info: IntsOut
            );
        }
        "Tridiagonal form", typical [1], benchmark Reflection(Apply), note "" {
            lapack_sys lapack::Ormtr [S sormtr_ D dormtr_ C cunmtr_ Z zunmtr_] (
                side: Letter, uplo: Letter, trans: Letter, m: Int, n: Int, a: In<T>, lda: Int,
                tau: In<T>, c: Out<T>, ldc: Int, work: Out<T>, lwork: WorkSize, info: IntsOut
            );
        }
        "General eigenproblem", typical [1], benchmark Spectrum(General),
        note "It needs `cusolverDnXgeev`. Sparse complex matrices stay on the CPU." {
            lapack_sys lapack::Geev [S sgeev_ D dgeev_] (
                jobvl: Letter, jobvr: Letter, n: Int, a: Out<T>, lda: Int, w: Out<T>,
                wi: Out<Real<T>>, vl: Out<T>, ldvl: Int, vr: Out<T>, ldvr: Int, work: Out<T>,
                lwork: WorkSize, info: IntsOut
            );
            lapack_sys lapack::Geev [C cgeev_ Z zgeev_] (
                jobvl: Letter, jobvr: Letter, n: Int, a: Out<T>, lda: Int, w: Out<T>, vl: Out<T>,
                ldvl: Int, vr: Out<T>, ldvr: Int, work: Out<T>, lwork: WorkSize,
                rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "General eigenproblem", typical [1], benchmark Factorization(Hessenberg),
        note "gees calls it." {
            lapack_sys lapack::Gehrd [S sgehrd_ D dgehrd_ C cgehrd_ Z zgehrd_] (
                n: Int, ilo: Int, ihi: Int, a: Out<T>, lda: Int, tau: Out<T>, work: Out<T>,
                lwork: WorkSize, info: IntsOut
            );
        }
        "Sylvester equation", typical [1], benchmark Sylvester(),
        note "A large call that stays on the CPU gets a blocked algorithm." {
            lapack_sys lapack::Trsyl [S strsyl_ D dtrsyl_ C ctrsyl_ Z ztrsyl_] (
                transa: Letter, transb: Letter, isgn: Int, m: Int, n: Int, a: In<T>, lda: Int,
                b: In<T>, ldb: Int, c: Out<T>, ldc: Int, scale: Out<Real<T>>, info: IntsOut
            );
        }
        "SVD", typical [1], benchmark Spectrum(Svd), note "The GPU uses a polar decomposition." {
            lapack_sys lapack::Svd [S sgesdd_ D dgesdd_] (
                jobz: Letter, m: Int, n: Int, a: Out<T>, lda: Int, s: Out<Real<T>>, u: Out<T>,
                ldu: Int, vt: Out<T>, ldvt: Int, work: Out<T>, lwork: WorkSize, iwork: IntsOut,
                info: IntsOut
            );
            lapack_sys lapack::Svd [C cgesdd_ Z zgesdd_] (
                jobz: Letter, m: Int, n: Int, a: Out<T>, lda: Int, s: Out<Real<T>>, u: Out<T>,
                ldu: Int, vt: Out<T>, ldvt: Int, work: Out<T>, lwork: WorkSize, rwork: Out<Real<T>>,
                iwork: IntsOut, info: IntsOut
            );
        }
        "SVD", typical [1], benchmark Spectrum(Svd), note "The GPU uses a polar decomposition." {
            lapack_sys lapack::Svd [S sgesvd_ D dgesvd_] (
                jobu: Letter, jobvt: Letter, m: Int, n: Int, a: Out<T>, lda: Int, s: Out<Real<T>>,
                u: Out<T>, ldu: Int, vt: Out<T>, ldvt: Int, work: Out<T>, lwork: WorkSize,
                info: IntsOut
            );
            lapack_sys lapack::Svd [C cgesvd_ Z zgesvd_] (
                jobu: Letter, jobvt: Letter, m: Int, n: Int, a: Out<T>, lda: Int, s: Out<Real<T>>,
                u: Out<T>, ldu: Int, vt: Out<T>, ldvt: Int, work: Out<T>, lwork: WorkSize,
                rwork: Out<Real<T>>, info: IntsOut
            );
        }
        "R's QR", typical [2, 1], benchmark NeedsR(), note "Only the preload has it." {
            r linpack::Qrdc2 [D dqrdc2_] (
                a: Out<T>, lda: Int, m: Int, n: Int, rcond: In<T>, rank: IntsOut, tau: Out<T>,
                jpvt: IntsOut, work: Out<T>
            );
        }
        // Other libraries have a `dqrls` of their own with one more parameter, which `spare` passes
        // on.
        "R's QR", typical [2, 1, 0], benchmark NeedsR(), note "Only the preload has it." {
            r linpack::Qrls [D dqrls_] (
                a: Out<T>, m: Int, n: Int, b: In<T>, nrhs: Int, rcond: In<T>, x: Out<T>,
                rsd: Out<T>, qty: Out<T>, rank: IntsOut, jpvt: IntsOut, tau: Out<T>, work: Out<T>,
                spare: In<T>
            );
        }
        "R's QR", typical [2, 1, 1], benchmark NeedsR(), note "Only the preload has them." {
            r linpack::Qrsl [D dqrqy_ D dqrqty_] (
                a: In<T>, m: Int, n: Int, tau: In<T>, b: In<T>, nrhs: Int, x: Out<T>
            );
            r linpack::Qrsl [D dqrrsd_ D dqrxb_] (
                a: In<T>, m: Int, n: Int, tau: In<T>, b: Out<T>, nrhs: Int, x: Out<T>
            );
            r linpack::Qrsl [D dqrcf_] (
                a: In<T>, m: Int, n: Int, tau: In<T>, b: Out<T>, nrhs: Int, x: Out<T>, info: IntsOut
            );
        }
        // Before R 4.0 it had up to two more parameters, which are passed on likewise.
        "R's QR", typical [2, 1, 0], benchmark NeedsR(),
        note "Only the preload has it, for R 4.1 or later." {
            r linpack::Lminfl [D lminfl_] (
                a: In<T>, lda: Int, m: Int, n: Int, nrhs: Int, tau: In<T>, rsd: In<T>, w: Out<T>,
                s: Out<T>, rcond: In<T>, spare: In<T>, spare2: In<T>
            );
        }
        "R's QR", typical [2, 1], benchmark NeedsR(),
        note "Only the preload has it. It does not pivot a wide matrix, or keep columns at the end." {
            r linpack::Qrdc [D dqrdc_] (
                a: Out<T>, lda: Int, m: Int, n: Int, tau: Out<T>, jpvt: IntsOut, work: Out<T>, job: Int,
                spare: In<T>
            );
        }
        "R's Cholesky", typical [1], benchmark NeedsR(), note "Only the preload has it." {
            r linpack::Pofa [D dpofa_] (a: Out<T>, lda: Int, n: Int, info: IntsOut, spare: In<T>);
        }
        "R's Cholesky", typical [1], benchmark NeedsR(), note "Only the preload has it." {
            r linpack::Pofa [D dpoco_] (
                a: Out<T>, lda: Int, n: Int, rcond: Out<T>, w: Out<T>, info: IntsOut, spare: In<T>
            );
        }
        "R's Cholesky", typical [1], benchmark NeedsR(), note "Only the preload has it." {
            r linpack::Podi [D dpodi_] (a: Out<T>, lda: Int, n: Int, w: Out<T>, job: Int, spare: In<T>);
        }
        "R's Cholesky", typical [1], benchmark NeedsR(),
        note "Only the preload has it. The GPU takes it only on a resident matrix." {
            r linpack::Solve [D dposl_] (a: In<T>, lda: Int, n: Int, b: Out<T>, spare: In<T>);
        }
        "R's Cholesky", typical [1], benchmark NeedsR(),
        note "Only the preload has it. The GPU takes it only on a resident matrix." {
            r linpack::Solve [D dtrsl_] (
                a: In<T>, lda: Int, n: Int, b: Out<T>, job: Int, info: IntsOut, spare: In<T>
            );
        }
        "R's Cholesky", typical [1], benchmark NeedsR(),
        note "Only the preload has it, for a definite matrix whose pivots are all free to move." {
            r linpack::Chdc [D dchdc_] (
                a: Out<T>, lda: Int, n: Int, work: Out<T>, jpvt: IntsOut, job: Int, info: IntsOut,
                spare: In<T>
            );
        }
    } } };
}
