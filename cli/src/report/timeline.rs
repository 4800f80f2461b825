//! A trace as a timeline, in Chrome's trace event format.

use super::record::{Entry, Record, Records};
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

/// It reads `trace` from its start. A failure leaves no partial file.
pub fn write(mut trace: &File, origin: u64, path: &Path) -> io::Result<()> {
    trace.rewind()?;
    let mut out = BufWriter::new(File::create(path)?);
    let records = Records::new(trace).filter_map(|entry| entry.map(Entry::call).transpose());
    let written = write_events(records, origin, &mut out).and_then(|()| out.flush());
    if written.is_err() && fs::symlink_metadata(path).is_ok_and(|found| found.is_file()) {
        fs::remove_file(path)?;
    }
    written
}

fn write_events(
    records: impl Iterator<Item = io::Result<Record>>,
    origin: u64,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, "{{\"traceEvents\": [")?;
    for (index, record) in records.enumerate() {
        let record = record?;
        let event = serde_json::json!({
            "ph": "X",
            "name": format!("{}[{}]", record.call.name, record.reason.side()),
            "cat": record.reason.side(),
            "ts": record.interval.start.saturating_sub(origin),
            "dur": record.interval.seconds * 1e6,
            "pid": record.interval.process,
            "tid": record.interval.thread,
            "args": {
                "call": record.call.to_string(),
                "reason": record.reason.text(),
                "bytes_moved": record.bytes_moved,
            },
        });
        write!(out, "{}\n{event}", if index > 0 { "," } else { "" })?;
    }
    writeln!(out, "\n]}}")
}
