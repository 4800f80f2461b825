//! Fails every step of a call in turn on the emulated device, for each routine of the registry and
//! each way to the caller's memory: what the CPU routine would read must be as it was, and no
//! memory may be lost.
#![allow(unsafe_code)]

use offblas_core::cost::{Route, Strategy};
use offblas_core::cpu::{self, Provider};
use offblas_core::device::Error;
use offblas_core::device::emulated::{Emulated, Fault, Faults, board};
use offblas_core::matrix::scalar::{Precision, Scalar};
use offblas_core::matrix::{Access, Datatype, Operand, OwnedMatrix, Part, packed};
use offblas_core::registry::name::Name;
use offblas_core::routines::{Arguments, Kind, Source, catalog};
use offblas_core::transfer::caller::{Address, CallerMemory};
use offblas_core::transfer::{Failure, Limits, Link, ValueCheck};
use std::collections::BTreeMap;
use std::sync::Arc;

const N: usize = 20;
const LD: usize = N + 3;
const PANEL: usize = 8;
const STRATEGIES: [Strategy; 4] = [
    Strategy::Staged,
    Strategy::Pinned,
    Strategy::Mapped,
    Strategy::Direct,
];
/// The large results that a routine does not read, and that a failed attempt may therefore have
/// written.
const ONLY_WRITTEN: [&str; 5] = ["z", "u", "vt", "vl", "vr"];

const DECOMPOSITIONS: [&str; 35] = [
    "sytrd", "orgtr", "getrf", "gesv", "potrf", "posv", "sytrf", "sysv", "geqrf", "orgqr", "geqp3",
    "gels", "gelsd", "gelss", "gelsy", "syev", "syevd", "syevr", "syevx", "sygv", "sygvd", "sygvx",
    "geev", "gehrd", "gesdd", "gesvd", "qrdc2", "qrls", "lminfl", "qrdc", "pofa", "poco", "chdc",
    "pptrf", "sptrf",
];

type Arrays = BTreeMap<&'static str, OwnedMatrix>;

fn is_given_qr(name: Name) -> bool {
    catalog::entry(name).group == "R's QR" && !["qrdc", "qrdc2", "qrls"].contains(&name.family)
}

/// One array for each of the routine's parameters that is one.
fn inputs(name: Name) -> Arrays {
    let array = |parameter: &str| match parameter {
        "ipiv" => OwnedMatrix::of_integers(&(1..=N as i32).collect::<Vec<_>>()),
        "jpvt" | "isuppz" | "ifail" | "info" | "rank" | "found" => {
            OwnedMatrix::of_integers(&[0; 2 * N])
        }
        "anorm" => OwnedMatrix::from_fn(name.precision.real(), 1, 1, |_, _| Scalar::ONE),
        "rcond" => OwnedMatrix::from_fn(name.precision.real(), 1, 1, |_, _| Scalar::real(1e-7)),
        "s" | "w" | "scale" if name.real().family != "geev" => {
            OwnedMatrix::zeros(name.precision.real(), N, N)
        }
        // In LINPACK's format, these reflectors only change a sign.
        "tau" if is_given_qr(name) => {
            OwnedMatrix::from_fn(name.precision, N, 1, |_, _| Scalar::real(2.0))
        }
        "a" | "b" if name.family == "trsyl" || (parameter == "a" && is_given_qr(name)) => {
            let ld = if name.family.starts_with("qr") { N } else { LD };
            let upper = |row: usize, col| {
                Scalar::real(if row > col {
                    0.0
                } else {
                    1.0 / (1 + col - row) as f64
                })
            };
            OwnedMatrix::from_fn(name.precision, ld, N, upper)
        }
        // A heavy diagonal makes each regular and definite. dqrls has no leading dimension, so it
        // sees other rows.
        _ => OwnedMatrix::from_fn(name.precision, LD, N, |row, col| {
            let mut rng =
                fastrand::Rng::with_seed((row * N + col + parameter.len()) as u64 * 0x9e37_79b9);
            let [re, im] = [(); 2].map(|()| (rng.f64() - 0.5) / 4.0);
            if row == col && parameter != "tau" {
                Scalar::real(re + N as f64)
            } else {
                Scalar { re, im }
            }
        }),
    };
    let mut arrays = Arrays::new();
    Arguments::default().with_addresses(|parameter| {
        let known = catalog::signature(name)
            .parameters()
            .find(|&known| known == parameter);
        arrays.extend(known.map(|known| (known, array(known).unwrap())));
        Address::NONE
    });
    if catalog::entry(name).group == "Packed" {
        let triangle = arrays["a"].as_ref().corner(N, N).with_part(Part::Upper);
        arrays.insert("a", packed::pack(triangle).unwrap());
    }
    arrays
}

fn bits(arrays: &Arrays) -> Vec<&[u8]> {
    arrays
        .iter()
        .filter(|(name, _)| !ONLY_WRITTEN.contains(name))
        .map(|(_, array)| array.bytes())
        .collect()
}

