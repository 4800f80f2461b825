//! Reads a trace back.

use offblas_core::cost::Reason;
use offblas_core::cpu::Kernels;
use offblas_core::registry::name::Name;
use offblas_core::routines::example::Example;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};
use std::str::{FromStr, SplitWhitespace};

/// Longer than any line of a trace. Of the program's own output before it, only this much is kept.
const LINE_BYTES: usize = 4096;

/// When and where something ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// Microseconds since 1970.
    pub start: u64,
    pub seconds: f64,
    pub process: u32,
    pub thread: u32,
}

/// A whole run of a program.
#[derive(Clone, Copy)]
pub struct Run {
    pub process: u32,
    pub seconds: f64,
    /// Microseconds since 1970.
    pub end: u64,
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            process,
            seconds,
            end,
        } = self;
        write!(
            f,
            "offblas: [run] actual={:.3}ms end={end} pid={process}",
            seconds * 1e3
        )
    }
}

/// The program's own calls of a routine, or those that other routines make.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Routine {
    pub name: Name,
    pub is_inner: bool,
}

/// One call.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub call: Example,
    pub reason: Reason,
    /// What has kept it from the GPU, or would have, where the reason does not say.
    kept: Option<Reason>,
    /// What the run's GPU would have saved but for that.
    pub lost_seconds: f64,
    pub cpu_estimate: Option<f64>,
    pub interval: Interval,
    /// How much of that it waited for the GPU to start.
    pub waited_seconds: f64,
    pub bytes_moved: u64,
    /// What the GPU had already, and what an earlier call had too.
    pub bytes_resident: u64,
    pub bytes_repeated: u64,
    /// Writes to its matrices could not be tracked, so none could be resident.
    pub is_untracked: bool,
    /// The CPU library's.
    pub threads: Option<usize>,
    pub kernels: Kernels,
    /// LAPACK's `info` was positive.
    pub broke_down: bool,
    pub forked_from: Option<u32>,
    /// Another routine has made it.
    pub is_inner: bool,
}

pub enum Entry {
    Call(Record),
    /// Calls of a routine that is never offloaded.
    Other {
        routine: String,
        calls: u64,
        interval: Interval,
    },
    /// Small calls that have no line of their own.
    Small {
        name: Name,
        calls: u64,
        interval: Interval,
    },
    /// A function that a layer has computed, with the estimate for the client's own.
    Layer {
        function: String,
        plain_seconds: f64,
        interval: Interval,
    },
    /// When the program began to exit, having used the GPU.
    Exit {
        start: u64,
    },
    Run(Run),
}

/// The words of a line, after its first.
#[derive(Clone)]
struct Fields<'a>(SplitWhitespace<'a>);

impl Fields<'_> {
    fn text(&self, key: &str) -> Option<&str> {
        self.0
            .clone()
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.text(key)?.parse().ok()
    }

    fn seconds(&self, key: &str) -> Option<f64> {
        let milliseconds = self.text(key)?.strip_suffix("ms")?.parse::<f64>().ok();
        milliseconds
            .filter(|time| (0.0..1e15).contains(time))
            .map(|time| time / 1e3)
    }

    fn reason(&self, key: &str) -> Option<Reason> {
        let text = self.text(key)?;
        Reason::ALL
            .iter()
            .copied()
            .find(|known| known.text() == text)
    }

    fn interval(&self) -> Option<Interval> {
        Some(Interval {
            start: self.number("start")?,
            seconds: self.seconds("actual")?,
            process: self.number("pid")?,
            thread: self.number("tid")?,
        })
    }
}

