//! The one table of keywords, which serves the file, the environment, `offblas config` and the
//! manual.

use super::{Settings, values::*};
use crate::registry::name::Name;
use std::fmt;

const PREFIXES: [&str; 2] = ["NVBLAS_", "OFFBLAS_"];
const ROUTINE: &str = "<ROUTINE>";

pub struct Keyword {
    pub name: &'static str,
    /// The values it takes, to follow "takes" in a warning.
    pub takes: &'static str,
    pub meaning: &'static str,
    field: Field,
}

/// Reads and shows a value. A setter that returns `None` has changed nothing.
enum Field {
    Global(
        fn(&mut Settings, &str) -> Option<()>,
        fn(&Settings) -> String,
    ),
    PerRoutine(
        fn(&mut Settings, Name, &str) -> Option<()>,
        fn(&Settings, Name) -> String,
    ),
}

const SWITCH: &str = "1 or 0";
const CHOICE: &str = "auto, on or off";
const COUNT: &str = "a positive whole number or auto";

pub static KEYWORDS: &[Keyword] = &[
    Keyword {
        name: "MODE",
        takes: "auto, cpu or gpu",
        meaning: "`auto` follows the cost model. `gpu` offloads every valid call at any size, for tests.",
        field: Field::Global(|s, v| mode(v).map(|v| s.mode = v), |s| s.mode.to_string()),
    },
    Keyword {
        name: "TRACE_LOG_ENABLED",
        takes: SWITCH,
        meaning: "Log one line for each intercepted call.",
        field: Field::Global(
            |s, v| switch(v).map(|v| s.trace = v),
            |s| show_switch(s.trace),
        ),
    },
    Keyword {
        name: "LOGFILE",
        takes: "a path, stderr or stdout",
        meaning: "Where the trace goes. A file is appended to.",
        field: Field::Global(|s, v| log(v).map(|v| s.log = v), |s| show_log(&s.log)),
    },
    Keyword {
        name: "CPU_BLAS_LIB",
        takes: "a library name, a path or auto",
        meaning: "The BLAS for calls that stay on the CPU. `auto` is the one the program would have used.",
        field: Field::Global(
            |s, v| (!v.is_empty()).then(|| s.cpu_library = (!is_auto(v)).then(|| v.to_owned())),
            |s| show_or_auto(s.cpu_library.as_ref()),
        ),
    },
    Keyword {
        name: "PROFILE",
        takes: "a path, a card's name, auto or off",
        meaning: "The machine's profile. `auto` is the one that `offblas calibrate` wrote.",
        field: Field::Global(
            |s, v| profile(v).map(|v| s.profile = v),
            |s| show_profile(&s.profile),
        ),
    },
    Keyword {
        name: "GPU_LIST",
        takes: "device numbers, ALL or ALL0",
        meaning: "The GPUs among which a Level 3 call is divided. LAPACK runs on the first.",
        field: Field::Global(
            |s, v| gpu_list(v).map(|v| s.gpus = v),
            |s| show_gpu_list(&s.gpus),
        ),
    },
    Keyword {
        name: "GPU_START",
        takes: "auto or eager",
        meaning: "`eager` starts the GPU for the first call that it would win, whatever the start costs.",
        field: Field::Global(
            |s, v| either(v, ["auto", "eager"]).map(|v| s.eager_start = v),
            |s| ["auto", "eager"][usize::from(s.eager_start)].to_owned(),
        ),
    },
    Keyword {
        name: "GPU_SHARING",
        takes: "auto or off",
        meaning: "`auto` allows for the other processes that use the GPU through offblas. With `off`, they change no route.",
        field: Field::Global(
            |s, v| either(v, ["auto", "off"]).map(|v| s.ignores_neighbours = v),
            |s| ["auto", "off"][usize::from(s.ignores_neighbours)].to_owned(),
        ),
    },
    Keyword {
        name: "HUGE_PAGES",
        takes: CHOICE,
        meaning: "Whether `offblas run` and the R and Python packages put the program's large arrays on huge pages.",
        field: Field::Global(
            |s, v| choice(v).map(|v| s.huge_pages = v),
            |s| show_choice(s.huge_pages),
        ),
    },
    Keyword {
        name: "LAYERS",
        takes: "auto, on, off or always",
        meaning: "Whether offblas also speeds up the work that NumPy, SciPy and R do around their BLAS calls. \
                  `always` takes matrices of every size, for tests.",
        field: Field::Global(
            |s, v| layers(v).map(|v| s.layers = v),
            |s| show_layers(s.layers),
        ),
    },
    Keyword {
        name: "RESIDENCY",
        takes: "auto, on, off or check",
        meaning: "Whether a matrix that is used again stays on the GPU while it is unchanged. \
                  `on` also keeps one under seccomp, or in the program's own mappings. `check` is for tests.",
        field: Field::Global(
            |s, v| residency(v).map(|v| s.residency = v),
            |s| ["auto", "on", "off", "check"][s.residency as usize].to_owned(),
        ),
    },
    Keyword {
        name: "GPU_MEMORY_LIMIT",
        takes: "a size such as 512M or 2G, or auto",
        meaning: "The most memory to take on each GPU. `auto` is 80% of what is free, or 50% on an integrated GPU.",
        field: Field::Global(
            |s, v| bytes(v).map(|v| s.memory_limit = v),
            |s| show_or_auto(s.memory_limit.map(show_bytes)),
        ),
    },
    Keyword {
        name: "GPU_TIMEOUT",
        takes: "seconds, auto or off",
        meaning: "How long a call waits for the GPU. `auto` is a minute plus 100 times the predicted time.",
        field: Field::Global(
            |s, v| timeout(v).map(|v| s.timeout = v),
            |s| show_timeout(s.timeout),
        ),
    },
    Keyword {
        name: "TILE_DIM",
        takes: COUNT,
        meaning: "The most rows or columns in one panel of a Level 3 call or a factorization.",
        field: Field::Global(
            |s, v| count(v).map(|v| s.tile_dim = v),
            |s| show_or_auto(s.tile_dim),
        ),
    },
    Keyword {
        name: "COPY_THREADS",
        takes: COUNT,
        meaning: "Threads that move data to and from the GPUs. `auto` is the CPU library's thread count, up to 15.",
        field: Field::Global(
            |s, v| count(v).map(|v| s.copy_threads = v),
            |s| show_or_auto(s.copy_threads),
        ),
    },
    Keyword {
        name: "AUTOPIN_MEM_ENABLED",
        takes: SWITCH,
        meaning: "Permits page-locking the caller's memory during a call, where that is predicted to be faster.",
        field: Field::Global(
            |s, v| switch(v).map(|v| s.autopin = v),
            |s| show_switch(s.autopin),
        ),
    },
    Keyword {
        name: "ZERO_COPY",
        takes: CHOICE,
        meaning: "Whether kernels work on the caller's own memory, where the GPU can.",
        field: Field::Global(
            |s, v| choice(v).map(|v| s.zero_copy = v),
            |s| show_choice(s.zero_copy),
        ),
    },
    Keyword {
        name: "P2P",
        takes: "auto or off",
        meaning: "`auto` lets GPUs pass an operand to one another where that is faster than from the host.",
        field: Field::Global(
            |s, v| either(v, ["auto", "off"]).map(|v| s.no_peer_to_peer = v),
            |s| ["auto", "off"][usize::from(s.no_peer_to_peer)].to_owned(),
        ),
    },
    Keyword {
        name: "PROGRAM_P2P",
        takes: "auto or off",
        meaning: "`off` tells the program's own CUDA code that no GPU can reach another, as `run --p2p off` does.",
        field: Field::Global(
            |s, v| either(v, ["auto", "off"]).map(|v| s.hides_peers = v),
            |s| ["auto", "off"][usize::from(s.hides_peers)].to_owned(),
        ),
    },
    Keyword {
        name: "DEVICE_POINTERS",
        takes: CHOICE,
        meaning: "Whether Level 3 operands may be in GPU memory. `auto` is on if CUDA is loaded at the first call.",
        field: Field::Global(
            |s, v| choice(v).map(|v| s.device_pointers = v),
            |s| show_choice(s.device_pointers),
        ),
    },
    Keyword {
        name: "FP64_EMULATION",
        takes: CHOICE,
        meaning: "Whether doubles are emulated on the integer tensor cores. `auto` does so where the cost model predicts a gain.",
        field: Field::Global(
            |s, v| choice(v).map(|v| s.emulation = v),
            |s| show_choice(s.emulation),
        ),
    },
    Keyword {
        name: "SM_COUNT",
        takes: COUNT,
        meaning: "The number of multiprocessors that cuBLAS plans for.",
        field: Field::Global(
            |s, v| count(v).map(|v| s.multiprocessors = v),
            |s| show_or_auto(s.multiprocessors),
        ),
    },
    Keyword {
        name: "STREAM_PRIORITY",
        takes: "low or high",
        meaning: "The priority of our kernels among the program's own. `low` is CUDA's default.",
        field: Field::Global(
            |s, v| either(v, ["low", "high"]).map(|v| s.high_priority = v),
            |s| ["low", "high"][usize::from(s.high_priority)].to_owned(),
        ),
    },
    Keyword {
        name: "GPU_DISABLED_<ROUTINE>",
        takes: SWITCH,
        meaning: "Keep this routine on the CPU, as in `GPU_DISABLED_SGEMM`.",
        field: Field::PerRoutine(set_disabled, |s, name| {
            show_switch(s.disabled.contains(&name))
        }),
    },
    Keyword {
        name: "MIN_SIZE_<ROUTINE>",
        takes: COUNT,
        meaning: "Offload exactly the calls as large as a square one of this order, in place of the cost model.",
        field: Field::PerRoutine(
            |s, name, v| count(v).map(|v| s.min_sizes.set(name, v)),
            |s, name| show_or_auto(s.min_sizes.get(name)),
        ),
    },
    Keyword {
        name: "CPU_RATIO_<ROUTINE>",
        takes: "a number from 0 to 1",
        meaning: "The share of an offloaded gemm that the CPU computes meanwhile. 1 keeps any routine on the CPU.",
        field: Field::PerRoutine(
            |s, name, v| {
                v.parse()
                    .ok()
                    .filter(|v| (0.0..=1.0).contains(v))
                    .map(|v| s.cpu_ratios.set(name, Some(v)))
            },
            |s, name| s.cpu_ratios.get(name).unwrap_or(0.0).to_string(),
        ),
    },
];

