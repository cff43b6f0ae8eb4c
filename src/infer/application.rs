//! A scenario with the settings of a server, and the keys and habits of its application.

use super::builder::ScenarioBuilder;
use super::family::Family;
use super::largest::LargeKeys;
use crate::memory::Sizer;
use crate::scenario::{Point, Scenario};
use crate::units::{DAY, HOUR, MILLISECOND, Nanos, SECOND, Unit};
use crate::workload::forecast::Application;
use crate::{Error, Result};

pub(super) fn infer(mut scenario: Scenario) -> Result<ScenarioBuilder> {
    let mut point = scenario.points()?.remove(0);
    scenario.keep_pipes()?;
    let databases = databases_used(&point)?;
    if databases > point.setup.settings.databases {
        scenario.set("databases", &databases.to_string())?;
        point = scenario.points()?.remove(0);
    }
    let application = scenario.application(&point)?.filter(|it| !it.patterns.is_empty());
    let application = application
        .ok_or_else(|| Error::input("the files name no key, so there is nothing to describe"))?;
    let mut settings = point.setup.settings.clone();
    settings.other_memory = settings.other_memory.next_multiple_of(1024);
    let mut builder = opening(&application, point.recorded.dump.is_some());
    builder.configure(&settings);
    let sizer = Sizer::new(&settings, false, false);
    let large = LargeKeys::of(&point, &sizer)?;
    let mut patterns = Vec::from_iter(&application.patterns);
    patterns.sort_by_key(|pattern| (pattern.db, pattern.group));
    for pattern in patterns {
        let families = Family::all_of(&application, pattern, &large, &sizer);
        for family in &families {
            family.add_to(&mut builder, families.len() > 1);
        }
    }
    Ok(builder)
}

/// Reads all of the trace, which also brings out any fault in it.
fn databases_used(point: &Point) -> Result<u64> {
    let mut setup = point.setup.clone();
    setup.settings.databases = u16::MAX.into();
    let dumped = point.recorded.dump.iter().flat_map(|dump| &dump.databases).map(|it| it.0);
    let mut highest = dumped.max().unwrap_or(0);
    if let Some(mut trace) = point.recorded.open_trace(&setup)? {
        trace.read_to_end(|request| highest = highest.max(request.db))?;
    }
    Ok(u64::from(highest) + 1)
}

/// A scenario with the comments at its top, and its duration.
fn opening(application: &Application, has_dump: bool) -> ScenarioBuilder {
    let Some(seconds) = application.seconds else {
        return ScenarioBuilder {
            preface: vec![
                "Made from a dump. Counts, types, sizes and the time that keys had left are \
                 measured; streams count as lists."
                    .to_owned(),
                "GUESSED: that there is no traffic. Add some, or the keys only drain away; a \
                 capture beside the dump tells what the application does."
                    .to_owned(),
            ],
            description: "The keys of a dump".to_owned(),
            duration: DAY,
            ..ScenarioBuilder::default()
        };
    };
    let files = if has_dump { "a dump and a trace" } else { "a trace" };
    let length = Unit::Seconds.show(seconds);
    let start = if has_dump { "" } else { ", the keys at the start" };
    let unit = if seconds >= 10.0 { SECOND } else { MILLISECOND };
    let span = ((seconds * SECOND as f64) as Nanos).max(1).next_multiple_of(unit);
    ScenarioBuilder {
        preface: vec![
            format!("Made from {files} of {length}. Commands, rates, sizes and TTLs are measured."),
            format!(
                "GUESSED: that rates stay as they were{start}, and each `count` and `pick`. Those \
                 are fitted to how often keys came again, so a longer trace makes them surer."
            ),
        ],
        description: format!("Like {files} of {length}"),
        duration: if has_dump { span.max(HOUR) } else { span },
        ..ScenarioBuilder::default()
    }
}
