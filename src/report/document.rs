//! `report.html` and `report.md`.

use askama::Template;

use super::answer::Answer;
use super::overview::Trust;
use super::point::in_sentence;
use super::tables::{BREAKDOWN_METRICS, EVICTION, EXPIRY, GROUPS, MISSES, NODES, RESIDENT, Tables};
use super::text::{TextTable, list, markdown_text};
use super::{Finding, Overview, Plot, ScenarioInfo, verdicts};
use crate::measure::Metric;
use crate::server::Directive;

/// The characters that a row of a table may take on the page.
const PAGE_WIDTH: usize = 132;
/// The rows for each point in the table of the groups in a user's files.
const MOST_GROUP_ROWS: usize = 20;

/// The contents of a report.
pub struct ReportContents<'a> {
    info: &'a ScenarioInfo,
    trust: Option<Trust<'a>>,
    forecasts: Vec<String>,
    first_findings: &'a [Finding],
    findings: &'a [Finding],
    algorithms: Vec<String>,
    comparison: TextTable,
    glossary: Vec<String>,
    footnotes: Vec<String>,
    steps: Vec<String>,
    verdicts: Vec<String>,
    causes: Vec<(String, TextTable)>,
    settings: TextTable,
    plots: &'a [Plot],
}

#[derive(Template)]
#[template(path = "report.html", config = "src/report/templates/askama.toml")]
struct Html<'a> {
    it: &'a ReportContents<'a>,
    svgs: &'a [String],
}

#[derive(Template)]
#[template(path = "report.md", config = "src/report/templates/askama.toml", escape = "none")]
struct Markdown<'a> {
    it: &'a ReportContents<'a>,
    /// Longer than any run of backticks that it must hold.
    fence: String,
}

impl<'a> ReportContents<'a> {
    pub fn new(overview: &'a Overview, plots: &'a [Plot]) -> Self {
        let tables = Tables { points: &overview.points, width: PAGE_WIDTH };
        let (comparison, metrics) = tables.comparison();
        let causes = causes(&tables, overview.info.has_files());
        let all: Vec<&TextTable> =
            causes.iter().map(|(_, table)| table).chain([&comparison]).collect();
        let mut settings = TextTable::new(["Setting", "Value"], 2);
        overview
            .info
            .settings
            .iter()
            .for_each(|(name, values)| settings.push([name, &list(values, 16)]));
        let (first_findings, findings) =
            overview.findings.split_at(overview.findings.partition_point(Finding::comes_first));
        Self {
            info: overview.info,
            trust: overview.trust(),
            forecasts: overview.hot_node().into_iter().chain(overview.forecasts()).collect(),
            first_findings,
            findings,
            algorithms: overview.algorithms(),
            footnotes: overview.footnotes(&all),
            steps: verdicts::by_step(&overview.points, &metrics),
            verdicts: verdicts::by_metric(&tables, &metrics),
            glossary: glossary(overview, &metrics),
            comparison,
            causes,
            settings,
            plots,
        }
    }

    /// One page that needs no other file. `svgs` are those of the plots.
    pub fn html(&self, svgs: &[String]) -> String {
        Html { it: self, svgs }.to_string()
    }

    /// Markdown that links to the PNG files.
    pub fn markdown(&self) -> String {
        let ticks = self.info.command.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        Markdown { it: self, fence: "`".repeat(ticks.max(2) + 1) }.to_string() + "\n"
    }
}

/// The tables of causes that have something to say, each with its heading.
fn causes(tables: &Tables, has_files: bool) -> Vec<(String, TextTable)> {
    let whole = [
        ("The biggest key groups", tables.biggest_groups(MOST_GROUP_ROWS).filter(|_| has_files)),
        ("Why reads missed", tables.of_points(MISSES)),
        ("How keys expired", tables.of_points(EXPIRY)),
        ("What the memory limit did", tables.of_points(EVICTION)),
        ("Resident memory", tables.of_points(RESIDENT)),
        ("The longest stall", tables.stalls(&["longest_stall_at_s", "busy_pct"])),
    ];
    let by_part = [
        ("Key groups", GROUPS, BREAKDOWN_METRICS),
        ("Why each group's reads missed", GROUPS, MISSES),
        ("How each group's keys expired", GROUPS, EXPIRY),
        ("What the memory limit did to each group", GROUPS, EVICTION),
    ];
    let by_part = by_part.map(|(title, of, metrics)| (title, of, tables.of_breakdown(of, metrics)));
    let by_part = by_part.into_iter().chain([("Nodes", NODES, tables.nodes())]);
    let by_part = by_part.filter_map(|(title, breakdown, table)| {
        let table = table?;
        let (shown, all) = (table.rows.len(), breakdown.rows(tables.points));
        let cut = format!(
            " (the first {shown} of {all} rows; {} has all)",
            breakdown.csv_file.file_name()
        );
        Some((format!("{title}{}", if shown < all { &cut } else { "" }), table))
    });
    let whole = whole.into_iter().filter_map(|(title, table)| Some((title.to_owned(), table?)));
    whole.chain(by_part).collect()
}

/// Explains the swept settings and the comparison's terms.
fn glossary(overview: &Overview, metrics: &[&Metric]) -> Vec<String> {
    let swept = overview.results.swept.iter().map(|name| name.trim_start_matches("server."));
    let settings = swept.filter_map(|name| Directive::named(name).ok());
    let settings = settings.map(|it| format!("{}: {}.", it.name, in_sentence(it.about)));
    settings.chain(Answer::terms_of(metrics).into_iter().map(str::to_owned)).collect()
}