/// A keyword with its routine, if it takes one, filled in.
pub(super) struct Instance {
    keyword: &'static Keyword,
    routine: Option<Name>,
}

impl Instance {
    pub fn is_per_routine(&self) -> bool {
        self.routine.is_some()
    }

    pub fn takes_path(&self) -> bool {
        self.keyword.takes.contains("path")
    }

    /// On a bad value, says what the keyword takes.
    pub fn set(&self, settings: &mut Settings, value: &str) -> Result<(), &'static str> {
        match self.keyword.field {
            Field::Global(set, _) => set(settings, value),
            Field::PerRoutine(set, _) => self.routine.and_then(|name| set(settings, name, value)),
        }
        .ok_or(self.keyword.takes)
    }

    pub fn show(&self, settings: &Settings) -> String {
        match self.keyword.field {
            Field::Global(_, show) => show(settings),
            Field::PerRoutine(_, show) => self
                .routine
                .map(|name| show(settings, name))
                .unwrap_or_default(),
        }
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let routine = self
            .routine
            .map(|name| name.to_string().to_uppercase())
            .unwrap_or_default();
        f.write_str(&self.keyword.name.replace(ROUTINE, &routine))
    }
}

pub(super) fn instances() -> impl Iterator<Item = Instance> {
    KEYWORDS.iter().flat_map(|keyword| {
        let routines = match keyword.field {
            Field::Global(..) => vec![None],
            Field::PerRoutine(..) => Name::all().map(Some).collect(),
        };
        routines
            .into_iter()
            .map(move |routine| Instance { keyword, routine })
    })
}

