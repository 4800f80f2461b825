//! The CPU routine behind one exported symbol, and what its library is like.

use super::kernels::Kernels;
use super::openblas::openblas;
use crate::loader::library::{Handle, Library};
use std::ffi::c_int;
use std::fmt;
use std::mem::transmute;

/// What `openblas_get_parallel` returns for a build with its own threads, and for one with
/// OpenMP's.
const OPENBLAS_THREAD: c_int = 1;
const OPENBLAS_OPENMP: c_int = 2;

/// The size of a library's integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Bits32,
    Bits64,
}

/// How a BLAS build decorates the reference names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spelling {
    pub prefix: &'static str,
    pub suffix: &'static str,
}

impl Spelling {
    pub const PLAIN: Self = Self {
        prefix: "",
        suffix: "",
    };

    pub fn of(self, plain: &str) -> String {
        // Where CBLAS has `cblas_dgemm_64`, Fortran has `dgemm_64_`.
        let suffix = if self.suffix == "_64" && plain.ends_with('_') {
            "64_"
        } else {
            self.suffix
        };
        format!("{}{plain}{suffix}", self.prefix)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    /// The reference name, such as `dgemm_` or `cblas_dgemm`.
    pub plain: &'static str,
    pub spelling: Spelling,
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling.of(self.plain))
    }
}

/// A CPU routine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Provider {
    pub address: usize,
    pub width: Width,
    /// The library is R or a part of it, so a name from LINPACK means R's routine.
    pub is_r: bool,
    /// It is the package stats, of R 4.1 or later.
    pub is_recent_stats: bool,
    /// It takes its scalars by value.
    pub is_cblas: bool,
    /// Those of the BLAS that it stands on.
    pub kernels: Kernels,
    spelling: Spelling,
    thread_count: Option<usize>,
    /// `openblas_set_num_threads`, where that only stores a number. A build for OpenMP also frees
    /// buffers.
    pub(super) thread_setter: Option<usize>,
    /// Only OpenBLAS says how it is threaded.
    pub(super) may_use_openmp: bool,
}

impl Provider {
    /// Stands for any library in a call that is never run.
    pub const NOMINAL: Self = Self {
        address: 0,
        width: Width::Bits32,
        is_r: true,
        is_recent_stats: true,
        is_cblas: false,
        kernels: Kernels::Tuned,
        spelling: Spelling::PLAIN,
        thread_count: None,
        thread_setter: None,
        may_use_openmp: false,
    };

    /// For a function that is no BLAS routine, of which only the address matters.
    pub fn at(address: usize) -> Self {
        Self {
            address,
            ..Self::NOMINAL
        }
    }

    /// Whether it is from a build that a wheel brings along.
    pub fn is_renamed(&self) -> bool {
        self.spelling != Spelling::PLAIN
    }

    pub fn within(library: Library, symbol: Symbol) -> Option<Self> {
        let address = library.symbol(&symbol.to_string())?;
        let handle = Handle::containing(address);
        Self::describe(
            address,
            handle.as_ref().map_or(library, |(home, _)| **home),
            symbol,
        )
    }

    /// The routine at an address that the loader has given for the symbol, unless that is an
    /// offblas library's.
    pub(super) fn bound(address: usize, symbol: Symbol) -> Option<Self> {
        let (home, span) = Handle::containing(address)?;
        if home.is_offblas_at(&span) {
            return None;
        }
        Self::describe(address, *home, symbol)
    }

