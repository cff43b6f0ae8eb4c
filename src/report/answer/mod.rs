//! The answer to a scenario's question: a few sentences, and one table of the figures behind them.

mod metrics;
mod phrases;
mod reasons;
mod sentences;

use super::point::{PointRuns, summary_metric};
use super::scenario_info::{PointSettings, ScenarioInfo};
use super::tables::{Tables, add_column};
use super::text::{TERMINAL_WIDTH, TextTable};
use crate::expiration::STRATEGIES;
use crate::measure::Metric;
use crate::server::Settings;

/// The rows for each point in the table of the key groups in a user's files.
pub(super) const MOST_GROUP_ROWS: usize = 10;

/// What a run opens with.
pub struct Answer {
    /// Two or three.
    pub sentences: Vec<String>,
    /// The metrics that answer the question, the most important first.
    pub metrics: Vec<&'static Metric>,
    /// Those at each point. A single run of a user's files has its key groups instead.
    pub table: TextTable,
    /// The meaning of each term of the table that the sentences have not given.
    pub terms: Vec<&'static str>,
    /// Why figures that may surprise are as they are.
    pub reasons: Vec<String>,
}

/// A point's results, and what it was set to.
#[derive(Clone, Copy)]
struct Choice<'a> {
    runs: &'a PointRuns<'a>,
    settings: &'a PointSettings,
}

impl Answer {
    pub(super) fn new(info: &ScenarioInfo, points: &[PointRuns]) -> Self {
        let choices =
            points.iter().zip(&info.points).map(|(runs, settings)| Choice { runs, settings });
        let choices = Vec::from_iter(choices);
        let metrics = metrics::choose(info, points);
        // The others are compared with the first that a server can be set to, at the default `hz`.
        let default_hz = Settings::default().hz;
        let oddness = |it: &&Choice| (!it.settings.is_real(), it.settings.hz != default_hz);
        let reference = *choices.iter().min_by_key(oddness).unwrap_or(&choices[0]);
        let (sentences, explained) = sentences::write(info, &choices, reference, &metrics);

        let tables = Tables { points, width: TERMINAL_WIDTH };
        let by_group = tables.biggest_groups(MOST_GROUP_ROWS);
        let (table, shown) = match by_group.filter(|_| info.has_files() && points.len() == 1) {
            Some(table) => (table, vec![summary_metric("stale_bytes_peak")]),
            None => comparison(&tables, &metrics),
        };
        let explained = Self::terms_of(&explained);
        let mut terms = Self::terms_of(&shown);
        terms.retain(|term| !explained.contains(term));
        terms.dedup();
        let reasons = reasons::find(&choices, reference, &metrics);
        Self { sentences, metrics, table, terms, reasons }
    }

    /// The meaning of the terms in these metrics' titles.
    pub(super) fn terms_of(metrics: &[&Metric]) -> Vec<&'static str> {
        let mut terms = Vec::from_iter(metrics.iter().filter_map(|it| phrases::term(it.name)));
        terms.dedup();
        terms
    }
}

/// A row for each point, with as many of the metrics as fit, and which those are.
fn comparison(tables: &Tables, metrics: &[&'static Metric]) -> (TextTable, Vec<&'static Metric>) {
    let (mut table, mut shown) = (tables.named(None, &tables.entries()), Vec::new());
    for metric in metrics {
        let mut wider = table.clone();
        add_column(&mut wider, phrases::title(metric), tables.compared_cells(metric));
        if wider.width() <= tables.width {
            table = wider;
            shown.push(*metric);
        }
    }
    (with_descriptions(&table, tables.points).unwrap_or(table), shown)
}

/// The table with what each strategy does, if only the strategy is swept and there is room.
fn with_descriptions(table: &TextTable, points: &[PointRuns]) -> Option<TextTable> {
    let mut table = Some(table.clone()).filter(|it| it.name_columns == 1)?;
    table.header.insert(1, "How expired keys are deleted".to_owned());
    table.name_columns = 2;
    for (row, point) in table.rows.iter_mut().zip(points) {
        let strategy = STRATEGIES.iter().find(|it| it.name == point.values()[0])?;
        row.insert(1, strategy.about.to_owned());
    }
    (table.width() <= TERMINAL_WIDTH).then_some(table)
}
