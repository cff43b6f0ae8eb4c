//! The one syntax of `expect` lines and goals.

use std::fmt;
use std::str::FromStr;

use super::metric_value::{MetricValue, parse_amount};
use super::resident::counts_pages;
use crate::measure::{Measurements, Metric, SUMMARY};
use crate::scenario::{Point, Scenario};
use crate::server::Allocator;
use crate::units::{Nanos, exact_span, parse_span};
use crate::{Error, Result};

const FORM: &str = "METRIC [of GROUP] [from TIME] [until TIME] <= VALUE";
/// The keys of a trace and a dump, whether or not they are grouped by patterns.
const ALL: &str = "all";

/// A limit on a metric: `METRIC [of GROUP] [from TIME] [until TIME] <= VALUE [when NAME=A,B]`.
#[derive(Debug, Clone, PartialEq)]
pub struct Bound {
    text: String,
    /// The metric, group and span, as written.
    pub metric_text: String,
    /// What is limited.
    pub metric: &'static Metric,
    /// Whether the limit is a maximum (`<=`) rather than a minimum (`>=`).
    pub is_upper: bool,
    /// The limit, in the metric's unit.
    pub limit: f64,
    group: Option<String>,
    pub(crate) window: Window,
    /// It holds for the runs in which each of these names has one of its values.
    pub(crate) conditions: Vec<(String, Vec<String>)>,
}

/// A part of a run. An end that is left out is the scenario's own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Window {
    pub from: Option<Nanos>,
    pub until: Option<Nanos>,
}

impl Bound {
    /// The `expect` lines of a scenario.
    pub fn expected_by(scenario: &Scenario) -> Result<Vec<Self>> {
        let parse = |(position, text): (usize, &String)| {
            text.parse().map_err(|error| scenario.at_expectation(position, error))
        };
        scenario.expectations().iter().enumerate().map(parse).collect()
    }

    /// Refuses a point that lacks the bound's group or metric, or ends before its span does.
    pub(crate) fn check_fit(&self, point: &Point) -> Result<()> {
        let groups = || point.setup.groups.iter().map(|group| group.name.as_str());
        let is_known = |group: &str| {
            groups().any(|name| name == group) || (group == ALL && point.workload.groups.is_empty())
        };
        if let Some(group) = self.group.as_ref().filter(|group| !is_known(group)) {
            return Err(Error::unknown("key group", group, groups()));
        }
        if point.setup.settings.allocator == Allocator::Libc && counts_pages(self.metric) {
            return Err(Error::input(format!(
                "the pages of libc's allocator are not modelled, so `{}` is empty; bound \
                 `used_memory_peak` and leave room, or --set allocator=jemalloc",
                self.metric.name
            )));
        }
        let Window { from, until } = self.window;
        let (from, end) = (from.unwrap_or(point.setup.warmup), point.setup.duration);
        if let Some(end) = end.filter(|&end| from >= end || until > Some(end)) {
            let end = exact_span(end);
            return Err(Error::input(format!("the span is not within the run, which lasts {end}")));
        }
        if until.is_some_and(|until| until <= from) {
            let from = exact_span(from);
            return Err(Error::input(format!("the span is empty; it starts at {from}")));
        }
        Ok(())
    }

    /// Its metric in a run that covered its span.
    pub fn read(&self, measured: &Measurements) -> MetricValue {
        let row = match &self.group {
            Some(group) => (measured.groups.iter().find(|it| it.0 == *group).map(|it| &it.1))
                .or((group == ALL).then_some(&measured.summary)),
            None => Some(&measured.summary),
        };
        row.map_or(MetricValue::Empty, |row| MetricValue::of(row, self.metric))
    }

    /// Whether the value proves that the bound holds.
    pub fn is_met_by(&self, reading: MetricValue) -> bool {
        match reading {
            MetricValue::Exactly(value) if self.is_upper => value <= self.limit,
            MetricValue::Exactly(value) | MetricValue::AtLeast(value) => {
                !self.is_upper && value >= self.limit
            }
            MetricValue::Empty => false,
        }
    }

    /// Whether it asks for at least some hit rate of all keys.
    pub(crate) fn is_least_hit_rate(&self) -> bool {
        self.metric.name == "hit_rate" && !self.is_upper && self.group.is_none()
    }

    /// `<=` or `>=`.
    pub fn relation(&self) -> &'static str {
        if self.is_upper { "<=" } else { ">=" }
    }
}

impl Window {
    /// The scenario whose summary covers just this part.
    pub fn of(self, scenario: &Scenario) -> Result<Scenario> {
        let mut part = scenario.clone();
        for (name, time) in [("warmup", self.from), ("duration", self.until)] {
            time.map_or(Ok(()), |time| part.set_from("the span", name, &exact_span(time)))?;
        }
        if part.swept() != scenario.swept() {
            return Err(Error::input("a span does not go with a sweep of `warmup` or `duration`"));
        }
        Ok(part)
    }
}

