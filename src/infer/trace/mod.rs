//! A scenario that behaves like a trace.
//!
//! What a cache does with a key depends on how long it goes between uses. So the keys are sorted
//! into classes, each class's gaps are counted, and traffic is fitted to
//! them in several styles. Each style is then tried beside the trace itself at
//! several memory sizes, and each class gets the simplest that agrees.

mod calls;
mod class_model;
mod classes;
mod comparison;
mod distributions;
mod fitter;
mod history;
mod mixture;
mod reuse;
mod search;
mod source;
mod styles;

use self::comparison::TraceComparison;
use self::history::History;
use self::source::Trace;
use super::builder::ScenarioBuilder;
use crate::engine::Group;
use crate::units::{MILLISECOND, SECOND, Unit};
use crate::workload::Input;
use crate::workload::trace::TraceOptions;
use crate::{Error, Result};

pub(super) fn infer(
    input: &Input,
    options: &TraceOptions,
    prefixes: &[String],
    groups: &[Group],
) -> Result<ScenarioBuilder> {
    let trace = Trace { input, options, prefixes };
    let mut history = History::default();
    let is_whole =
        trace.play(|batch, started| batch.iter().for_each(|it| history.add(it, started)))?;
    if history.steps.is_empty() {
        return Err(
            Error::input("no request names a key, so there is nothing to describe").at(input)
        );
    }
    let unit = if history.end >= 200 * SECOND { SECOND } else { MILLISECOND };
    let duration = history.end.max(1).next_multiple_of(unit);
    let classes = classes::sort(&mut history, groups, duration);
    let comparison = TraceComparison::new(&trace, &history, &classes, duration)?;
    let (mut builder, reads_by_limit) =
        comparison.run(&search::choose(&comparison, &classes, history.steps.len())?)?;

    let requests = Unit::Count.show(history.steps.len() as f64);
    let keys = Unit::Count.show(history.keys.len() as f64);
    let extent = if is_whole { "a trace of" } else { "the start of a trace:" };
    builder.description = format!("Like a trace of {requests} requests to {keys} keys");
    builder.preface = vec![
        format!("Made from {extent} {requests} requests to {keys} keys. Rates, sizes and TTLs are measured, unless the trace has none."),
        "GUESSED: key counts and popularity are fitted to the gaps between uses of a key, so they say \
         little of spans longer than the trace. Rates are steady, every write is a SET, and the \
         server has its defaults."
            .to_owned(),
    ];
    builder.preface.extend(comparison.compare(&reads_by_limit));
    Ok(builder)
}
