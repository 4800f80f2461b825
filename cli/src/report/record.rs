//! Reads a trace back.

use offblas_core::cost::Reason;
use offblas_core::routines::example::Example;
use std::io::{self, BufRead, BufReader, Read};

/// Longer than any line of a trace. Of the program's own output before it, only this much is kept.
const LINE_BYTES: usize = 4096;

/// One call.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub call: Example,
    pub reason: Reason,
    pub cpu_estimate: Option<f64>,
    pub seconds: f64,
    pub bytes_moved: u64,
    /// Microseconds since 1970.
    pub start: u64,
    pub process: u32,
    pub thread: u32,
}

impl Record {
    /// A line may start with the program's own unfinished output.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.rsplit_once("offblas: ")?.1.split_whitespace();
        let mut call = Example::new(words.next()?.split_once('[')?.0, &[0]).ok()?;
        let field = |key| words.clone().find_map(|word| word.strip_prefix(key)?.strip_prefix('='));
        let seconds = |key| {
            let milliseconds = field(key)?.strip_suffix("ms")?.parse::<f64>().ok();
            milliseconds.filter(|time| (0.0..1e15).contains(time)).map(|time| time / 1e3)
        };
        for (name, size) in &mut call.dimensions {
            *size = field(*name)?.parse().ok()?;
        }
        for word in words.clone() {
            call.add_option(word);
        }
        let reason = field("reason")?;
        Some(Self {
            call,
            reason: *Reason::ALL.iter().find(|known| known.text() == reason)?,
            cpu_estimate: seconds("predicted_cpu"),
            seconds: seconds("actual")?,
            bytes_moved: field("moved").map_or(Ok(0), str::parse).ok()?,
            start: field("start")?.parse().ok()?,
            process: field("pid")?.parse().ok()?,
            thread: field("tid")?.parse().ok()?,
        })
    }
}

/// A trace's records, one at a time.
pub struct Records<R> {
    trace: BufReader<R>,
    line: Vec<u8>,
    /// How many lines so far looked like one but could not be read.
    pub damaged: usize,
}

impl<R: Read> Records<R> {
    pub fn new(trace: R) -> Self {
        Self { trace: BufReader::with_capacity(64 << 10, trace), line: Vec::new(), damaged: 0 }
    }

    /// Says whether there was another.
    fn read_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        while (&mut self.trace).take(LINE_BYTES as u64).read_until(b'\n', &mut self.line)? > 0
            && !self.line.ends_with(b"\n")
        {
            self.line.drain(..self.line.len().saturating_sub(LINE_BYTES));
        }
        Ok(!self.line.is_empty())
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<io::Result<Record>> {
        loop {
            match self.read_line() {
                Ok(more) => more.then_some(())?,
                Err(error) => return Some(Err(error)),
            }
            let line = String::from_utf8_lossy(&self.line);
            match Record::parse(&line) {
                Some(record) => return Some(Ok(record)),
                None => self.damaged += usize::from(line.contains("[cpu]") || line.contains("[gpu]")),
            }
        }
    }
}