    fn describe(address: usize, home: Library, symbol: Symbol) -> Option<Self> {
        // Julia's libblastrampoline would send the call back to us, as its back end.
        if home.defines("lbt_forward") {
            return None;
        }
        let sibling = |plain| home.symbol(&symbol.spelling.of(plain));
        let width = match symbol.spelling {
            Spelling::PLAIN => probe_width(home),
            Spelling { suffix: "", .. } => Width::Bits32,
            _ => Width::Bits64,
        };
        let thread_count = [
            "openblas_get_num_threads",
            "MKL_Get_Max_Threads",
            "bli_thread_get_num_threads",
        ]
        .into_iter()
        .find_map(|name| sibling(name).or_else(|| home.symbol(name)));
        // SAFETY: the function takes nothing and returns an integer.
        let ask =
            |address| unsafe { transmute::<usize, unsafe extern "C" fn() -> c_int>(address)() };
        let threading = sibling("openblas_get_parallel").map(ask);
        let thread_setter =
            sibling("openblas_set_num_threads").filter(|_| threading == Some(OPENBLAS_THREAD));
        let kernels = Kernels::of(sibling);
        let may_use_openmp = threading.map_or(kernels != Kernels::Reference, |threading| {
            threading == OPENBLAS_OPENMP
        });
        let is_r = width == Width::Bits32
            && sibling("R_NilValue").is_some()
            && sibling("dqrsl_").is_some();
        let is_recent_stats = is_r && home.defines("R_init_stats") && sibling("R_NewEnv").is_some();
        Some(Self {
            address,
            width,
            is_r,
            is_recent_stats,
            is_cblas: symbol.plain.starts_with("cblas_"),
            kernels,
            spelling: symbol.spelling,
            thread_count,
            thread_setter,
            may_use_openmp,
        })
    }

    /// Another symbol of the same library, in the same spelling.
    pub fn sibling(&self, name: &str) -> Option<usize> {
        Handle::containing(self.address)?
            .0
            .symbol(&self.spelling.of(name))
    }

    /// The threads the library would use now, where it says.
    pub fn threads(&self) -> Option<usize> {
        if self.kernels == Kernels::Reference {
            return Some(1);
        }
        // SAFETY: the function takes nothing and returns an integer, and its library is loaded
        // during a call.
        let count =
            unsafe { transmute::<usize, unsafe extern "C" fn() -> c_int>(self.thread_count?)() };
        (count > 0).then_some(count as usize)
    }

    /// Likewise, if it is an OpenBLAS with threads of its own and not OpenMP's.
    pub fn own_threads(&self) -> Option<usize> {
        self.thread_setter.and_then(|_| self.threads())
    }

    /// Keeps its library from being unloaded.
    pub(super) fn keep_loaded(&self) {
        std::mem::forget(Handle::containing(self.address));
    }
}

/// Plain names may take either width. This length is 3 to a library that reads 32 bits of it, and
/// negative to one that reads all 64, which then finds no element.
fn probe_width(library: Library) -> Width {
    type Isamax = unsafe extern "C" fn(&i64, &[f32; 3], &i64) -> c_int;
    let Some(isamax) = library.symbol("isamax_") else {
        return Width::Bits32;
    };
    // SAFETY: this is isamax's signature, and it reads at most the three elements.
    let found =
        unsafe { transmute::<usize, Isamax>(isamax)(&(-1 << 32 | 3), &[1.0, 2.0, 1.0], &1) };
    if found == 2 {
        Width::Bits32
    } else {
        Width::Bits64
    }
}

/// A LAPACK routine for our own use. Opening `liblapack.so.3` for it would decide which one the
/// program gets, so only what is loaded, or OpenBLAS, will do.
pub fn lapack_routine(plain: &'static str) -> Option<Provider> {
    let within = |library| {
        Provider::within(
            library,
            Symbol {
                plain,
                spelling: Spelling::PLAIN,
            },
        )
    };
    within(Library::other_globals())
        .inspect(Provider::keep_loaded)
        .or_else(|| within(openblas()?))
}

/// Opens the library that `CPU_BLAS_LIB` names, or says what is wrong with it.
pub fn configured_library(name: &str) -> Result<(Library, Width), String> {
    let library = Library::open(name)?;
    match Provider::within(
        library,
        Symbol {
            plain: "dgemm_",
            spelling: Spelling::PLAIN,
        },
    ) {
        Some(provider) => Ok((library, provider.width)),
        None if library.is_offblas() => Err("it is offblas itself".to_owned()),
        None => Err("it is not a BLAS: it has no dgemm_".to_owned()),
    }
}