fn arguments(name: Name, vectors: bool) -> Arguments {
    let signature = catalog::signature(name);
    let is_tall = signature.kind != Kind::Blas && signature.dimensions[0] == "m";
    // These two take many steps for each column.
    let order = if ["gehrd", "pstrf"].contains(&name.family) {
        5
    } else {
        N as i64
    };
    let m = N as i64;
    let n = if is_tall { 12 } else { order };
    let ld = LD as i64;
    let ample = 1 << 20;
    let (k, side) = if signature.kind == Kind::Blas {
        (m, b"LR"[name.index() % 2])
    } else {
        (4, b'L')
    };
    let transb = if name.family == "trsyl" { b'C' } else { b'T' };
    let job = |letter| if vectors { letter } else { b'N' };
    Arguments {
        name,
        m,
        n,
        k,
        nrhs: 5,
        alpha: Scalar::real(2.0),
        beta: Scalar::real(0.5),
        incb: 1,
        incc: -2,
        itype: 1,
        job: if name.family == "podi" { 11 } else { 0 },
        isgn: 1,
        ilo: 1,
        ihi: n,
        side,
        uplo: b'U',
        trans: b'N',
        transa: b'N',
        transb,
        diag: b'N',
        norm: b'1',
        range: b'A',
        jobz: job(if is_tall { b'O' } else { b'V' }),
        jobu: job(b'O'),
        jobvt: job(b'S'),
        jobvl: job(b'V'),
        jobvr: job(b'V'),
        lda: ld,
        ldb: ld,
        ldc: ld,
        ldz: ld,
        ldu: ld,
        ldvt: ld,
        ldvl: ld,
        ldvr: ld,
        lwork: ample,
        lrwork: ample,
        liwork: ample,
        ..Default::default()
    }
}

/// OpenBLAS, made to pass for R.
fn provider() -> Provider {
    let mut provider = cpu::lapack_routine("dgeqp3_").unwrap();
    (provider.is_r, provider.is_recent_stats) = (true, true);
    provider
}

/// These get every strategy and kind of fault. The others run the same steps in another precision,
/// and get one of each.
fn is_thorough(name: Name) -> bool {
    name.precision == Precision::Double
        || (name.precision.is_double()
            && catalog::signature(name).kind == Kind::Blas
            && name.family != name.real().family)
}

