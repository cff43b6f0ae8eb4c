//! `report.html` and `report.md`.

use askama::Template;

use super::answer::Answer;
use super::overview::Trust;
use super::point::in_sentence;
use super::tables::{BREAKDOWN_METRICS, EVICTION, EXPIRY, GROUPS, MISSES, NODES, RESIDENT, Tables};
use super::text::{TextTable, code_spans, list, markdown_prose, markdown_text, shell_word};
use super::{Finding, Overview, Plot, ScenarioInfo, verdicts};
use crate::measure::Metric;
use crate::server::Directive;

/// The characters that a row of a table may take on the page.
const PAGE_WIDTH: usize = 132;
/// The rows for each point in the table of the groups in a user's files.
const MOST_GROUP_ROWS: usize = 20;

/// The findings whose advice opens the report.
const MOST_RECOMMENDATIONS: usize = 3;

/// A chart, drawn for a page and for a phone.
pub struct Figure<'a> {
    pub plot: &'a Plot,
    pub svg: String,
    pub narrow_svg: String,
}

/// The contents of a report.
pub struct ReportContents<'a> {
    info: &'a ScenarioInfo,
    answer: &'a Answer,
    /// What a reader of the answer's table must know.
    answer_notes: Vec<String>,
    reasons: Vec<String>,
    trust: Option<Trust<'a>>,
    /// The comparison with the real server as a sentence, if there is nothing to warn of.
    start_in_brief: Option<String>,
    first_findings: &'a [Finding],
    /// The title of each finding that has advice, then what is wrong and what to do.
    recommendations: Vec<(&'a str, String)>,
    /// What stands in their place if there are none.
    without_recommendation: &'static str,
    advise_command: String,
    leading_figures: &'a [Figure<'a>],
    findings: &'a [Finding],
    comparison: TextTable,
    comparison_notes: Vec<String>,
    verdicts: Vec<String>,
    other_figures: &'a [Figure<'a>],
    causes: Vec<(String, TextTable)>,
    causes_notes: Vec<String>,
    algorithms: Vec<String>,
    settings: TextTable,
}

#[derive(Template)]
#[template(path = "report.html", config = "src/report/templates/askama.toml")]
struct Html<'a> {
    it: &'a ReportContents<'a>,
}

#[derive(Template)]
#[template(path = "report.md", config = "src/report/templates/askama.toml", escape = "none")]
struct Markdown<'a> {
    it: &'a ReportContents<'a>,
    /// Longer than any run of backticks that it must hold.
    fence: String,
}

impl<'a> ReportContents<'a> {
    pub fn new(
        overview: &'a Overview,
        (leading_figures, other_figures): (&'a [Figure], &'a [Figure]),
    ) -> Self {
        let tables = Tables { points: &overview.points, width: PAGE_WIDTH };
        let (comparison, metrics) = tables.comparison();
        let causes = causes(&tables, overview.info.has_files());
        let general_notes = overview.footnotes(&[]);
        let mut causes_notes = overview.footnotes(&Vec::from_iter(causes.iter().map(|it| &it.1)));
        causes_notes.retain(|note| !general_notes.contains(note));
        let mut settings = TextTable::new(["Setting", "Value"], 2);
        overview
            .info
            .settings
            .iter()
            .for_each(|(name, values)| settings.push([name, &list(values, 16)]));
        let (first_findings, findings) =
            overview.findings.split_at(overview.findings.partition_point(Finding::comes_first));
        let (info, answer, trust) = (overview.info, &overview.answer, overview.trust());
        let agreeing = trust.as_ref().filter(|trust| trust.warning.is_none());
        let start_in_brief = agreeing.and_then(|trust| trust.in_brief.clone());
        let real = || overview.findings.iter().filter(|finding| finding.holds_for_real_servers);
        let recommendations = real().filter_map(|it| {
            Some((it.title, format!("{} {}", it.first_sentence(), it.recommendation()?)))
        });
        let terms = answer.terms.iter().map(|term| (*term).to_owned());
        let reasons = answer.reasons.iter().cloned().chain(overview.hot_node());
        let steps = verdicts::by_step(&overview.points, &metrics);
        Self {
            info,
            answer,
            answer_notes: terms.chain(overview.footnotes(&[&answer.table])).collect(),
            reasons: reasons.chain(overview.forecasts()).collect(),
            start_in_brief,
            trust,
            first_findings,
            recommendations: recommendations.take(MOST_RECOMMENDATIONS).collect(),
            without_recommendation: match (info.points.iter().any(|it| it.is_real()), real().next())
            {
                (false, _) => "None, since no Redis or Valkey server can be set up like this.",
                (true, None) => {
                    "Nothing needs to change: sim finds no trouble for a real server here."
                }
                (true, Some(_)) => "No setting needs to change, but read the findings.",
            },
            advise_command: advise_command(&info.command),
            leading_figures,
            findings,
            comparison_notes: [glossary(overview, &metrics), overview.footnotes(&[&comparison])]
                .concat(),
            verdicts: [steps, verdicts::by_metric(&tables, &metrics)].concat(),
            comparison,
            other_figures,
            causes,
            causes_notes,
            algorithms: overview.algorithms(),
            settings,
        }
    }

    fn without_findings(&self) -> &'static str {
        match self.first_findings {
            [] => "The figures show none of the troubles that sim looks for.",
            _ => "None but those at the top.",
        }
    }

    /// One page that needs no other file.
    pub fn html(&self) -> String {
        Html { it: self }.to_string()
    }

    /// Markdown that links to the PNG files.
    pub fn markdown(&self) -> String {
        let ticks = self.info.command.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        Markdown { it: self, fence: "`".repeat(ticks.max(2) + 1) }.to_string() + "\n"
    }
}

/// `sim advise` with the options of a run's command, but for the one that it lacks.
fn advise_command(run: &str) -> String {
    let options = shlex::split(run).unwrap_or_default().into_iter().skip(1);
    let options = options.filter(|it| it != "--notifications");
    options.fold("sim advise".to_owned(), |command, it| format!("{command} {}", shell_word(&it)))
}

/// The tables of causes that have something to say, each with its heading.
fn causes(tables: &Tables, has_files: bool) -> Vec<(String, TextTable)> {
    let whole = [
        ("The biggest key patterns", tables.biggest_groups(MOST_GROUP_ROWS).filter(|_| has_files)),
        ("Why reads missed", tables.of_points(MISSES)),
        ("How keys expired", tables.of_points(EXPIRY)),
        ("What maxmemory did", tables.of_points(EVICTION)),
        ("RAM that the process holds (RSS)", tables.of_points(RESIDENT)),
        ("The longest stall", tables.stalls(&["longest_stall_at_s", "busy_pct"])),
    ];
    let kind = if has_files { "pattern" } else { "group" };
    let by_part = [
        (format!("Key {kind}s"), BREAKDOWN_METRICS),
        (format!("Why each {kind}'s reads missed"), MISSES),
        (format!("How each {kind}'s keys expired"), EXPIRY),
        (format!("What maxmemory did to each {kind}"), EVICTION),
    ];
    let by_part =
        by_part.map(|(title, metrics)| (title, GROUPS, tables.of_breakdown(GROUPS, metrics)));
    let by_part = by_part.into_iter().chain([("Nodes".to_owned(), NODES, tables.nodes())]);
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
