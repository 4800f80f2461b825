//! The cores that threads may run on.

use super::library::Handle;
use super::objects::{Detail, Objects};
use std::ffi::c_int;
use std::mem::transmute;

/// The calling thread, to the kernel.
pub const THIS_THREAD: libc::pid_t = 0;
/// An OpenMP runtime ties threads to cores only if one of these is set.
const BINDING_VARIABLES: [&str; 4] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"];

#[derive(Clone, Copy, PartialEq)]
pub struct Cores([u64; 16]);

impl Cores {
    pub fn allowed(thread: libc::pid_t) -> Option<Self> {
        let mut words = [0; 16];
        // SAFETY: the words are a mask of this size.
        (unsafe { libc::sched_getaffinity(thread, size_of_val(&words), words.as_mut_ptr().cast()) } == 0)
            .then_some(Self(words))
    }

    pub fn impose(self, thread: libc::pid_t) {
        // SAFETY: the words are a mask of this size.
        unsafe { libc::sched_setaffinity(thread, size_of_val(&self.0), self.0.as_ptr().cast()) };
    }

    pub fn each(self) -> impl Iterator<Item = usize> {
        let words = (0..).step_by(64).zip(self.0).filter(|&(_, word)| word != 0);
        words.flat_map(|(first, word)| (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| first + bit))
    }

    /// `None` for no core.
    pub fn of(cores: impl Iterator<Item = usize>) -> Option<Self> {
        let mut words = [0; 16];
        cores.filter(|&core| core < 16 * 64).for_each(|core| words[core / 64] |= 1 << (core % 64));
        (words != [0; 16]).then_some(Self(words))
    }

    /// The cores of all of OpenMP's places, if it has tied this thread to one. The program still runs on them all.
    pub fn of_openmp() -> Option<Self> {
        BINDING_VARIABLES.iter().find_map(std::env::var_os)?;
        let (own, objects) = (Self::allowed(THIS_THREAD)?, Objects::loaded(Detail::Addresses));
        let mut runtimes = objects.0.iter().filter_map(|object| openmp_places(&Handle::of(object)?));
        Self::of(runtimes.find(|places| places.contains(&own))?.into_iter().flat_map(Self::each))
    }
}

fn openmp_places(library: &Handle) -> Option<Vec<Cores>> {
    let [count, size, members] = ["omp_get_num_places", "omp_get_place_num_procs", "omp_get_place_proc_ids"]
        .map(|name| library.any_symbol(name));
    // SAFETY: these are the signatures in OpenMP 4.5, and each list has room for its place.
    unsafe {
        let count = transmute::<usize, unsafe extern "C" fn() -> c_int>(count?);
        let size = transmute::<usize, unsafe extern "C" fn(c_int) -> c_int>(size?);
        let members = transmute::<usize, unsafe extern "C" fn(c_int, *mut c_int)>(members?);
        let place = |place| {
            let mut cores = vec![0; size(place).max(0) as usize];
            members(place, cores.as_mut_ptr());
            Cores::of(cores.into_iter().map(|core| core as usize))
        };
        Some((0..count()).filter_map(place).collect())
    }
}

/// How many cores affinity and cgroup limits leave to this process.
pub fn cores() -> usize {
    // The standard library knows cgroups, but asks only about this thread.
    let widened = Cores::of_openmp().zip(Cores::allowed(THIS_THREAD));
    widened.inspect(|(all, _)| all.impose(THIS_THREAD));
    let count = std::thread::available_parallelism().map_or(1, usize::from);
    widened.inspect(|(_, own)| own.impose(THIS_THREAD));
    count
}