impl Entry {
    /// A line may start with the program's own unfinished output.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.rsplit_once("offblas: ")?.1.split_whitespace();
        let (routine, kind) = words.next()?.split_once('[')?;
        let fields = Fields(words);
        Some(match kind {
            "other]" => Self::Other {
                routine: routine.to_owned(),
                calls: fields.number("calls")?,
                interval: fields.interval()?,
            },
            "small]" => Self::Small {
                name: Name::parse(routine)?,
                calls: fields.number("calls")?,
                interval: fields.interval()?,
            },
            "layer]" => Self::Layer {
                function: routine.to_owned(),
                plain_seconds: fields.seconds("plain")?,
                interval: fields.interval()?,
            },
            "run]" => Self::Run(Run {
                process: fields.number("pid")?,
                seconds: fields.seconds("actual")?,
                end: fields.number("end")?,
            }),
            "exit]" => Self::Exit {
                start: fields.number("start")?,
            },
            _ => Self::Call(Record::parse(routine, &fields)?),
        })
    }

    pub fn call(self) -> Option<Record> {
        if let Self::Call(record) = self {
            Some(record)
        } else {
            None
        }
    }
}

impl Record {
    fn parse(routine: &str, fields: &Fields) -> Option<Self> {
        let mut call = Example::of(Name::parse(routine)?, &[0]);
        for (name, size) in &mut call.dimensions {
            *size = fields.number(name)?;
        }
        call.batch = fields.number("batch").unwrap_or(1);
        for word in fields.0.clone() {
            call.add_option(word);
        }
        let interval = fields.interval()?;
        Some(Self {
            call,
            reason: fields.reason("reason")?,
            kept: fields.reason("kept"),
            lost_seconds: fields.seconds("lost").unwrap_or(0.0),
            cpu_estimate: fields.seconds("predicted_cpu"),
            interval,
            waited_seconds: fields
                .seconds("waited")
                .unwrap_or(0.0)
                .min(interval.seconds),
            is_untracked: fields.text("untracked").is_some(),
            bytes_moved: fields.text("moved").map_or(Ok(0), str::parse).ok()?,
            bytes_resident: fields.number("resident").unwrap_or(0),
            bytes_repeated: fields.number("repeated").unwrap_or(0),
            threads: fields.number("threads").filter(|&threads| threads > 0),
            kernels: fields
                .text("kernels")
                .and_then(Kernels::parse)
                .unwrap_or_default(),
            broke_down: fields.text("info").is_some(),
            forked_from: fields.number("forked_from"),
            is_inner: fields.text("inner").is_some(),
        })
    }

    pub fn routine(&self) -> Routine {
        Routine {
            name: self.call.name,
            is_inner: self.is_inner,
        }
    }

    /// Why it has run on its side.
    pub fn cause(&self) -> Reason {
        self.kept.unwrap_or(self.reason)
    }

    /// The seconds that it took on the CPU, or the estimate of those if it was offloaded.
    pub fn without_gpu(&self) -> f64 {
        let estimate = self.cpu_estimate.filter(|_| self.reason.is_gpu());
        estimate.unwrap_or(self.interval.seconds)
    }
}

/// A trace's entries, one at a time.
pub struct Records<R> {
    trace: BufReader<R>,
    line: Vec<u8>,
    /// How many lines so far looked like one but could not be read.
    pub damaged: usize,
}

impl<R: Read> Records<R> {
    pub fn new(trace: R) -> Self {
        Self {
            trace: BufReader::with_capacity(64 << 10, trace),
            line: Vec::new(),
            damaged: 0,
        }
    }

    /// Says whether there was another.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        while (&mut self.trace)
            .take(LINE_BYTES as u64)
            .read_until(b'\n', &mut self.line)?
            > 0
            && !self.line.ends_with(b"\n")
        {
            self.line
                .drain(..self.line.len().saturating_sub(LINE_BYTES));
        }
        Ok(!self.line.is_empty())
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = io::Result<Entry>;

    fn next(&mut self) -> Option<io::Result<Entry>> {
        loop {
            match self.read_line() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
            let line = String::from_utf8_lossy(&self.line);
            match Entry::parse(&line) {
                Some(entry) => return Some(Ok(entry)),
                None => {
                    self.damaged += usize::from(line.contains("[cpu]") || line.contains("[gpu]"))
                }
            }
        }
    }
}
