//! What there is to say of a set of results.

use super::algorithms;
use super::answer::Answer;
use super::evidence::Evidence;
use super::findings::{Finding, findings};
use super::node_table::describe_hot_node;
use super::point::{PointRuns, labels};
use super::scenario_info::ScenarioInfo;
use super::tables::MOST_ROWS;
use super::text::TextTable;
use crate::engine::is_simulated;
use crate::study::Results;

/// The points whose forecasts are given.
const MOST_FORECASTS: usize = 16;

/// The results of a scenario, ready to be shown.
pub struct Overview<'a> {
    pub(super) info: &'a ScenarioInfo,
    pub(super) results: &'a Results,
    pub(super) points: Vec<PointRuns<'a>>,
    pub(super) answer: Answer,
    /// What the figures show to be wrong.
    pub findings: Vec<Finding>,
}

/// What opens the results of a real server's files.
pub(super) struct Trust<'a> {
    /// The simulated start beside the server.
    pub table: Option<TextTable>,
    /// The same in a sentence.
    pub in_brief: Option<String>,
    /// How to read the table.
    pub notes: String,
    /// What disagrees in it.
    pub warning: Option<&'a str>,
    /// What the files leave open.
    pub doubts: Vec<String>,
}

impl<'a> Overview<'a> {
    /// The overview of all the runs of `info`.
    pub fn new(info: &'a ScenarioInfo, results: &'a Results) -> Self {
        let points = PointRuns::all_of(results);
        Self {
            info,
            results,
            answer: Answer::new(info, &points),
            findings: findings(info, &points),
            points,
        }
    }

    /// How far to trust the results, if a real server's files tell.
    pub(super) fn trust(&self) -> Option<Trust<'a>> {
        let start = self.info.start.as_ref();
        let compared = |point: &&PointRuns| start.is_some_and(|it| it.run == point.runs[0].number);
        let label = self.points.iter().find(compared).filter(|_| self.points.len() > 1);
        let label = label.map(PointRuns::label);
        let table = start.map(|start| start.table(label.as_deref()));
        let notes = start.iter().flat_map(|it| it.verdict().into_iter().chain(it.sources.clone()));
        let doubts = self.doubts();
        (start.is_some() || !doubts.is_empty()).then(|| Trust {
            table,
            in_brief: start.map(|start| start.in_brief(label.as_deref())),
            notes: Vec::from_iter(notes).join(" "),
            warning: start.and_then(|start| start.disagreement.as_deref()),
            doubts,
        })
    }

    /// What the files leave open, and where their evidence ends if memory is what is asked about.
    pub(super) fn doubts(&self) -> Vec<String> {
        let has_reads = self.points.iter().any(|point| point.estimate("hit_rate").is_some());
        let evidence = self.info.points.iter().zip(&self.points);
        let evidence = Vec::from_iter(evidence.filter_map(|(it, runs)| Some((it.evidence?, runs))));
        let first = evidence.first().map(|(it, _)| *it).filter(|first| {
            let varies = |it: &Evidence| it.is_raised || it.highest_limit != first.highest_limit;
            has_reads && evidence.iter().any(|(it, _)| varies(it))
        });
        let beyond = evidence.iter().filter(|(it, _)| it.is_exceeded()).map(|(_, runs)| *runs);
        let beyond = match Vec::from_iter(beyond) {
            none if none.is_empty() => None,
            all if all.len() == self.points.len() => Some("with more memory than that".to_owned()),
            some => Some(format!("with {}", labels(some))),
        };
        let end = first.map(|evidence| evidence.describe(beyond.as_deref()));
        self.info.doubts.iter().cloned().chain(end).collect()
    }

    pub(super) fn algorithms(&self) -> Vec<String> {
        algorithms::describe(&self.points, &self.info.points)
    }

    /// What a reader of these tables must know.
    pub(super) fn footnotes(&self, tables: &[&TextTable]) -> Vec<String> {
        let has = |mark: char| {
            let rows =
                tables.iter().flat_map(|it| it.rows.iter().map(|row| &row[it.name_columns..]));
            rows.flatten().any(|cell| cell.starts_with(mark))
        };
        let (repeats, points) = (self.info.repeats, self.points.len());
        let notes = [
            (
                repeats > 1,
                format!(
                    "Means of {repeats} runs ± their 95% interval, which is left out where it is below the last digit."
                ),
            ),
            (
                self.info.points.iter().any(|point| !point.is_real()),
                match self.points.iter().flat_map(PointRuns::values).any(|it| is_simulated(it)) {
                    true => "† Simulated for comparison: no Redis or Valkey server has it.",
                    false => "No Redis or Valkey server has this run's strategy or policy.",
                }
                .to_owned(),
            ),
            (has('*'), "* Best beyond the noise. A column without one has no winner.".to_owned()),
            (
                has('≥'),
                "≥ A lower bound: keys still stale at the end count at their age so far."
                    .to_owned(),
            ),
            (
                self.info.points.iter().any(|point| point.is_sample),
                "Scaled up from a sample of the keys, so there are no figures for latency or stalls."
                    .to_owned(),
            ),
            (
                repeats == 1 && points > 1,
                "Each was run once, so small differences may be chance. --repeats 5 adds error margins.".to_owned(),
            ),
            (
                points > MOST_ROWS,
                format!("The first {MOST_ROWS} of {points} points; summary.csv has all."),
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect()
    }

    /// The primary with most of the load. Of a real cluster, that there is none is news too.
    pub(super) fn hot_node(&self) -> Option<String> {
        describe_hot_node(&self.points, self.info.has_files())
    }

    /// For runs from a dump, the worst wave to come at each of the first points.
    pub(super) fn forecasts(&self) -> Vec<String> {
        let forecast = |point: &PointRuns| {
            let with = if self.points.len() > 1 {
                format!(" with {}", labels([point]))
            } else {
                String::new()
            };
            Some(format!("Forecast{with}: {}.", self.info.forecasts.get(&point.runs[0].number)?))
        };
        self.points.iter().filter_map(forecast).take(MOST_FORECASTS).collect()
    }
}
