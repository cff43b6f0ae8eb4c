//! The CSV columns of swept names. A size or a span is followed by its value as a number.

use super::spreadsheet_text;
use crate::server::Settings;
use crate::units::{SECOND, parse_bytes, parse_number, parse_span};

/// The columns for a sweep's names.
pub struct SweptColumns(Vec<(String, Option<Measure>)>);

#[derive(Clone, Copy)]
enum Measure {
    Size,
    Span,
}

impl SweptColumns {
    /// For these names, and the values that each run gives them. Saved results tell no more.
    pub fn new<'a>(names: &[String], runs: impl Iterator<Item = &'a [String]> + Clone) -> Self {
        let column = |(at, name): (usize, &String)| {
            (name.clone(), Measure::of(name, runs.clone().map(move |values| amount(&values[at]))))
        };
        Self(names.iter().enumerate().map(column).collect())
    }

    pub fn titles(&self) -> Vec<String> {
        let titles = self.0.iter().flat_map(|(name, measure)| {
            [Some(name.clone()), measure.map(|it| format!("{name}{}", it.suffix()))]
        });
        titles.flatten().map(|title| spreadsheet_text(&title).into_owned()).collect()
    }

    /// The cells of a run with these values. One such as `none` has no number.
    pub fn cells(&self, values: &[String]) -> Vec<String> {
        let cells = self.0.iter().zip(values).flat_map(|((_, measure), value)| {
            let number = measure.map(|it| it.number(amount(value)).unwrap_or_default());
            [Some(spreadsheet_text(value).into_owned()), number]
        });
        cells.flatten().collect()
    }

    /// Whether a column holds the numbers of the one before it.
    pub(super) fn holds_numbers(title: &str, previous: &str) -> bool {
        let suffix = title.strip_prefix(previous);
        [Measure::Size, Measure::Span].iter().any(|it| suffix == Some(it.suffix()))
    }
}

/// A value without its key pattern, if it is for a single one.
fn amount(value: &str) -> &str {
    value.rsplit_once('=').filter(|_| !value.contains(',')).map_or(value, |(_, amount)| amount)
}

impl Measure {
    /// The name decides first, since `100` may be a size or a count, and `5m` a size or a span.
    fn of<'a>(name: &str, values: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let takes =
            |value| Settings::default().set(name.trim_start_matches("server."), value).is_ok();
        if name.ends_with("_size") || (takes("1kb") && !takes("1s")) {
            return Some(Self::Size);
        }
        let with_units = values.filter(|value| parse_number(value).is_err());
        let reads = |it: &Self| with_units.clone().any(|value| it.number(value).is_some());
        [Self::Span, Self::Size].into_iter().find(reads)
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Size => "_bytes",
            Self::Span => "_s",
        }
    }

    fn number(self, value: &str) -> Option<String> {
        Some(match self {
            Self::Size => parse_bytes(value).ok()?.to_string(),
            Self::Span => (parse_span(value).ok()? as f64 / SECOND as f64).to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lines of a file that has only the columns of this name.
    fn lines(name: &str, values: &[&str]) -> Vec<String> {
        let runs = Vec::from_iter(values.iter().map(|&value| [value.to_owned()]));
        let columns = SweptColumns::new(&[name.to_owned()], runs.iter().map(|run| &run[..]));
        let rows = [columns.titles()].into_iter().chain(runs.iter().map(|run| columns.cells(run)));
        rows.map(|cells| cells.join(" ")).collect()
    }

    #[test]
    fn sizes_and_spans_get_numbers_and_other_values_do_not() {
        assert_eq!(
            lines("maxmemory", &["5m", "1kb", "0"]),
            ["maxmemory maxmemory_bytes", "5m 5000000", "1kb 1024", "0 0"]
        );
        assert_eq!(
            lines("trace.ttl", &["5m", "0", "none", "page:*=250ms"]),
            ["trace.ttl trace.ttl_s", "5m 300", "0 0", "none ", "page:*=250ms 0.25"]
        );
        assert_eq!(lines("keys.a.value_size", &["100", "1..9"])[1..], ["100 100", "1..9 "]);
        assert_eq!(lines("hz", &["0", "10"]), ["hz", "0", "10"]);
        assert_eq!(lines("maxmemory-policy", &["2q"]), ["maxmemory-policy", "2q"]);
    }
}
