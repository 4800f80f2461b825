//! Gives a library that was opened late the calls that it would have had if it had been preloaded.

use super::build;
use crate::config::Role;
use crate::cpu::{self, Image, Import, Library};
use crate::name::Name;
use once_cell::race::OnceBox;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// The address of each routine that we export, by its symbol. It is empty unless we came late.
static EXPORTS: OnceBox<HashMap<Vec<u8>, usize>> = OnceBox::new();

/// Whatever is preloaded, or linked ahead of a BLAS, is also ahead of the C library.
fn came_late() -> bool {
    let (mut is_past_libc, mut came_late) = (false, false);
    Image::for_each(|image| {
        is_past_libc |= image.name.to_bytes().ends_with(b"/libc.so.6");
        came_late |= is_past_libc && image.span.contains(&(prepare as *const () as usize));
    });
    came_late && build().role == Role::Preload
}

fn prepare() {
    EXPORTS.get_or_init(|| {
        let own = came_late().then(Library::ours).flatten();
        let plain = Name::all().flat_map(|name| name.symbols());
        let symbols = plain.flat_map(|plain| build().spellings.iter().map(move |spelling| spelling.of(plain.as_ref())));
        let export = |symbol: String| Some((own?.any_symbol(&symbol)?, symbol)).map(|(at, name)| (name.into(), at));
        Box::new(symbols.filter_map(export).collect())
    });
}

/// What an import of `symbol` is bound to, unless only the importer's own dependencies have it.
pub fn routed(symbol: &str) -> Option<usize> {
    EXPORTS.get().and_then(|all| all.get(symbol.as_bytes()).copied()).or_else(|| Library::global().any_symbol(symbol))
}

/// For an object whose code is yet to run.
///
/// # Safety
/// The loader has finished relocating the object.
pub unsafe fn rebind_new(image: &Image) {
    // SAFETY: the caller vouches for the object, in which every slot is as the loader left it.
    unsafe { rebind(image, |_, _| true) }
}

/// For all that are loaded. A table of routines, such as SciPy has, may have been changed by the program since, so a
/// variable is rebound only if it still holds a routine of its name.
pub fn rebind_loaded() {
    prepare();
    let variables = RefCell::new(HashSet::new());
    // SAFETY: each object is relocated, and the program does not write to its GOT.
    cpu::for_each_relocated(|image| unsafe {
        rebind(image, |import, address| {
            import.is_variable.then(|| variables.borrow_mut().insert((import.name.to_owned(), address))).is_none()
        });
    });
    let mut unchanged = variables.into_inner();
    unchanged.retain(|(name, address)| {
        Library::containing(*address).and_then(|home| home.any_symbol(name.to_str().ok()?)) == Some(*address)
    });
    // SAFETY: each object is relocated, and these variables hold the routine of their name.
    cpu::for_each_relocated(|image| unsafe {
        rebind(image, |import, address| unchanged.contains(&(import.name.to_owned(), address)));
    });
}

/// # Safety
/// The loader has finished relocating the object, and each slot that `is_chosen` holds the routine of its name.
unsafe fn rebind(image: &Image, is_chosen: impl Fn(&Import, usize) -> bool) {
    let Some(exports) = EXPORTS.get().filter(|exports| !exports.is_empty()) else { return };
    // SAFETY: each export stands for the routine of its name. A weak import that nothing defines must stay null.
    unsafe {
        image.rebind_references(true, |import, address| {
            exports.get(import.name.to_bytes()).copied().filter(|_| address != 0 && is_chosen(import, address))
        });
    }
}
