//! What there is to say of a set of results, and its form in a terminal.

use anstyle::{AnsiColor, Style};
use serde_json::{Map, Value, json};

use super::algorithms;
use super::evidence::Evidence;
use super::findings::{Finding, findings};
use super::node_table::{Busiest, describe_hot_node};
use super::point::{PointRuns, labels};
use super::scenario_info::{PointSettings, ScenarioInfo};
use super::tables::{BREAKDOWN_METRICS, CAUSES, GROUPS, MOST_ROWS, NODES, Tables};
use super::text::{TERMINAL_WIDTH, TextTable, paragraph};
use crate::eviction::is_simulated;
use crate::measure::{Row, SUMMARY};
use crate::study::{Results, Run};

/// The most rows of a secondary table to print in a terminal.
const MOST_SECONDARY_ROWS: usize = 16;
/// The rows for each point in the table of the groups in a user's files.
const MOST_GROUP_ROWS: usize = 10;

/// The results of a scenario, ready to be shown.
pub struct Overview<'a> {
    pub(super) info: &'a ScenarioInfo,
    pub(super) results: &'a Results,
    pub(super) points: Vec<PointRuns<'a>>,
    /// What the figures show to be wrong.
    pub findings: Vec<Finding>,
}

/// What opens the results of a real server's files.
pub(super) struct Trust<'a> {
    /// The simulated start beside the server.
    pub table: Option<TextTable>,
    /// How to read that.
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
        Self { info, results, findings: findings(info, &points), points }
    }

    /// The heading, tables and findings, with ANSI styles.
    pub fn terminal(&self) -> String {
        let (bold, dim) = (Style::new().bold(), Style::new().dimmed());
        let styled = |style: Style, text: String| format!("{style}{text}{style:#}");
        let lines = |texts: Vec<String>| {
            texts.iter().map(|it| paragraph("", it)).collect::<Vec<_>>().join("\n")
        };
        let ScenarioInfo { name, description, .. } = self.info;
        let title =
            if description.is_empty() { name.clone() } else { format!("{name}: {description}") };
        let (shown, left_out) = self.terminal_tables();

        let setup = lines([self.fixed_settings()].into_iter().chain(self.algorithms()).collect());
        let mut blocks = vec![format!("{}\n{setup}", styled(bold, paragraph("", &title)))];
        let highlighted = |Finding { title, text, .. }: &Finding| {
            let highlighted = styled(AnsiColor::Yellow.on_default().bold(), format!("{title}."));
            let finding = paragraph("! ", &format!("{title}. {text}"));
            finding.replacen(&format!("{title}."), &highlighted, 1)
        };
        let (first, others): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|it| it.comes_first());
        blocks.extend(first.into_iter().map(highlighted));
        if let Some(trust) = self.trust() {
            let notes = (!trust.notes.is_empty()).then(|| styled(dim, paragraph("", &trust.notes)));
            let table = trust.table.as_ref().map(TextTable::terminal);
            let warning =
                trust.warning.map(|it| styled(AnsiColor::Yellow.on_default(), paragraph("! ", it)));
            let doubts = trust.doubts.iter().map(|doubt| paragraph("? ", doubt));
            let lines = table.into_iter().chain(notes).chain(warning).chain(doubts);
            blocks.push(Vec::from_iter(lines).join("\n"));
        }
        blocks.extend(shown.iter().map(TextTable::terminal));
        let footnotes = lines([self.footnotes(&Vec::from_iter(&shown)), left_out].concat());
        blocks.extend((!footnotes.is_empty()).then(|| styled(dim, footnotes)));
        blocks.extend(self.hot_node().map(|text| paragraph("", &text)));
        blocks.extend(self.forecasts().iter().map(|forecast| paragraph("", forecast)));
        blocks.extend(others.into_iter().map(highlighted));
        blocks.join("\n\n")
    }

    /// The summary for programs: each run's figures, each point's estimates, and the findings.
    pub fn json(&self) -> Value {
        let setting = |values: &[String]| -> Map<String, Value> {
            self.results
                .swept
                .iter()
                .zip(values)
                .map(|(name, it)| (name.clone(), json!(it)))
                .collect()
        };
        let run = |run: &Run| {
            let groups =
                run.measured.groups.iter().map(|(name, row)| (name.clone(), figures(row, true)));
            let nodes =
                run.measured.nodes.iter().map(|(name, row)| (name.clone(), figures(row, false)));
            json!({
                "run": run.number,
                "point": setting(&run.point),
                "seed": run.seed,
                "summary": figures(&run.measured.summary, false),
                "groups": groups.collect::<Map<_, _>>(),
                "nodes": nodes.collect::<Map<_, _>>(),
                "hot_node": Busiest::of(&run.measured).filter(Busiest::is_hot).map(|it| it.name),
            })
        };
        let point = |(point, settings): (&PointRuns, &PointSettings)| {
            let estimates = SUMMARY.metrics.iter().map(|metric| {
                let estimate = point.estimate(metric.name);
                let estimate = estimate.map(|it| json!({ "mean": it.mean, "margin": it.margin }));
                (metric.name.to_owned(), json!(estimate))
            });
            json!({
                "point": setting(point.values()),
                "servers_have_policy": !is_simulated(&settings.policy),
                "summary": estimates.collect::<Map<_, _>>(),
            })
        };
        json!({
            "scenario": self.info.name,
            "program": self.info.program,
            "start": self.info.start,
            "doubts": self.doubts(),
            "runs": self.results.runs.iter().map(run).collect::<Vec<_>>(),
            "points": self.points.iter().zip(&self.info.points).map(point).collect::<Vec<_>>(),
            "findings": self.findings,
        })
    }

    /// How far to trust the results, if a real server's files tell.
    pub(super) fn trust(&self) -> Option<Trust<'a>> {
        let start = self.info.start.as_ref();
        let table = start.map(|start| {
            let point = self.points.iter().find(|point| point.runs[0].number == start.run);
            start.table(point.filter(|_| self.points.len() > 1).map(PointRuns::label).as_deref())
        });
        let notes = start.iter().flat_map(|it| it.verdict().into_iter().chain(it.sources.clone()));
        let doubts = self.doubts();
        (start.is_some() || !doubts.is_empty()).then(|| Trust {
            table,
            notes: Vec::from_iter(notes).join(" "),
            warning: start.and_then(|start| start.disagreement.as_deref()),
            doubts,
        })
    }

    /// What the files leave open, and where their evidence ends if memory is what is asked about.
    fn doubts(&self) -> Vec<String> {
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

    /// The tables to print in a terminal, and notes on those that are too long.
    fn terminal_tables(&self) -> (Vec<TextTable>, Vec<String>) {
        let tables = Tables { points: &self.points, width: TERMINAL_WIDTH };
        let (mut shown, mut notes) = (vec![tables.comparison().0], Vec::new());
        shown.extend(tables.stalls(CAUSES).filter(|it| it.rows.len() <= MOST_SECONDARY_ROWS));
        for breakdown in [GROUPS, NODES].into_iter().filter(|_| self.points.len() <= 2) {
            if breakdown.csv_file == GROUPS.csv_file && self.info.has_files() {
                shown.extend(tables.biggest_groups(MOST_GROUP_ROWS));
            } else if breakdown.rows(&self.points) <= MOST_SECONDARY_ROWS {
                shown.extend(match breakdown.csv_file == NODES.csv_file {
                    true => tables.nodes(),
                    false => tables.of_breakdown(breakdown, BREAKDOWN_METRICS),
                });
            } else {
                let (title, file) = (breakdown.title, breakdown.csv_file.file_name());
                notes.push(format!("The {title}s are too many to list here; {file} has them."));
            }
        }
        (shown, notes)
    }

    /// The listed settings that are the same at every point.
    fn fixed_settings(&self) -> String {
        let fixed = self.info.settings.iter().filter(|(_, values)| values.len() == 1);
        fixed.map(|(name, values)| format!("{name}={}", values[0])).collect::<Vec<_>>().join(", ")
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
                    "Means of {repeats} seeds ± their 95% interval, which is left out where it is below the last digit."
                ),
            ),
            (
                self.info.points.iter().any(|point| is_simulated(&point.policy)),
                match self.points.iter().flat_map(PointRuns::values).any(|it| is_simulated(it)) {
                    true => "† No Redis or Valkey server has this policy.",
                    false => "No Redis or Valkey server has this eviction policy.",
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
                "Full-size figures from a sample of the keys, which cannot tell latency or stalls."
                    .to_owned(),
            ),
            (
                repeats == 1 && points > 1,
                "One seed each, so small differences may be noise; --repeats 5 tells.".to_owned(),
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
        self.points.iter().filter_map(forecast).take(MOST_SECONDARY_ROWS).collect()
    }
}

/// A row as an object, in which whole numbers have no fraction.
fn figures(row: &Row, is_group: bool) -> Value {
    let number = |value: f64| if value.fract() == 0.0 { json!(value as i64) } else { json!(value) };
    let values = row.iter().filter(|(metric, _)| metric.per_group || !is_group);
    values.map(|(metric, value)| (metric.name, value.map_or(Value::Null, number))).collect()
}
