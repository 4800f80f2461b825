//! What happens as the program loads an object.

use super::{binding, huge_pages, timers};
use crate::cpu::{Image, Spelling};
use crate::dispatch;
use std::panic::catch_unwind;

/// To be told of each object once it is relocated, and before its code runs. `address` lies in it. `symbols` lists the
/// plain symbols of the BLAS and LAPACK.
///
/// # Safety
/// The loader has finished relocating the object.
pub unsafe fn note_load(address: usize, symbols: &'static str, spellings: &[Spelling]) {
    // CUDA's libraries call no BLAS, and finding a provider again would wait for the loader while they load.
    if dispatch::on_own_thread() {
        return;
    }
    binding::note_load();
    let _ = catch_unwind(|| {
        if timers::start(symbols) | huge_pages::is_on() {
            Image::for_each(|image| {
                if image.span.contains(&address) {
                    // SAFETY: the object is relocated.
                    unsafe {
                        timers::rebind(image, spellings);
                        huge_pages::is_on().then(|| huge_pages::rebind(image));
                    }
                }
            });
        }
    });
}
