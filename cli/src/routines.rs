//! `offblas routines`

use offblas_core::name::Name;
use offblas_core::routines::catalog::Example;
use serde::Serialize;
use std::io::Write;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Options {
    /// Print one object for each routine and precision
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: Name,
    /// The name without its first letter, and that of the routine that does the same for real matrices.
    family: &'static str,
    real_family: &'static str,
    kind: &'static str,
    /// In the plain spelling.
    symbols: Vec<String>,
    dimensions: Vec<&'static str>,
    /// The dimensions of a typical call as multiples of its order, where 0 stands for a single column.
    proportions: Vec<usize>,
}

impl Entry {
    fn of(name: Name) -> Self {
        let dimensions = Example::typical(name, 2).dimensions;
        let kind = match name.family {
            _ if name.is_level3() => "blas",
            "qrdc2" | "qrls" => "linpack",
            _ => "lapack",
        };
        Self {
            name,
            family: name.family,
            real_family: name.real().family,
            kind,
            symbols: [format!("{name}_")]
                .into_iter()
                .chain(name.is_level3().then(|| format!("cblas_{name}")))
                .collect(),
            proportions: dimensions.iter().map(|&(_, size)| size as usize / 2).collect(),
            dimensions: dimensions.iter().map(|&(name, _)| name).collect(),
        }
    }
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let (entries, mut out) = (Name::all().map(Entry::of).collect::<Vec<_>>(), std::io::stdout().lock());
    if options.json {
        writeln!(out, "{}", serde_json::to_string_pretty(&entries)?)?;
    } else {
        entries.iter().try_for_each(|entry| writeln!(out, "{:8}{}", entry.name, entry.dimensions.join(" ")))?;
    }
    Ok(ExitCode::SUCCESS)
}
