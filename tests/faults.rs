//! Fails every step of a call in turn on the emulated device, for each routine and each way to the
//! caller's memory: what the CPU routine would read must be as it was, and no memory may be lost.
#![allow(unsafe_code)]

use offblas_core::cost::{Route, Strategy};
use offblas_core::cpu;
use offblas_core::device::Error;
use offblas_core::device::emulated::{Emulated, Fault, Faults, board};
use offblas_core::matrix::{Access, Matrix, Operand};
use offblas_core::name::Name;
use offblas_core::routines::lapack::{self, Driver};
use offblas_core::routines::level3::{self, Family};
use offblas_core::routines::{Call, Routine};
use offblas_core::scalar::{Precision, Scalar};
use offblas_core::transfer::{Job, Limits, Link, Screen};
use std::sync::Arc;

const N: usize = 20;
const LD: usize = N + 3;
const PANEL: usize = 8;
const STRATEGIES: [Strategy; 4] = [Strategy::Staged, Strategy::Pinned, Strategy::Mapped, Strategy::Direct];

#[rustfmt::skip]
const DECOMPOSITIONS: [&str; 15] = [
    "getrf", "gesv", "potrf", "posv", "geqrf", "orgqr", "geqp3", "gels", "gelsd",
    "syevd", "syevr", "sygvd", "geev", "gesdd", "gesvd",
];

/// Three matrices, one after the other, of elements of this many doubles.
fn random(width: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(3);
    // A heavy diagonal makes each regular and definite.
    let on_diagonal = |at: usize| (at % (width * LD * N)).is_multiple_of(width * (LD + 1));
    (0..3 * width * LD * N).map(|at| rng.f64() - 0.5 + if on_diagonal(at) { 2.0 * N as f64 } else { 0.0 }).collect()
}

/// `call` makes a call on the three matrices at the given addresses. What it only writes lies elsewhere.
fn sweep<C: Call>(name: &str, memory_limit: Option<usize>, call: impl Fn(Name, [usize; 3]) -> C) {
    let name = Name::parse(name).unwrap();
    let width = name.precision.bytes() / 8;
    // Only geqp3, gecon and pocon call their CPU library; the others take the integer width from it.
    let provider = cpu::lapack_routine("dgeqp3_").unwrap();
    for strategy in STRATEGIES {
        let faults = Arc::new(Faults::default());
        let attributes = board(if strategy == Strategy::Direct { "thor" } else { "h100" });
        let device = Emulated::new(&attributes, memory_limit, Arc::clone(&faults));
        let mut link = Link::new(Box::new(device), &attributes).unwrap();
        let room = link.with_device(|device| device.room()).unwrap();
        let mut attempt = |threads| {
            let mut arrays = random(width);
            let addresses = [0, 1, 2].map(|index| arrays.as_mut_ptr() as usize + index * 8 * width * LD * N);
            // SAFETY: the arrays are N by N with this leading dimension, and outlive the routine.
            let routine = unsafe { call(name, addresses).check(&provider) }.unwrap();
            let job =
                Job::new(Route { strategy, ..Route::default() }, Limits { panel: Some(PANEL), ..Limits::of(threads) });
            let result = link.run(&job, 0, &routine.operands(), |pipeline| routine.run(pipeline));
            if result.is_err() {
                // SAFETY: the only share has returned.
                unsafe { job.take_back() };
            }
            (result, arrays)
        };
        let (first, expected) = attempt(1);
        assert!(first.is_ok(), "{name} {strategy}: {first:?}");
        let is_right =
            |arrays: &[f64]| arrays.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-11 * (1.0 + b.abs()));
        for (fault, threads) in [(Fault::Sticky, 1), (Fault::Error, 1), (Fault::Panic, 2)] {
            for step in 0.. {
                faults.arm(fault, step);
                let (result, arrays) = attempt(threads);
                let (struck, place) = (faults.disarm(), format!("{name} {strategy}: {fault:?} at step {step}"));
                match result {
                    // Pages that cannot be registered are staged.
                    Ok(()) => assert!(is_right(&arrays) && (!struck || strategy != Strategy::Staged), "{place}"),
                    Err(failure) => {
                        assert!(struck && failure.lost == (fault == Fault::Sticky), "{place}: {failure:?}");
                        assert!(arrays == random(width), "{place} changed an operand");
                    }
                }
                if !struck {
                    assert!(step > 1, "{place} was the last");
                    break;
                }
            }
        }
        for output in 0.. {
            faults.arm(Fault::Corrupt, output);
            let (result, arrays) = attempt(1);
            if !faults.disarm() {
                assert!(result.is_ok() && (output > 0) == DECOMPOSITIONS.contains(&name.real().family), "{name}");
                break;
            }
            assert_eq!(result.map_err(|failure| failure.error), Err(Error::FailedCheck), "{name}: output {output}");
            assert!(arrays == random(width), "{name}: output {output} changed an operand");
        }
        link.trim();
        assert_eq!(link.with_device(|device| device.room()).unwrap(), room, "{name} {strategy} leaks");
    }
}

