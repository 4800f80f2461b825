//! `offblas cuda`

mod pip;
mod release;
mod store;

use anyhow::{Context, bail, ensure};
use offblas_core::device::cuda::installed;
use pip::Pip;
use release::Release;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use store::Store;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Have pip install NVIDIA's wheels into your data folder, where offblas finds them
    Install(Options),
    /// Delete everything that `offblas cuda install` has put there
    Remove,
}

#[derive(clap::Args)]
pub struct Options {
    /// The major version of CUDA. The default is the newest that this driver and GPU support
    #[arg(long, value_name = "MAJOR")]
    release: Option<u32>,
    /// The Python whose pip to use. Nothing is installed into that Python
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// Do not ask before downloading
    #[arg(long, short)]
    yes: bool,
    /// Only say what would be installed, where, and how large it is
    #[arg(long)]
    dry_run: bool,
}

pub fn run(action: &Action) -> anyhow::Result<ExitCode> {
    let store = Store::of_user()?;
    match action {
        Action::Install(options) => install(&store, options)?,
        Action::Remove => remove(&store)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn install(store: &Store, options: &Options) -> anyhow::Result<()> {
    let release = Release::choose(options.release)?;
    let pip = Pip::of(&options.python)?;
    let folder = store.toolkit(release.major);
    let mut out = io::stdout();
    describe(&mut out, release, &folder)?;
    if options.dry_run {
        return Ok(());
    }
    if !options.yes {
        ask()?;
    }

    let staging = store.stage()?;
    staging.ensure_room(release)?;
    pip.install(&installed::requirement(release.major), &staging)
        .context("nothing was changed; run the command again to go on")?;
    if let Err(cause) = installed::check(&staging.target(), release.major) {
        bail!("nothing was changed, since what pip installed cannot be used: {cause}");
    }
    staging.commit(&folder)?;
    writeln!(
        out,
        "Installed. Programs and R sessions that start from now on will use it.\n\
         To undo this, run `offblas cuda remove`, or offblas_remove_cuda() in R."
    )?;
    Ok(())
}

fn describe(out: &mut impl Write, release: &Release, folder: &Path) -> io::Result<()> {
    writeln!(
        out,
        "pip will install the newest cuBLAS and cuSOLVER of CUDA {}, which come under NVIDIA's licence.",
        release.major
    )?;
    writeln!(out, "  Download  about {:.1} GB", release.download_gb)?;
    writeln!(
        out,
        "  On disk   about {:.1} GB, and {:.1} GB while it installs",
        release.installed_gb,
        release.peak_gb()
    )?;
    writeln!(out, "  Folder    {}", folder.display())?;
    if folder.exists() {
        writeln!(out, "It will replace the copy that is there.")?;
    }
    Ok(())
}

fn ask() -> anyhow::Result<()> {
    eprint!("Go on? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "nothing was downloaded; answer y, or pass --yes"
    );
    Ok(())
}

fn remove(store: &Store) -> anyhow::Result<()> {
    let root = store.root().display();
    if store.root().exists() {
        store.remove()?;
        writeln!(io::stdout(), "Removed the toolkits from {root}")?;
    } else {
        writeln!(io::stdout(), "There is nothing to remove in {root}")?;
    }
    Ok(())
}
