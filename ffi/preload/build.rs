//! Lists the routines' names without their final underscore, for `aliases.rs`.

use std::path::PathBuf;
use std::{env, fs};

#[path = "../../src/registry.rs"]
mod registry;

macro_rules! symbols {
    ({$(
        $group:literal, typical $typical:tt, benchmark $problem:ident $options:tt, note $note:literal
        { $($sys:ident $module:ident::$driver:ident [$($element:ident $symbol:ident)*] $parameters:tt;)* }
    )*}) => { &[$($($((stringify!($module), stringify!($symbol)),)*)*)*] };
}

/// Each with the module of its driver.
const SYMBOLS: &[(&str, &str)] = registry!([symbols]);

fn main() {
    let fortran = SYMBOLS.iter().filter_map(|&(module, symbol)| Some((module, symbol.strip_suffix('_')?)));
    let wide = fortran.clone().filter(|&(module, _)| module != "linpack").map(|(_, name)| format!("{name}_64"));
    let names = fortran.filter(|&(module, _)| module == "level3").map(|(_, name)| name.to_owned()).chain(wide);
    let rows: String = names.enumerate().map(|(index, name)| format!("{index} {name}\n")).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("OUT_DIR"));
    fs::write(out.join("aliases.rs"), format!("aliases! {{\n{rows}}}\n")).expect("writing the aliases");

    // Our threads and exit handler run this library's code, so `dlclose` must leave it mapped.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