fn sweep(call: Arguments, route: Route, link: &mut Link, faults: &Faults) {
    let name = call.name;
    let strategy = route.strategy;
    let cpu = provider();
    let before = inputs(call.name);
    let room = link.with_device(|device| device.room()).unwrap();
    let mut attempt = |threads| -> (Result<(), Failure>, Arrays) {
        let copy = |array: &OwnedMatrix| OwnedMatrix::copy_of(array.as_ref()).unwrap();
        let mut arrays: Arrays = before
            .iter()
            .map(|(&parameter, array)| (parameter, copy(array)))
            .collect();
        let address = |array: &mut OwnedMatrix| Address::output(array.as_mut().raw().memory().0);
        let call = call
            .with_addresses(|parameter| arrays.get_mut(parameter).map_or(Address::NONE, address));
        // SAFETY: each array is at least as large as the call needs, and is left alone until the
        // commit.
        let mut memory = unsafe { CallerMemory::new(call.addresses(), cpu.width) };
        let routine = (catalog::signature(name).check)(&Source {
            arguments: &call,
            cpu: &cpu,
            memory: Some(&memory),
        })
        .unwrap();
        let limits = Limits {
            panel: Some(PANEL),
            ..Limits::of(threads)
        };
        let result = link.run(
            &mut memory,
            route,
            limits,
            &routine.operands(),
            |pipeline| routine.run(pipeline),
        );
        (result.map(|outputs| memory.commit(outputs)), arrays)
    };
    let (first, expected) = attempt(1);
    assert!(
        first.is_ok() && bits(&expected) != bits(&before),
        "{name} {strategy}: {first:?}"
    );
    let is_close = |(a, b): (Scalar, Scalar)| {
        (a - b).abs() <= 1e3 * name.precision.epsilon() * (1.0 + b.abs())
    };
    let is_right = |arrays: &Arrays| {
        arrays
            .values()
            .zip(expected.values())
            .all(|(a, b)| match a.shape().datatype() {
                Datatype::Int32 => a.integers() == b.integers(),
                Datatype::Float(_) => a.values().zip(b.values()).all(is_close),
            })
    };
    let kinds = [(Fault::Error, 1), (Fault::Sticky, 1), (Fault::Panic, 2)];
    for &(fault, threads) in &kinds[..if is_thorough(name) && !route.emulates {
        3
    } else {
        1
    }] {
        // An emulated call has thousands of steps, most of which repeat.
        for step in (0..).step_by(if route.emulates { 7 } else { 1 }) {
            faults.arm(fault, step);
            let (result, arrays) = attempt(threads);
            let struck = faults.disarm();
            let place = format!("{name} {strategy}: {fault:?} at step {step}");
            match result {
                // Pages that cannot be registered are staged.
                Ok(()) => assert!(
                    is_right(&arrays) && (!struck || strategy != Strategy::Staged),
                    "{place}"
                ),
                Err(failure) => {
                    assert!(
                        struck && failure.lost == (fault == Fault::Sticky),
                        "{place}: {failure:?}"
                    );
                    assert!(bits(&arrays) == bits(&before), "{place} changed an operand");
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
            assert!(
                result.is_ok() && (output > 0 || !DECOMPOSITIONS.contains(&name.real().family)),
                "{name}"
            );
            break;
        }
        // The first pivot of the right vectors' LU only scales a left vector, which is then
        // normalized.
        if name.family == "geev" && result.is_ok() && is_right(&arrays) {
            continue;
        }
        assert_eq!(
            result.map_err(|failure| failure.error),
            Err(Error::FailedCheck),
            "{name}: output {output}"
        );
        assert!(
            bits(&arrays) == bits(&before),
            "{name}: output {output} changed an operand"
        );
    }
    link.trim();
    assert_eq!(
        link.with_device(|device| device.room()).unwrap(),
        room,
        "{name} {strategy} leaks"
    );
}

/// `tight` is a limit on the device's memory that a product must be cut up for.
fn sweep_all(tight: usize, chosen: impl Fn(Name, Kind) -> bool) {
    for (strategy, memory_limit) in STRATEGIES
        .into_iter()
        .flat_map(|strategy| [(strategy, None), (strategy, Some(tight))])
    {
        let attributes = board(if strategy == Strategy::Direct {
            "thor"
        } else {
            "h100"
        });
        let faults = Arc::new(Faults::default());
        let mut link = Link::new(
            Box::new(Emulated::new(
                &attributes,
                memory_limit,
                Arc::clone(&faults),
            )),
            &attributes,
        )
        .unwrap();
        let route = Route {
            strategy,
            ..Route::default()
        };
        let is_plain = (strategy, memory_limit) == (Strategy::Staged, None);
        for name in Name::all().filter(|&name| is_plain || is_thorough(name)) {
            let signature = catalog::signature(name);
            // Only Level 3 can work in less memory than its operands take.
            if chosen(name, signature.kind)
                && (memory_limit.is_none() || signature.kind == Kind::Blas)
            {
                sweep(arguments(name, true), route, &mut link, &faults);
                if is_plain
                    && signature
                        .parameters()
                        .any(|parameter| parameter.starts_with("job"))
                {
                    sweep(arguments(name, false), route, &mut link, &faults);
                }
            }
        }
    }
}

#[test]
fn real_level3() {
    sweep_all(5000, |name, kind| {
        kind == Kind::Blas && !name.precision.is_complex()
    });
}

#[test]
fn complex_level3() {
    sweep_all(10_000, |name, kind| {
        kind == Kind::Blas && name.precision.is_complex()
    });
}

#[test]
fn lapack_and_linpack() {
    sweep_all(5000, |_, kind| kind != Kind::Blas);
}

#[test]
fn with_emulated_doubles() {
    let attributes = board("geforce");
    let faults = Arc::new(Faults::default());
    let device = Emulated::new(&attributes, None, Arc::clone(&faults));
    let mut link = Link::new(Box::new(device), &attributes).unwrap();
    let route = Route {
        emulates: true,
        ..Route::default()
    };
    let chosen = ["zher2k", "dtrsm", "dgesv", "dpotri", "dgeqrf"];
    for name in Name::all().filter(|name| chosen.contains(&name.to_string().as_str())) {
        sweep(arguments(name, true), route, &mut link, &faults);
    }
}

#[test]
fn a_panic_in_a_copy_thread_fails_only_its_call() {
    let attributes = board("h100");
    let mut values = OwnedMatrix::zeros(Precision::Double, 1 << 10, 1 << 10).unwrap();
    let mut link = Link::new(
        Box::new(Emulated::new(&attributes, None, Arc::default())),
        &attributes,
    )
    .unwrap();
    let (mut memory, host) = CallerMemory::of(values.as_mut());
    // With this many threads the driving one copies nothing. Saving columns that the target lacks
    // panics.
    for (columns, is_ok) in [(1, false), (1 << 10, true)] {
        let result = link.run(
            &mut memory,
            Route::default(),
            Limits::of(8),
            &[],
            |pipeline| {
                let target =
                    pipeline.target(Operand::new(host.columns(0..columns), Access::Update))?;
                let gpu = pipeline.scratch(Precision::Double, 1 << 10, 1 << 10)?;
                pipeline.send_and_save(host, gpu, &target, ValueCheck::Anything);
                Ok(())
            },
        );
        assert_eq!(result.is_ok(), is_ok);
    }
}
