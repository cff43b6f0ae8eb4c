//! Lays the advice out for the terminal, and as Markdown.

use anstyle::Style;

use super::{Advice, Plan};
use crate::report::text::{capitalized, markdown_text, paragraph, printable};
use crate::report::{Place, Remedy, set_options};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
/// Of the open findings and of the doubts, those that the terminal shows.
const MOST_REMARKS: usize = 2;
const REDIS_CONF: &str = "In redis.conf, or with CONFIG SET:";

impl Plan {
    /// The steps outside redis.conf, and the risks that no run shows.
    fn steps(&self) -> Vec<String> {
        let step = |remedy: &Remedy| {
            let caveat = remedy.caveat.as_ref();
            let place = match remedy.place {
                Place::Application => "In the application",
                Place::Deployment => "On the servers",
                Place::Config | Place::Simulation => {
                    return caveat.map(|caveat| format!("With {}, {caveat}.", remedy.label));
                }
            };
            let caveat = caveat.map(|it| format!(" {}.", capitalized(it))).unwrap_or_default();
            Some(format!("{place}: {}.{caveat}", remedy.words))
        };
        self.remedies.iter().filter_map(step).collect()
    }
}

impl Advice<'_> {
    /// The options that make a run with the advice applied.
    fn options(&self, plan: &Plan) -> String {
        let set = self.start.iter().cloned().chain(plan.trial.set.clone()).collect();
        set_options(&set, plan.trial.duration_s)
    }

    /// With ANSI styles. If it is `verbose`, no finding or doubt is left out.
    pub fn terminal(&self, verbose: bool) -> String {
        let lines = |bullet: &str, texts: Vec<String>| {
            Vec::from_iter(texts.iter().map(|text| paragraph(bullet, text)))
        };
        let dim = |text: String| format!("{DIM}{}{DIM:#}", paragraph("", &text));
        let notes = [vec![self.starting_point()], self.footnotes()].concat().join(" ");
        let table = self.table(true).map(|table| table.terminal());
        let mut blocks = vec![
            vec![format!("{BOLD}{}{BOLD:#}", paragraph("", &self.answer().join(" ")))],
            table.into_iter().chain([dim(notes)]).chain(lines("", self.others())).collect(),
        ];
        if let Some(plan) = &self.plan {
            let conf = Vec::from_iter(plan.redis_conf().iter().map(|line| format!("    {line}")));
            let heading = (!conf.is_empty()).then(|| REDIS_CONF.to_owned());
            let options = dim(format!("For a run with these changes, add {}", self.options(plan)));
            blocks.push(
                heading
                    .into_iter()
                    .chain(conf)
                    .chain(lines("", plan.steps()))
                    .chain([options])
                    .collect(),
            );
        }
        let (mut findings, mut doubts) = (self.open_findings(), self.doubts());
        let all = findings.len() + doubts.len();
        if !verbose {
            findings.truncate(MOST_REMARKS);
            doubts.truncate(MOST_REMARKS - findings.len().min(MOST_REMARKS - 1));
        }
        let more = all - findings.len() - doubts.len();
        let more =
            (more > 0).then(|| dim(format!("--verbose shows {more} more of these remarks.")));
        blocks.push([lines("! ", findings), lines("? ", doubts), Vec::from_iter(more)].concat());
        blocks.retain(|block| !block.is_empty());
        Vec::from_iter(blocks.iter().map(|block| block.join("\n"))).join("\n\n")
    }

    /// The contents of `advice.md`.
    pub fn markdown(&self) -> String {
        let code = |text: &str| format!("    {}", printable(text));
        let mut blocks = vec![
            format!("# Advice for {}", markdown_text(&self.info.name)),
            markdown_text(&self.answer().join(" ")),
        ];
        if let Some(plan) = &self.plan {
            blocks.push("## What to change".to_owned());
            let conf = Vec::from_iter(plan.redis_conf().iter().map(|line| code(line)));
            if !conf.is_empty() {
                blocks.extend([REDIS_CONF.to_owned(), conf.join("\n")]);
            }
            blocks.extend(plan.steps().iter().map(|step| markdown_text(step)));
            blocks.extend([
                "For a run with these changes, add:".to_owned(),
                code(&self.options(plan)),
            ]);
        }
        blocks.push("## What was tried".to_owned());
        blocks.extend(self.table(false).map(|table| table.markdown()));
        blocks.push(markdown_text(
            &[vec![self.starting_point()], self.footnotes()].concat().join(" "),
        ));
        blocks.extend(self.others().iter().map(|line| markdown_text(line)));
        for (title, items) in
            [("Other findings", self.open_findings()), ("How far to trust it", self.doubts())]
        {
            let items = Vec::from_iter(items.iter().map(|it| format!("- {}", markdown_text(it))));
            if !items.is_empty() {
                blocks.extend([format!("## {title}"), items.join("\n")]);
            }
        }
        blocks.join("\n\n") + "\n"
    }
}
