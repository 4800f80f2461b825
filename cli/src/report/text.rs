//! A report for people to read.

use super::summary::{Forecast, Gain, Row, Summary, Wall};
use crate::machine::slowness;
use crate::units;
use offblas_core::cost::Reason;
use std::io::{self, Write};

/// How many of the routines that are never offloaded are listed.
const MOST_OTHERS: usize = 8;
/// How many of those that gain without a GPU are named.
const MOST_FASTER: usize = 4;

impl Summary {
    /// The calls that routines have made share one row, unless it `lists_inner` ones.
    pub fn print(&self, lists_inner: bool, out: &mut impl Write) -> io::Result<()> {
        if self.routines.is_empty() && self.other_routines.is_empty() {
            writeln!(
                out,
                "offblas: no call was intercepted; `offblas doctor` checks R and Python"
            )?;
        }
        let sections = [
            self.routines(if lists_inner {
                &self.routines
            } else {
                &self.folded
            }),
            self.other_routines(),
            self.wall.as_ref().map(wall).unwrap_or_default(),
            self.advice(),
            self.verdict(),
        ];
        let sections = sections.into_iter().filter(|lines| !lines.is_empty());
        write!(
            out,
            "{}",
            sections
                .map(|lines| lines.join("\n") + "\n")
                .collect::<Vec<_>>()
                .join("\n")
        )
    }

    fn routines(&self, rows: &[Row]) -> Vec<String> {
        let line = |[
            routine,
            calls,
            gpu,
            time,
            own,
            moved,
            saved,
            would_save,
            why,
        ]: [&str; 9]| {
            let would_save = if self.forecast.is_some() {
                format!("{would_save:>12}")
            } else {
                String::new()
            };
            let line = format!(
                "{routine:<8}{calls:>10}{gpu:>9}{time:>11}{own:>11}{moved:>11}{saved:>12}\
                 {would_save}  {why}"
            );
            line.trim_end().to_owned()
        };
        let rows = rows.iter().chain([&self.total]).map(|row| {
            let mut reasons: Vec<_> = row
                .reasons
                .iter()
                .filter(|_| row.routine != "total")
                .collect();
            reasons.sort_by(|a, b| b.1.cmp(a.1));
            let why = reasons
                .iter()
                .map(|(reason, calls)| format!("{calls} {reason}"))
                .collect::<Vec<_>>()
                .join(", ");
            let [time, own, saved, would_save] = [
                row.inclusive_seconds,
                row.seconds,
                row.seconds_saved,
                row.would_save_seconds.unwrap_or(0.0),
            ]
            .map(units::seconds);
            let calls = row.calls.to_string();
            let gpu = row.gpu_calls.to_string();
            let moved = units::bytes(row.bytes_moved as f64);
            line([
                &row.routine,
                &calls,
                &gpu,
                &time,
                &own,
                &moved,
                &saved,
                &would_save,
                &why,
            ])
        });
        let heading = line([
            "routine",
            "calls",
            "on GPU",
            "time",
            "self",
            "moved",
            "est. saved",
            "would save",
            "why",
        ]);
        if self.routines.is_empty() {
            vec![]
        } else {
            [heading].into_iter().chain(rows).collect()
        }
    }

    fn other_routines(&self) -> Vec<String> {
        let line =
            |routine: &str, calls: &str, time: &str| format!("{routine:<16}{calls:>11}{time:>11}");
        let (listed, rest) = self
            .other_routines
            .split_at(self.other_routines.len().min(MOST_OTHERS));
        let mut lines: Vec<_> = listed
            .first()
            .map(|_| line("never offloaded", "calls", "time"))
            .into_iter()
            .collect();
        lines.extend(listed.iter().map(|row| {
            line(
                &row.routine,
                &row.calls.to_string(),
                &units::seconds(row.seconds),
            )
        }));
        if !rest.is_empty() {
            let (calls, seconds) = rest.iter().fold((0u64, 0.0), |sum, row| {
                (sum.0.saturating_add(row.calls), sum.1 + row.seconds)
            });
            lines.push(line(
                &format!("{} more", rest.len()),
                &calls.to_string(),
                &units::seconds(seconds),
            ));
        }
        lines
    }

    fn advice(&self) -> Vec<String> {
        let has = |reason: Reason| self.total.reasons.contains_key(reason.text());
        let mut lines = Vec::new();
        lines.extend(
            slowness(self.kernels)
                .map(|(cause, remedy)| format!("The CPU library is {cause}: {remedy}.")),
        );
        if self.total.bytes_resident > 0 {
            let spared = units::bytes(self.total.bytes_resident as f64);
            lines.push(format!(
                "Matrices that were resident on the GPU spared {spared} of copies."
            ));
        }
        if !self.idle.is_empty() {
            let kept = if self.forecast.is_some() {
                "would keep"
            } else {
                "kept"
            };
            lines.push(format!("What {kept} calls from the GPU:"));
            lines.extend(self.idle.iter().map(|idle| format!("- {}", idle.text)));
        }
        if self.forecast.is_none() && has(Reason::NoGpu) {
            lines.push("There was no GPU to use. Add --profile with a card, such as 4090, to see what one would save.".into());
        }
        lines
    }

    /// The run or the forecast, against the plain program.
    fn verdict(&self) -> Vec<String> {
        let Some(Forecast {
            profile,
            cpu_threads,
            would_save_seconds,
            gain,
        }) = &self.forecast
        else {
            let lines = self
                .gain
                .as_ref()
                .map(|gain| self.against_plain("This run took", gain));
            return lines.unwrap_or_default();
        };
        let threads = cpu_threads
            .map(|threads| format!(" (threads: {threads})"))
            .unwrap_or_default();
        let mut lines = vec![format!(
            "Forecast for the profile {profile}, beside this run's CPU{threads}:"
        )];
        lines.extend(match gain {
            Some(gain) => self.against_plain("The run would take about", gain),
            None => vec![format!(
                "The GPU would save about {}, with its start.",
                units::seconds(*would_save_seconds)
            )],
        });
        lines
    }

    fn against_plain(&self, opening: &str, gain: &Gain) -> Vec<String> {
        let [wall, plain, without_gpu, by_gpu] = [
            gain.wall_seconds,
            gain.plain_seconds,
            gain.saved_without_gpu_seconds,
            gain.saved_by_gpu_seconds,
        ]
        .map(units::seconds);
        let names = &self.faster_without_gpu[..self.faster_without_gpu.len().min(MOST_FASTER)];
        vec![
            format!(
                "{opening} {wall}. Without offblas, the estimate is {plain}: a speed-up of {:.1}.",
                gain.speed_up
            ),
            format!("  saved with no GPU{without_gpu:>19}  {}", names.join(", "))
                .trim_end()
                .to_owned(),
            format!("  saved by the GPU{by_gpu:>20}"),
        ]
    }
}

fn wall(wall: &Wall) -> Vec<String> {
    let parts = [
        ("wall time", wall.seconds),
        ("  offloaded calls", wall.offloaded_seconds),
        ("  calls kept on the CPU", wall.cpu_seconds),
        ("  never offloaded", wall.other_routines_seconds),
        ("  GPU start and exit", wall.start_and_exit_seconds),
        ("  outside BLAS and LAPACK", wall.rest_seconds),
    ];
    let line = |(part, seconds)| {
        format!(
            "{part:<27}{:>11}{:>6.0} %",
            units::seconds(seconds),
            100.0 * seconds / wall.seconds
        )
    };
    parts.map(line).into()
}
