//! The sentences and the table of the advice.

use super::effects::{Effect, Effects};
use super::{Advice, Plan, Tried, Verdict};
use crate::report::text::{TERMINAL_WIDTH, TextTable, capitalized, list, shorten};
use crate::report::{Finding, PointRuns, Remedy, summary_metric};
use crate::units::Unit;

const MOST_ROWS: usize = 6;
/// Of a row's gains. All its costs are shown.
const MOST_GAINS: usize = 2;
/// The narrowest that the column of the remedies gets.
const LEAST_LABEL_WIDTH: usize = 16;

impl Effect {
    fn values(&self) -> [String; 2] {
        let unit = summary_metric(self.metric).unit;
        [self.from, self.to].map(|it| unit.show(if unit == Unit::Count { it.round() } else { it }))
    }

    fn cell(&self) -> String {
        let [from, to] = self.values();
        let shared_unit =
            to.rsplit_once(' ').and_then(|(_, unit)| from.strip_suffix(&format!(" {unit}")));
        format!("{} {} → {to}", self.title, shared_unit.unwrap_or(&from))
    }

    fn clause(&self) -> String {
        let [from, to] = self.values();
        format!("the {} from {from} to {to}", self.title)
    }
}

fn clauses(effects: &[Effect], most: usize) -> String {
    list(&Vec::from_iter(effects.iter().take(most).map(Effect::clause)), usize::MAX)
}

fn labels<'a>(remedies: impl IntoIterator<Item = &'a Remedy>) -> String {
    Vec::from_iter(remedies.into_iter().map(|it| it.label.as_str())).join(", ")
}

impl Advice<'_> {
    /// Two or three sentences: what is wrong, what to do, and what that gives.
    pub(super) fn answer(&self) -> Vec<String> {
        let Some(plan) = &self.plan else { return self.without_plan() };
        let is_addressed = |it: &&Finding| plan.addresses(it);
        let trouble = self.findings.iter().find(is_addressed).map(Finding::first_sentence);
        let steps = Vec::from_iter(plan.remedies.iter().map(|it| it.words.as_str())).join(", and ");
        let Effects { improves, worsens, .. } = &plan.effects;
        let cost = match &worsens[..] {
            [] => ", at no notable cost in the simulation".to_owned(),
            _ => format!(", but also takes {}", clauses(worsens, usize::MAX)),
        };
        let subject = if plan.remedies.len() > 1 { "Together that takes" } else { "That takes" };
        vec![
            trouble.map_or_else(|| self.state(), str::to_owned),
            format!("{}.", capitalized(&steps)),
            format!("{subject} {}{cost}.", clauses(improves, MOST_GAINS + 1)),
        ]
    }

    fn without_plan(&self) -> Vec<String> {
        let has_trade_offs = self.tried.iter().any(|it| it.verdict == Verdict::TradeOff);
        let tried = match (self.tried.len(), has_trade_offs) {
            (0, _) => "No remedy that sim can try applies here.",
            (_, true) => "No remedy that was tried clearly gains more than it costs.",
            (_, false) => "No remedy that was tried gains enough to matter.",
        };
        match self.findings.iter().find(|it| !it.is_about_the_run()) {
            Some(finding) => [finding.first_sentence(), tried, "The findings below tell more."]
                .map(str::to_owned)
                .into(),
            None => vec!["Nothing needs to change.".to_owned(), self.state(), tried.to_owned()],
        }
    }

    fn state(&self) -> String {
        let run = PointRuns { swept: &[], runs: &self.baseline.runs };
        let figures = [
            ("used_memory_peak", "used memory peaks at {}"),
            ("stale_bytes_mean", "expired keys hold {} on average"),
            ("fresh_hit_rate", "{} of reads hit"),
            ("longest_stall_ms", "the longest stall is {}"),
        ];
        let is_estimated = self.info.points[0].is_estimated;
        let known = figures.iter().filter(|(name, _)| {
            run.mean(name) > 0.0 && !(is_estimated && *name == "longest_stall_ms")
        });
        let clauses =
            Vec::from_iter(known.map(|(name, words)| words.replace("{}", &run.show(name))));
        format!("{}.", capitalized(&list(&clauses, usize::MAX)))
    }

    /// What the remedies were compared with.
    pub(super) fn starting_point(&self) -> String {
        let run = PointRuns { swept: &[], runs: &self.baseline.runs };
        let values =
            Vec::from_iter(self.start.iter().map(|(name, value)| format!("{name}={value}")));
        let chosen = match &values[..] {
            [] => String::new(),
            _ => format!(
                " with {}, the first of the sweep that a real server can have",
                values.join(", ")
            ),
        };
        let (span, version) = (Unit::Seconds.show(run.duration()), &self.info.points[0].version);
        format!("Compared with {span} of {version}{chosen}.")
    }

    fn ranked(&self) -> impl Iterator<Item = &Tried> {
        self.tried.iter().filter(|it| it.verdict != Verdict::NoGain)
    }

    /// The remedies that gain anything, and the chosen ones together. In the terminal each effect
    /// has a line of its own.
    pub(super) fn table(&self, is_for_terminal: bool) -> Option<TextTable> {
        let most = if is_for_terminal { MOST_ROWS } else { usize::MAX };
        let mut rows = Vec::from_iter((1..).zip(self.ranked().take(most)).map(|(rank, it)| {
            let rank =
                if it.verdict == Verdict::Worthwhile { rank.to_string() } else { "~".to_owned() };
            (rank, it.remedy.label.clone(), &it.effects)
        }));
        if let Some(plan) = self.plan.as_ref().filter(|plan| plan.remedies.len() > 1) {
            rows.push((String::new(), "the advice as a whole".to_owned(), &plan.effects));
        }
        let mut table = TextTable::new(["#", "Change", "Improves", "Worsens"], 4);
        for (rank, label, Effects { improves, worsens, .. }) in rows {
            let [mut gains, costs] =
                [improves, worsens].map(|it| Vec::from_iter(it.iter().map(Effect::cell)));
            if !is_for_terminal {
                table.push([rank, label, gains.join("; "), costs.join("; ")]);
                continue;
            }
            gains.truncate(MOST_GAINS.max(costs.len()));
            let columns = [vec![rank], vec![label], gains, costs];
            for line in 0..columns.iter().map(Vec::len).max()? {
                table.push(columns.iter().map(|cells| cells.get(line).map_or("", String::as_str)));
            }
        }
        if is_for_terminal {
            fit_labels(&mut table);
        }
        (!table.rows.is_empty()).then_some(table)
    }

    /// What a reader of the table must know, and what is not in it.
    pub(super) fn footnotes(&self) -> Vec<String> {
        let effects =
            || self.ranked().flat_map(|it| it.effects.improves.iter().chain(&it.effects.worsens));
        let terms = [
            ("stale", "Stale memory is held by keys that have expired but are not yet deleted."),
            ("stall", "In a stall no client is answered."),
            ("RSS", "RSS is the RAM that the process holds."),
            ("event", "Event delay is how late the typical `expired` event comes."),
        ];
        let terms = terms.iter().filter(|(term, _)| effects().any(|it| it.title.contains(term)));
        let mut notes = Vec::from_iter(terms.map(|(_, meaning)| (*meaning).to_owned()));
        if self.ranked().take(MOST_ROWS).any(|it| it.verdict == Verdict::TradeOff) {
            notes.push(
                "~ marks a trade-off: the gain does not clearly outweigh the cost, or does not last."
                    .into(),
            );
        }
        let longer = self.ranked().filter_map(|it| it.remedy.duration_s).max();
        notes.extend(longer.map(|seconds| {
            format!(
                "A new TTL or jitter is compared over a longer run (up to {}), so that the keys get to expire; hence its other starting figures.",
                Unit::Seconds.show(seconds as f64)
            )
        }));
        notes
    }

    /// The remedies that have no row, a line for each reason.
    pub(super) fn others(&self) -> Vec<String> {
        let line = |start: &str, labels: String| {
            (!labels.is_empty()).then(|| format!("{start}: {labels}."))
        };
        let useless = self.tried.iter().filter(|it| it.verdict == Verdict::NoGain);
        let redundant = self.plan.iter().flat_map(|plan| &plan.redundant);
        let lower = self.ranked().skip(MOST_ROWS).map(|it| &it.remedy);
        let lines = [
            line("Not worth adding to the advice", labels(redundant.clone())),
            line(
                "Lower in the ranking",
                labels(lower.filter(|remedy| redundant.clone().all(|it| it != *remedy))),
            ),
            line("Tried, and did not help", labels(useless.map(|it| &it.remedy))),
            line(
                "Could not be simulated (advice.json says why)",
                labels(self.refused.iter().map(|it| &it.0)),
            ),
        ];
        lines.into_iter().flatten().collect()
    }

    /// The findings that the advice leaves as they are.
    pub(super) fn open_findings(&self) -> Vec<String> {
        let is_open = |it: &&Finding| self.plan.as_ref().is_none_or(|plan| !plan.addresses(it));
        let describe = |finding: &Finding| {
            format!("{}. {}", finding.title, finding.text_with(|remedy| !remedy.can_be_tried()))
        };
        self.findings.iter().filter(is_open).map(describe).collect()
    }

    /// Why the baseline may not be like the real server.
    pub(super) fn doubts(&self) -> Vec<String> {
        let disagreement = self.info.start.iter().filter_map(|start| start.disagreement.clone());
        disagreement.chain(self.info.doubts.iter().cloned()).collect()
    }
}

