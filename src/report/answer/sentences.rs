//! The sentences of the answer: one point's figures, and the points that differ from it most.

use super::Choice;
use super::phrases::{clause, comparison, term};
use crate::eviction::BELADY;
use crate::measure::Metric;
use crate::report::findings::STALL_MS;
use crate::report::point::labels;
use crate::report::scenario_info::ScenarioInfo;
use crate::report::text::{capitalized, list};
use crate::report::verdicts::{Change, change};
use crate::units::Unit;

const MOST_CLAUSES: usize = 4;
const MOST_CONTRASTS: usize = 2;

/// The sentences, and the metrics whose terms they explain.
pub fn write(
    info: &ScenarioInfo,
    choices: &[Choice],
    reference: Choice,
    metrics: &[&'static Metric],
) -> (Vec<String>, Vec<&'static Metric>) {
    // A second metric of one thing, such as its peak beside its mean, is left to the table.
    let mut spoken: Vec<&'static Metric> = Vec::new();
    for &metric in metrics.iter().filter(|it| reference.runs.estimate(it.name).is_some()) {
        if !spoken.iter().any(|it| is_same_thing(it, metric)) {
            spoken.push(metric);
        }
    }
    spoken.truncate(MOST_CLAUSES + usize::from(choices.len() == 1));
    let clauses = Vec::from_iter(spoken.iter().map(|it| clause(it, reference.runs, true)));
    let sentences = match choices {
        [only] => of_one_run(info, *only, &clauses),
        _ => {
            let is_special = choices.iter().any(|it| it.settings.expiration != "combined");
            let aside = match reference.settings.is_real() && is_special {
                true => ", which is what Redis and Valkey do",
                false => "",
            };
            let (span, label) =
                (Unit::Seconds.show(reference.runs.duration()), labels([reference.runs]));
            let first = format!("Over {span} with {label}{aside}, {}.", and(&clauses));
            [vec![first], contrasts(choices, reference, metrics)].concat()
        }
    };
    (sentences, spoken)
}

/// Whether two metrics measure one thing, as a peak and a mean do.
fn is_same_thing(one: &Metric, other: &Metric) -> bool {
    term(one.name).is_some_and(|it| Some(it) == term(other.name))
}

fn and(clauses: &[String]) -> String {
    match clauses {
        [others @ .., last] if others.len() > 1 => format!("{}, and {last}", others.join(", ")),
        _ => list(clauses, usize::MAX),
    }
}

fn of_one_run(info: &ScenarioInfo, only: Choice, clauses: &[String]) -> Vec<String> {
    let span = Unit::Seconds.show(only.runs.duration());
    let version = info.settings.iter().find(|(name, _)| name == "version");
    let version = version.map(|(_, values)| format!(" on {}", values[0])).unwrap_or_default();
    let limit = match only.settings.last_maxmemory.1 {
        0 => String::new(),
        bytes => {
            let each = if only.settings.primaries > 1 { " for each primary" } else { "" };
            let limit = format!("maxmemory of {}{each}", Unit::Bytes.show(bytes as f64));
            let is_news = |&at: &f64| {
                only.settings.last_maxmemory.0 == 0.0 && at > 0.02 * only.runs.duration()
            };
            match only.runs.full_at().filter(is_news) {
                Some(at) => {
                    format!(", memory reaches the {limit} after {}", Unit::Seconds.show(at))
                }
                None => format!(" with a {limit}"),
            }
        }
    };
    let (first, rest) = clauses.split_at(clauses.len().min(2));
    let first = format!("Over {span}{version}{limit}, {}.", and(first));
    [first].into_iter().chain((!rest.is_empty()).then(|| capitalized(&and(rest)) + ".")).collect()
}

/// The best by the first metric that a server can do, and that any design can; then the extremes.
fn contrasts(choices: &[Choice], reference: Choice, metrics: &[&Metric]) -> Vec<String> {
    let is_bound =
        |it: &Choice| it.settings.policy == BELADY && reference.settings.policy != BELADY;
    let extreme = |metric: &Metric, wanted: Change, is_eligible: &dyn Fn(&Choice) -> bool| {
        let differs = |it: &&Choice| change(metric, reference.runs, it.runs) == Some(wanted);
        let distance =
            |it: &Choice| (it.runs.mean(metric.name) - reference.runs.mean(metric.name)).abs();
        let eligible = choices.iter().rev().filter(|it| is_eligible(it) && !is_bound(it));
        eligible.filter(differs).max_by(|a, b| distance(a).total_cmp(&distance(b))).copied()
    };
    let Some(&lead) = metrics.first() else { return Vec::new() };
    let best = [true, false].map(|real| {
        extreme(lead, Change::Gain, &|it| it.settings.is_real() == real).zip(Some(lead))
    });
    let others = [Change::Loss, Change::Gain].into_iter().flat_map(|wanted| {
        let extremes = metrics.iter().map(|&it| extreme(it, wanted, &|_| true).zip(Some(it)));
        let mut extremes = Vec::from_iter(extremes.flatten());
        // After the first metric, those by which a point is furthest off come first.
        let likeness = |&(choice, metric): &(Choice, &Metric)| {
            let (own, other) = (choice.runs.mean(metric.name), reference.runs.mean(metric.name));
            if metric == lead { -1.0 } else { own.min(other) / own.max(other) }
        };
        extremes.sort_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        extremes
    });
    let mut chosen: Vec<(Choice, &Metric)> = Vec::new();
    for (choice, metric) in best.into_iter().flatten().chain(others) {
        let is_told = |&(told, by): &(Choice, &Metric)| {
            std::ptr::eq(told.runs, choice.runs) || (by != metric && is_same_thing(by, metric))
        };
        if chosen.len() < MOST_CONTRASTS && !chosen.iter().any(is_told) {
            chosen.push((choice, metric));
        }
    }
    let mut sentences =
        Vec::from_iter(chosen.iter().map(|&(it, metric)| contrast(it, reference, metric, metrics)));
    if let Some(bound) = choices.iter().find(|it| is_bound(it) && it.runs.swept.len() == 1)
        && change(lead, reference.runs, bound.runs).is_some()
    {
        let words = format!(
            "a policy that knows the future ({BELADY}), {}.",
            clause(lead, bound.runs, false)
        );
        match sentences.pop_if(|_| chosen.len() == MOST_CONTRASTS) {
            Some(last) => sentences.push(format!("{}; with {words}", last.trim_end_matches('.'))),
            None => sentences.push(format!("With {words}")),
        }
    }
    if sentences.is_empty() {
        sentences.push("The other choices make no difference that matters.".to_owned());
    }
    sentences
}

/// How a point differs from the reference by `main`, and the first thing that speaks against that.
fn contrast(choice: Choice, reference: Choice, main: &Metric, metrics: &[&Metric]) -> String {
    let direction = |metric: &Metric| change(metric, reference.runs, choice.runs);
    let is_opposite =
        |metric: &&&Metric| direction(metric).is_some_and(|it| Some(it) != direction(main));
    let but =
        metrics.iter().filter(|it| !is_same_thing(it, main)).find(is_opposite).map(|metric| {
            let word = if direction(main) == Some(Change::Gain) { "but" } else { "though" };
            format!(", {word} {}", comparison(metric, choice.runs, reference.runs))
        });
    let is_news_too = |metric: &&&Metric| {
        let shortens_a_wait = [metric, main].map(direction) == [Some(Change::Gain); 2]
            && metric.unit == Unit::Millis
            && reference.runs.mean(metric.name) >= STALL_MS;
        let still_refuses = metric.name == "rejected_writes" && choice.runs.mean(metric.name) > 0.0;
        **metric != main && !is_opposite(metric) && (shortens_a_wait || still_refuses)
    };
    let also = metrics
        .iter()
        .find(is_news_too)
        .map(|it| format!(" and {}", clause(it, choice.runs, false)));
    let is_better_design = reference.settings.is_real()
        && !choice.settings.is_real()
        && direction(main) == Some(Change::Gain);
    let aside = if is_better_design { ", which no server has" } else { "" };
    let (label, clause) = (labels([choice.runs]), clause(main, choice.runs, false));
    format!("With {label}{aside}, {clause}{}{}.", also.unwrap_or_default(), but.unwrap_or_default())
}
