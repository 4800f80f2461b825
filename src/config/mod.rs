//! Text → [`Settings`]. The file is applied first, then the environment.
#![forbid(unsafe_code)]

mod files;
mod keywords;
mod log;
mod rank;
mod settings;
mod source;
mod syntax;
mod values;

pub use files::read_file;
pub use keywords::{KEYWORDS, Keyword};
pub use log::{Log, ReportPipe};
pub use rank::Rank;
pub use settings::{
    Choice, GpuList, Layers, Mode, PerRoutine, ProfileChoice, Residency, Settings, Timeout,
};
pub use source::{Environment, LEDGER_VARIABLE, Role};

use std::fmt;
use std::path::{Path, PathBuf};

/// Where a setting came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    File { path: PathBuf, line: usize },
    Variable(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File { path, line } => write!(f, "{}:{line}", path.display()),
            Self::Variable(name) => write!(f, "environment ({name})"),
        }
    }
}

/// The settings in force, with their origins and what could not be understood.
#[derive(Debug, Default)]
pub struct Config {
    pub settings: Settings,
    pub file: Option<PathBuf>,
    pub warnings: Vec<String>,
    /// In the order applied, by full keyword.
    origins: Vec<(String, Origin)>,
}

impl Config {
    pub fn load(environment: &Environment, role: Role) -> Self {
        let mut config = Self::default();
        if let Some(file) = source::find(environment, role, &mut config.warnings) {
            for entry in file.entries {
                let origin = Origin::File {
                    path: file.path.clone(),
                    line: entry.line,
                };
                config.apply(&entry.keyword, &entry.value, origin);
            }
            if file.is_local {
                config.distrust(&environment.directory);
            }
            config.file = Some(file.path);
        }
        for (variable, value) in environment.settings() {
            config.apply(
                variable,
                value.trim(),
                Origin::Variable(variable.to_owned()),
            );
        }
        config.settings.rank = Rank::read(&environment.variables);
        config.settings.report = environment
            .variables
            .get(ReportPipe::VARIABLE)
            .and_then(|text| ReportPipe::parse(text));
        // The program may change directory between two trace lines.
        if let Log::File(path) = &mut config.settings.log {
            *path = environment.directory.join(&*path);
        }
        config
    }

    /// Every effective setting as (keyword, value, origin).
    pub fn effective(&self) -> Vec<(String, String, &Origin)> {
        keywords::instances()
            .filter_map(|instance| {
                let name = instance.to_string();
                let origin = self.origin(&name);
                let listed = !instance.is_per_routine() || *origin != Origin::Default;
                listed.then(|| (name, instance.show(&self.settings), origin))
            })
            .collect()
    }

    fn origin(&self, keyword: &str) -> &Origin {
        self.origins
            .iter()
            .rfind(|(name, _)| name == keyword)
            .map_or(&Origin::Default, |(_, origin)| origin)
    }

    fn apply(&mut self, keyword: &str, value: &str, origin: Origin) {
        if keywords::is_retired(keyword) {
            return;
        }
        match set(&mut self.settings, keyword, value) {
            Ok(name) => self.origins.push((name, origin)),
            Err(problem) => self.warnings.push(format!("{origin}: {problem}")),
        }
    }

    /// Anyone may have put an `nvblas.conf` in the working directory, so it may neither load code
    /// of its choice nor write outside that directory.
    fn distrust(&mut self, directory: &Path) {
        if self
            .settings
            .cpu_library
            .take_if(|library| !source::is_trusted_library(library))
            .is_some()
        {
            self.refuse(
                "CPU_BLAS_LIB",
                "a bare library name or a path that only root can change",
            );
        }
        if let Log::File(path) = &self.settings.log {
            match source::inside(directory, path) {
                Some(path) => self.settings.log = Log::LocalFile(path),
                None => {
                    self.settings.log = Log::Stderr;
                    self.refuse("LOGFILE", "a file inside that directory");
                }
            }
        }
    }

    fn refuse(&mut self, keyword: &str, allowed: &str) {
        self.warnings.push(format!(
            "{}: {keyword} in the working directory's config must be {allowed}; \
             name the config in OFFBLAS_CONFIG_FILE to trust it",
            self.origin(keyword)
        ));
        self.origins.retain(|(name, _)| name != keyword);
    }
}

/// Takes a `keyword` with its prefix. Returns its usual spelling without one, or what is wrong.
pub fn set(settings: &mut Settings, keyword: &str, value: &str) -> Result<String, String> {
    let instance = keywords::find(keyword).ok_or_else(|| {
        let nearest = keywords::nearest(keyword);
        format!(
            "unknown keyword {:?}; the nearest is {nearest}",
            excerpt(keyword)
        )
    })?;
    match instance.set(settings, value) {
        Ok(()) => Ok(instance.to_string()),
        Err(expected) => Err(format!(
            "{keyword} takes {expected}, not {:?}",
            excerpt(value)
        )),
    }
}

/// Enough of `text` to recognise it in a warning.
fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}
