//! Any bytes as a trace give a report, with a forecast for a GPU.
#![no_main]
// The command has no library, so its modules are compiled here, with the parts that go unused.
#![allow(dead_code)]

#[path = "../../cli/src/report/forecast.rs"]
mod forecast;
#[path = "../../cli/src/report/lanes.rs"]
mod lanes;
#[path = "../../cli/src/report/losses.rs"]
mod losses;
#[path = "../../cli/src/machine.rs"]
mod machine;
#[path = "../../cli/src/report/nesting.rs"]
mod nesting;
#[path = "../../cli/src/report/record.rs"]
mod record;
#[path = "../../cli/src/report/starts.rs"]
mod starts;
#[path = "../../cli/src/report/summary.rs"]
mod summary;
#[path = "../../cli/src/report/text.rs"]
mod text;
#[path = "../../cli/src/report/totals.rs"]
mod totals;
#[path = "../../cli/src/units.rs"]
mod units;

use forecast::Scenario;
use offblas_core::config::Settings;
use std::sync::LazyLock;

static SCENARIO: LazyLock<Scenario> = LazyLock::new(|| Scenario {
    profile: machine::profile("h200".as_ref()).unwrap(),
    settings: Settings::default(),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut totals = totals::Totals::new(Some(&SCENARIO));
    for entry in record::Records::new(bytes) {
        totals.add(entry.unwrap());
    }
    totals.summary().print(false, &mut std::io::sink()).unwrap();
});
