//! Gives a library that was opened late the calls that it would have had if it had been preloaded.

use super::build;
use crate::config::Role;
use crate::cpu::{Image, Library};
use crate::name::Name;
use once_cell::race::OnceBox;
use std::collections::HashMap;

/// The address of each routine that we export, by its symbol. It is empty unless we came late.
static EXPORTS: OnceBox<HashMap<Vec<u8>, usize>> = OnceBox::new();

fn own_address() -> usize {
    own_address as *const () as usize
}

/// Whatever is preloaded, or linked ahead of a BLAS, is also ahead of the C library.
fn came_late() -> bool {
    let (mut is_past_libc, mut came_late) = (false, false);
    Image::for_each(|image| {
        is_past_libc |= image.name.to_bytes().ends_with(b"/libc.so.6");
        came_late |= is_past_libc && image.span.contains(&own_address());
    });
    came_late && build().role == Role::Preload
}

/// Our own export, whatever stands ahead of it.
pub fn own_export(symbol: &str) -> Option<usize> {
    Library::containing(own_address())?.any_symbol(symbol)
}

pub fn prepare() {
    EXPORTS.get_or_init(|| {
        let own = came_late().then(|| Library::containing(own_address())).flatten();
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

/// # Safety
/// The loader has finished relocating the object.
pub unsafe fn rebind(image: &Image) {
    let Some(exports) = EXPORTS.get().filter(|exports| !exports.is_empty()) else { return };
    // SAFETY: each export stands for the routine of its name. The program may have changed a variable since it was
    // loaded, and a weak import that nothing defines must stay null.
    unsafe {
        image.rebind_references(true, |import, address| {
            exports.get(import.name.to_bytes()).copied().filter(|_| !import.is_variable && address != 0)
        });
    }
}