fn sweep_level3<F: Family>(name: &str, side: u8) {
    let (n, ld, alpha, beta) = (N as i64, LD as i64, Scalar::real(2.0), Scalar::real(0.5));
    for limit in [None, Some(5000)] {
        #[rustfmt::skip]
        sweep(name, limit, |name, [a, b, c]| level3::Arguments {
            name, side, uplo: b'L', transa: b'N', transb: b'T', diag: b'N', m: n, n, k: n,
            alpha, a, lda: ld, b, ldb: ld, beta, c, ldc: ld,
        }.into_call::<F>());
    }
}

fn sweep_lapack<D: Driver>(name: &str, n: usize, jobz: u8) {
    let mut outputs = vec![vec![1.0; 2 * LD * N]; 8];
    let [ipiv, w, wi, z, vt, work, info, rcond] = std::array::from_fn(|index| outputs[index].as_mut_ptr() as usize);
    let (one, tolerance, ld, ample) = (1.0, 1e-7, LD as i64, 1 << 20);
    sweep(name, None, |name, [a, b, c]| {
        for row in 0..N {
            let pivot = if name.family == "geqp3" { 0 } else { row as i32 + 1 };
            // SAFETY: the array has room.
            unsafe { (ipiv as *mut i32).add(row).write(pivot) };
        }
        let reads_tau = matches!(name.family, "orgqr" | "ormqr");
        #[rustfmt::skip]
        let call = lapack::Arguments {
            name, m: N as i64, n: n as i64, k: 4, nrhs: 5, a, lda: ld, b, ldb: ld, c, ldc: ld,
            uplo: b'U', trans: b'N', diag: b'N', side: b'L', norm: b'1', range: b'A', itype: 1,
            jobz, jobu: jobz, jobvt: b'S', jobvl: b'N', jobvr: jobz,
            ipiv, jpvt: ipiv, isuppz: ipiv, tau: if reads_tau { b } else { w }, w, wi, s: w, z, ldz: ld, vr: z, ldvr: ld,
            ldvl: 1, ldu: 1, vt, ldvt: ld, anorm: &raw const one as usize,
            rcond: if name.family.ends_with("con") { rcond } else { &raw const tolerance as usize },
            rank: info, found: info, work, lwork: ample, lrwork: ample, liwork: ample, info, ..Default::default()
        };
        call.into_call::<D>()
    });
}

#[test]
fn products() {
    sweep_level3::<level3::Gemm>("dgemm", 0);
    sweep_level3::<level3::Symm>("dsymm", b'L');
    sweep_level3::<level3::Hemm>("zhemm", b'R');
}

#[test]
fn rank_updates() {
    sweep_level3::<level3::Syrk>("dsyrk", 0);
    sweep_level3::<level3::Herk>("zherk", 0);
    sweep_level3::<level3::Syr2k>("dsyr2k", 0);
    sweep_level3::<level3::Her2k>("zher2k", 0);
}

#[test]
fn triangular_products_and_solves() {
    sweep_level3::<level3::Trmm>("dtrmm", b'R');
    sweep_level3::<level3::Trsm>("dtrsm", b'L');
}

#[test]
fn linear_systems() {
    sweep_lapack::<lapack::Getrf>("dgetrf", N, 0);
    sweep_lapack::<lapack::Getrs>("dgetrs", N, 0);
    sweep_lapack::<lapack::Gesv>("dgesv", N, 0);
    sweep_lapack::<lapack::Getri>("dgetri", N, 0);
    sweep_lapack::<lapack::Condition>("dgecon", N, 0);
    sweep_lapack::<lapack::Condition>("dpocon", N, 0);
    sweep_lapack::<lapack::Potrf>("dpotrf", PANEL, 0);
    sweep_lapack::<lapack::Potrf>("dpotrf", N, 0);
    sweep_lapack::<lapack::Potrs>("dpotrs", N, 0);
    sweep_lapack::<lapack::Posv>("dposv", N, 0);
    sweep_lapack::<lapack::Potri>("dpotri", N, 0);
    sweep_lapack::<lapack::Trtrs>("dtrtrs", N, 0);
    sweep_lapack::<lapack::Trtri>("dtrtri", N, 0);
}

