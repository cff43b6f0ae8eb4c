//! The results as a terminal shows them, with ANSI styles.

use anstyle::{AnsiColor, Style};

use super::answer::MOST_GROUP_ROWS;
use super::overview::Trust;
use super::scenario_info::ScenarioInfo;
use super::tables::{BREAKDOWN_METRICS, CAUSES, GROUPS, NODES, Tables};
use super::text::{TERMINAL_WIDTH, TextTable, paragraph};
use super::{Finding, Overview};

/// The most rows of a secondary table.
const MOST_SECONDARY_ROWS: usize = 16;
/// The findings that are shown without `--verbose`.
const MOST_FINDINGS: usize = 3;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const WARNING: Style = AnsiColor::Yellow.on_default();

fn styled(style: Style, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") }
}

fn lines<T: AsRef<str>>(bullet: &str, texts: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(texts.into_iter().map(|it| paragraph(bullet, it.as_ref()))).join("\n")
}

fn joined(gap: &str, parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(gap)
}

fn highlighted(Finding { title, text, .. }: &Finding) -> String {
    let title = format!("{title}.");
    paragraph("! ", &format!("{title} {text}")).replacen(&title, &styled(WARNING.bold(), &title), 1)
}

impl Overview<'_> {
    /// The answer, its table and the findings. If it is `verbose`, also the settings and all tables.
    pub fn terminal(&self, verbose: bool) -> String {
        let ScenarioInfo { name, description, .. } = self.info;
        let title =
            if description.is_empty() { name.clone() } else { format!("{name}: {description}") };
        let (first, mut others): (Vec<_>, Vec<_>) =
            self.findings.iter().partition(|it| it.comes_first());
        let all = others.len();
        if !verbose {
            let has_real = self.info.points.iter().any(|point| point.is_real());
            others.retain(|it| it.holds_for_real_servers || !has_real);
            others.truncate(MOST_FINDINGS);
        }

        let answer = paragraph("", &self.answer.sentences.join(" "));
        let mut blocks = vec![format!("{}\n{answer}", styled(BOLD, &paragraph("", &title)))];
        blocks.extend(first.into_iter().map(highlighted));
        blocks.extend(self.trust().map(|trust| Self::trust_block(trust, verbose)));
        if verbose {
            blocks.push(lines("", [self.fixed_settings()].into_iter().chain(self.algorithms())));
            let (tables, left_out) = self.terminal_tables();
            blocks.extend(tables.iter().map(TextTable::terminal));
            let footnotes = [self.footnotes(&Vec::from_iter(&tables)), left_out].concat();
            blocks.push(styled(DIM, &lines("", footnotes)));
        } else {
            let footnotes = self.footnotes(&[&self.answer.table]);
            let footnotes =
                self.answer.terms.iter().copied().chain(footnotes.iter().map(|it| &it[..]));
            let footnotes = styled(DIM, &lines("", footnotes));
            blocks.push(joined("\n", [self.answer.table.terminal(), footnotes]));
        }
        let remarks =
            self.answer.reasons.iter().cloned().chain(self.hot_node()).chain(self.forecasts());
        let under_tables = joined("\n", blocks.pop().into_iter().chain([lines("- ", remarks)]));
        blocks.push(under_tables);
        let more = match all - others.len() {
            0 => String::new(),
            1 => ", and one more finding".to_owned(),
            count => format!(", and {count} more findings"),
        };
        blocks.extend(others.into_iter().map(highlighted));
        if !verbose {
            blocks.push(styled(
                DIM,
                &format!("--verbose shows the settings and more figures{more}."),
            ));
        }
        joined("\n\n", blocks)
    }

    /// A start that agrees with the real server takes one sentence, unless it is `verbose`.
    fn trust_block(trust: Trust, verbose: bool) -> String {
        let comparison = match trust.in_brief.filter(|_| !verbose && trust.warning.is_none()) {
            Some(sentence) => paragraph("", &sentence),
            None => {
                let table = trust.table.as_ref().map(TextTable::terminal).unwrap_or_default();
                joined("\n", [table, styled(DIM, &paragraph("", &trust.notes))])
            }
        };
        let warning = styled(WARNING, &lines("! ", trust.warning));
        joined("\n", [comparison, warning, lines("? ", trust.doubts)])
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
}