impl Plan {
    /// Whether it has a remedy of the finding, or moves what one of those would.
    fn addresses(&self, finding: &Finding) -> bool {
        let is_improved = |wanted: &str| {
            let is_alike = |it: &str| {
                ["stale_bytes", "stall"]
                    .iter()
                    .any(|part| it.contains(part) && wanted.contains(part))
            };
            self.effects.improves.iter().any(|it| it.metric == wanted || is_alike(it.metric))
        };
        let is_met = |wanted: &Remedy| {
            wanted.metric.is_some_and(is_improved)
                || self.remedies.iter().any(|it| it.set == wanted.set)
        };
        !finding.is_about_the_run() && finding.remedies.iter().any(is_met)
    }
}

/// Moves the end of a label that is too wide to the line below, or cuts it if there is none free.
fn fit_labels(table: &mut TextTable) {
    let widest = table.rows.iter().map(|row| row[1].chars().count()).max().unwrap_or(0);
    let room = (widest + TERMINAL_WIDTH).saturating_sub(table.width()).max(LEAST_LABEL_WIDTH);
    let mut at = 0;
    while at < table.rows.len() {
        let label = table.rows[at][1].clone();
        let spaces = label.match_indices(' ').map(|(at, _)| at);
        let split =
            spaces.take_while(|&at| at <= room).last().filter(|_| label.chars().count() > room);
        table.rows[at][1] = shorten(&label[..split.unwrap_or(label.len())], room);
        if let Some(split) = split {
            if table.rows.get(at + 1).is_none_or(|next| !next[1].is_empty()) {
                table.rows.insert(at + 1, vec![String::new(); table.header.len()]);
            }
            table.rows[at + 1][1] = label[split + 1..].to_owned();
        }
        at += 1;
    }
}