/// Splits `word` into its prefix, in upper case, and the rest.
pub(super) fn split_prefix(word: &str) -> Option<(&'static str, &str)> {
    PREFIXES.into_iter().find_map(|prefix| {
        let (head, rest) = word.split_at_checked(prefix.len())?;
        head.eq_ignore_ascii_case(prefix).then_some((prefix, rest))
    })
}

/// Looks up a prefixed keyword in any letter case.
pub(super) fn find(word: &str) -> Option<Instance> {
    let name = split_prefix(word)?.1.to_ascii_uppercase();
    KEYWORDS
        .iter()
        .find_map(|keyword| match keyword.name.strip_suffix(ROUTINE) {
            Some(stem) => Some(Instance {
                keyword,
                routine: Some(Name::parse(name.strip_prefix(stem)?)?),
            }),
            None => (keyword.name == name).then_some(Instance {
                keyword,
                routine: None,
            }),
        })
}

/// Whether a stored config may have this keyword from a release in which it meant something. It is
/// passed over.
pub(super) fn is_retired(word: &str) -> bool {
    split_prefix(word).is_some_and(|(_, name)| name.eq_ignore_ascii_case("GPU_EXIT"))
}

pub(super) fn nearest(word: &str) -> String {
    let (prefix, name) = split_prefix(word).unwrap_or((PREFIXES[0], word));
    let name = super::excerpt(name).to_ascii_uppercase();
    let nearest = instances()
        .map(|i| i.to_string())
        .min_by_key(|known| strsim::levenshtein(known, &name));
    format!("{prefix}{}", nearest.unwrap_or_default())
}

fn set_disabled(settings: &mut Settings, name: Name, value: &str) -> Option<()> {
    let disabled = switch(value)?;
    settings.disabled.retain(|&other| other != name);
    settings.disabled.extend(disabled.then_some(name));
    Some(())
}