#[test]
fn orthogonal_factorizations() {
    sweep_lapack::<lapack::Geqrf>("dgeqrf", 15, 0);
    sweep_lapack::<lapack::Orgqr>("dorgqr", 15, 0);
    sweep_lapack::<lapack::Ormqr>("dormqr", 15, 0);
    sweep_lapack::<lapack::Geqp3>("dgeqp3", 8, 0);
    sweep_lapack::<lapack::Gels>("dgels", 15, 0);
    sweep_lapack::<lapack::Gelsd>("dgelsd", 15, 0);
}

#[test]
fn spectra() {
    sweep_lapack::<lapack::Syev>("dsyevd", N, b'V');
    sweep_lapack::<lapack::Syevr>("dsyevr", N, b'V');
    sweep_lapack::<lapack::Sygvd>("dsygvd", N, b'V');
    sweep_lapack::<lapack::Geev>("dgeev", N, b'V');
    sweep_lapack::<lapack::Svd>("dgesdd", 15, b'O');
    sweep_lapack::<lapack::Svd>("dgesvd", 15, b'O');
}

#[test]
fn spectra_without_vectors() {
    sweep_lapack::<lapack::Syev>("dsyevd", N, b'N');
    sweep_lapack::<lapack::Syev>("zheevd", N, b'N');
    sweep_lapack::<lapack::Geev>("dgeev", N, b'N');
    sweep_lapack::<lapack::Geev>("zgeev", N, b'N');
    sweep_lapack::<lapack::Svd>("zgesdd", N, b'N');
}

fn open_link() -> Link {
    let attributes = board("h100");
    Link::new(Box::new(Emulated::new(&attributes, None, Arc::default())), &attributes).unwrap()
}

/// Until then a time-out can send the call to the CPU, which would take the pivots for columns that the caller fixed.
#[test]
fn geqp3_writes_its_pivots_only_as_the_call_concludes() {
    let (mut a, mut jpvt, mut tau, mut work, mut info) = (random(1), [0i32; 8], [0f64; 8], [0f64], 0i32);
    #[rustfmt::skip]
    let call = lapack::Arguments {
        name: Name::parse("dgeqp3").unwrap(), m: N as i64, n: 8, a: a.as_mut_ptr() as usize, lda: LD as i64,
        jpvt: jpvt.as_mut_ptr() as usize, tau: tau.as_mut_ptr() as usize, work: work.as_mut_ptr() as usize, lwork: 99,
        info: &raw mut info as usize, ..Default::default()
    };
    // SAFETY: the arrays have these sizes, and outlive the routine.
    let routine = unsafe { call.into_call::<lapack::Geqp3>().check(&cpu::lapack_routine("dgeqp3_").unwrap()) }.unwrap();
    let job = Job::new(Route::default(), Limits::of(1));
    open_link().run(&job, 0, &routine.operands(), |pipeline| routine.run(pipeline)).unwrap();
    assert_eq!(jpvt, [0; 8]);
    routine.conclude();
    jpvt.sort_unstable();
    assert_eq!(jpvt, [1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_panic_in_a_copy_thread_fails_only_its_call() {
    let (mut link, mut values) = (open_link(), vec![1f64; 1 << 20]);
    // SAFETY: the array outlives the calls.
    let host = unsafe { Matrix::new(values.as_mut_ptr() as usize, Precision::Double, 1 << 10, 1 << 10, 1 << 10) };
    // With this many threads the driving one copies nothing. Saving columns that the target lacks panics.
    for (columns, is_ok) in [(1, false), (1 << 10, true)] {
        let result = link.run(&Job::new(Route::default(), Limits::of(8)), 0, &[], |pipeline| {
            let target = pipeline.target(Operand::new(host.columns(0..columns), Access::Update))?;
            let gpu = pipeline.scratch(Precision::Double, 1 << 10, 1 << 10)?;
            pipeline.send_and_save(host, gpu, &target, Screen::Anything);
            Ok(())
        });
        assert_eq!(result.is_ok(), is_ok);
    }
}