impl FromStr for Bound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let Some(at) = text.rfind("<=").max(text.rfind(">=")) else {
            return Err(Error::input(format!("`{text}` has neither `<=` nor `>=`; write {FORM}")));
        };
        let (metric_text, right) = (text[..at].trim(), words(&text[at + 2..])?);
        let (metric, group, window) = parse_metric_clauses(&words(metric_text)?)?;
        let when = right.iter().position(|word| word.eq_ignore_ascii_case("when"));
        let (limit, conditions) = right.split_at(when.unwrap_or(right.len()));
        Ok(Self {
            text: text.to_owned(),
            metric_text: metric_text.to_owned(),
            metric,
            is_upper: text[at..].starts_with('<'),
            limit: parse_amount(&limit.join(" "), metric)?,
            group,
            window,
            conditions: conditions.get(1..).map_or(Ok(Vec::new()), parse_conditions)?,
        })
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

fn words(text: &str) -> Result<Vec<String>> {
    // To shlex, `#` starts a comment, and the rest of the bound would vanish.
    let words = shlex::split(&text.replace(" #", " ''#"));
    words.ok_or_else(|| Error::input("a quotation mark is not closed"))
}

fn parse_metric_clauses(words: &[String]) -> Result<(&'static Metric, Option<String>, Window)> {
    let missing = || Error::input(format!("the metric is missing; write {FORM}"));
    let (name, clauses) = words.split_first().ok_or_else(missing)?;
    let metric = SUMMARY.metric(name)?;
    let (mut group, mut window) = (None, Window::default());
    for clause in clauses.chunks(2) {
        match (clause[0].to_lowercase().as_str(), clause.get(1)) {
            ("of", Some(name)) if group.is_none() => group = Some(name.clone()),
            ("from", Some(time)) if window.from.is_none() => window.from = Some(parse_span(time)?),
            ("until" | "to", Some(time)) if window.until.is_none() => {
                window.until = Some(parse_span(time)?);
            }
            _ => {
                let clause = clause.join(" ");
                return Err(Error::input(format!("`{clause}` is out of place; write {FORM}")));
            }
        }
    }
    if group.is_some() && !metric.per_group {
        let name = metric.name;
        return Err(Error::input(format!("`{name}` is the whole server's; leave out `of`")));
    }
    Ok((metric, group, window))
}

fn parse_conditions(words: &[String]) -> Result<Vec<(String, Vec<String>)>> {
    let parse = |words: &[String]| {
        let text = words.join(" ");
        let malformed = || Error::input("after `when`, write NAME=A,B and join several with `and`");
        let (name, values) = text.split_once('=').ok_or_else(malformed)?;
        let values: Vec<_> = values.split(',').map(|value| value.trim().to_owned()).collect();
        if values.iter().any(|value| value.is_empty() || value.contains('=')) {
            return Err(malformed());
        }
        Ok((name.trim().to_owned(), values))
    };
    words.split(|word| word.eq_ignore_ascii_case("and")).map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::{MINUTE, SECOND};

    fn bound(text: &str) -> Bound {
        text.parse().unwrap()
    }

    #[test]
    fn every_clause_is_read() {
        let read = bound("Hit_Rate of 'a <= b' from 30s until 2m >= 90 % when hz = 1, 2 and x=y");
        assert_eq!((read.metric.name, read.is_upper, read.limit), ("hit_rate", false, 0.9));
        assert_eq!(read.group.as_deref(), Some("a <= b"));
        assert_eq!(read.window, Window { from: Some(30 * SECOND), until: Some(2 * MINUTE) });
        let hz = ("hz".to_owned(), vec!["1".to_owned(), "2".to_owned()]);
        assert_eq!(read.conditions, [hz, ("x".to_owned(), vec!["y".to_owned()])]);
        assert_eq!(bound("hit_rate of #1>=0").group.as_deref(), Some("#1"));
    }

    #[test]
    fn malformed_bounds_name_their_fault() {
        for (text, fault) in [
            ("hit_rate > 0.9", "neither"),
            ("<= 1", "metric is missing"),
            ("hitrate >= 0.9", "did you mean `hit_rate`"),
            ("hit_rate of >= 0.9", "out of place"),
            ("hit_rate from 1s from 2s >= 0.9", "out of place"),
            ("latency_p99_ms of cache <= 1", "whole server"),
            ("hit_rate >= 0.9 when", "after `when`"),
            ("hit_rate >= 0.9 when hz=1, version=7.2", "after `when`"),
        ] {
            let error = text.parse::<Bound>().unwrap_err().to_string();
            assert!(error.contains(fault), "{text}: {error}");
        }
    }

    #[test]
    fn only_an_exact_value_meets_an_upper_bound() {
        let (most, least) = (bound("expiry_lag_p99_ms<=1s"), bound("expiry_lag_p99_ms>=1s"));
        assert!(most.is_met_by(MetricValue::Exactly(1000.0)));
        assert!(!most.is_met_by(MetricValue::Exactly(1000.1)));
        assert!(!most.is_met_by(MetricValue::AtLeast(1.0)) && !most.is_met_by(MetricValue::Empty));
        assert!(
            least.is_met_by(MetricValue::AtLeast(1000.0)) && !least.is_met_by(MetricValue::Empty)
        );
    }
}
