//! OpenBLAS, linked into a shared object of its own. It cannot share one with offblas: both define `dgemm_`, and its
//! constructor would start threads in every program.

pub static SHARED_OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/openblas.so"));
