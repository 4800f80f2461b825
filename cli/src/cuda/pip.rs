//! Runs pip, which does all the downloading, with the user's own index, proxy and certificates.

use super::store::Staging;
use anyhow::{Context, ensure};
use std::path::Path;
use std::process::Command;

/// The first that knows the platform tags of NVIDIA's wheels.
const OLDEST: (u32, u32) = (20, 3);

pub struct Pip<'a> {
    python: &'a Path,
}

impl<'a> Pip<'a> {
    pub fn of(python: &'a Path) -> anyhow::Result<Self> {
        let pip = Self { python };
        let python = python.display();
        let version = pip.version().with_context(|| {
            format!(
                "this needs pip, and `{python} -m pip` does not run. Install python3-pip, or name \
                 another Python, such as conda's, with --python"
            )
        })?;
        ensure!(
            version >= OLDEST,
            "pip {}.{} is too old for NVIDIA's wheels. Run `{python} -m pip install --user \
             --upgrade pip`",
            version.0,
            version.1
        );
        Ok(pip)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(self.python);
        command.args(["-m", "pip"]);
        command
    }

    /// It prints a line such as `pip 23.2.1 from ...`.
    fn version(&self) -> Option<(u32, u32)> {
        let output = self.command().arg("--version").output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let mut numbers = text.strip_prefix("pip ")?.split(['.', ' ']);
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    }

    pub fn install(&self, requirement: &str, staging: &Staging) -> anyhow::Result<()> {
        let status = self
            .command()
            .args(["install", requirement, "--only-binary", ":all:"])
            .args(["--no-user", "--no-compile", "--no-warn-conflicts"])
            .arg("--disable-pip-version-check")
            .arg("--target")
            .arg(staging.target())
            .arg("--cache-dir")
            .arg(staging.downloads())
            // /tmp is often too small, or in memory.
            .env("TMPDIR", staging.temporary())
            .env("PIP_REQUIRE_VIRTUALENV", "0")
            // pip thereby holds the lock too, in case that it outlives this process.
            .stdin(staging.lock()?)
            .status()?;
        ensure!(status.success(), "pip ended with {status}");
        Ok(())
    }
}
