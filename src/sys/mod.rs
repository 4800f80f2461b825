//! The kernel and the C library, as a guest in another program's process may use them.

pub mod address_space;
pub mod affinity;
pub mod byte_locks;
pub mod descriptor;
pub mod fork;
pub mod longjmp;
pub mod os;
pub mod output;
pub mod processor;
pub mod replaceable;
pub mod seccomp;
pub mod shared_memory;
