//! The comparison with the real server, as a table and in words.

use super::{ComparedFigure, Figure, StartComparison, StartPlan};
use crate::report::text::{TextTable, list};
use crate::scenario::Point;
use crate::units::{SECOND, Unit};

/// The others are in the JSON.
const MOST_NODES_SHOWN: usize = 8;

impl Figure {
    fn label(self) -> &'static str {
        match self {
            Self::UsedMemory => "Memory",
            Self::Keys => "Keys",
            Self::HitRate => "Hit rate",
            Self::ExpiredPerS => "Expiries",
            Self::EvictedPerS => "Evictions",
        }
    }

    fn unit(self) -> Unit {
        match self {
            Self::UsedMemory => Unit::Bytes,
            Self::Keys => Unit::Count,
            Self::HitRate => Unit::Share,
            Self::ExpiredPerS | Self::EvictedPerS => Unit::PerSecond,
        }
    }

    fn is_level(self) -> bool {
        matches!(self, Self::UsedMemory | Self::Keys)
    }
}

impl StartComparison {
    /// A row for the server and one for the run, which is named by `label` if there are others.
    pub fn table(&self, label: Option<&str>) -> TextTable {
        let titles = self.figures.iter().map(|figure| figure.name.label());
        let mut table = TextTable::new(["At the start"].into_iter().chain(titles), 1);
        let mut push = |title: String, of: &[ComparedFigure], value: fn(&ComparedFigure) -> f64| {
            let cells = self.figures.iter().map(|column| {
                let figure = of.iter().find(|figure| figure.name == column.name);
                figure.map_or("–".to_owned(), |figure| figure.name.unit().show(value(figure)))
            });
            table.push([title].into_iter().chain(cells));
        };
        let whole = if self.nodes.is_empty() { "On your server" } else { "On your cluster" };
        push(whole.to_owned(), &self.figures, |figure| figure.real);
        let title = label.map_or_else(|| "Simulated".to_owned(), |it| format!("Simulated, {it}"));
        push(title, &self.figures, |figure| figure.simulated);
        for (figures, number) in self.nodes.iter().zip(1..).take(MOST_NODES_SHOWN) {
            push(format!("On primary-{number}"), figures, |figure| figure.real);
            push("Simulated".to_owned(), figures, |figure| figure.simulated);
        }
        table
    }

    /// The table as a sentence.
    pub fn in_brief(&self, label: Option<&str>) -> String {
        let run = label.map_or_else(|| "The run".to_owned(), |it| format!("The run with {it}"));
        let pair = |figure: &ComparedFigure| {
            let [simulated, real] =
                [figure.simulated, figure.real].map(|it| figure.name.unit().show(it));
            let beside = if simulated == real { String::new() } else { format!(" (yours {real})") };
            format!("{} {simulated}{beside}", figure.name.label().to_lowercase())
        };
        let figures = Vec::from_iter(self.figures.iter().map(pair)).join(", ");
        let yours = if self.nodes.is_empty() { "server" } else { "cluster" };
        match self.departures.is_empty() {
            true => format!("{run} starts out like your {yours}: {figures}."),
            false => {
                format!("{run} starts with {figures}. {}", self.verdict().unwrap_or_default())
            }
        }
    }

    /// What to make of the table, unless the [`disagreement`](Self::disagreement) says that.
    pub fn verdict(&self) -> Option<String> {
        if self.departures.is_empty() {
            return self.disagreement.is_none().then(|| "They agree within the noise.".to_owned());
        }
        let departures = list(&self.departures, 4);
        Some(format!("The two need not agree, as this run has {departures}."))
    }
}

fn span(seconds: f64) -> String {
    Unit::Seconds.show(seconds.abs())
}

fn before_or_after(seconds: f64) -> String {
    format!("{} {} the run starts", span(seconds), if seconds < 0.0 { "before" } else { "after" })
}

/// Says which moments and spans the figures are of.
pub(super) fn sources(plan: &StartPlan, point: &Point, figures: &[ComparedFigure]) -> Vec<String> {
    let levels = &plan.levels;
    let mut sources = vec![match (&levels.reply, levels.apart) {
        (None, _) => "The server's figures are those in the dump.".to_owned(),
        (_, Some(apart)) => format!("Memory and keys are INFO's, {}.", before_or_after(apart)),
        _ if levels.at == 0 => "Memory and keys are at time zero.".to_owned(),
        _ => format!("Memory and keys are at {}.", span(levels.at as f64 / SECOND as f64)),
    }];
    let fitted = point.recorded.other_memory();
    if fitted > 0 && point.setup.settings.other_memory == fitted {
        let bytes = Unit::Bytes.show(fitted as f64);
        sources.push(match !point.recorded.has_real_nodes(&point.setup) {
            true => {
                format!("The run has {bytes} of other-memory, inferred from the server's figure.")
            }
            false => format!(
                "Each primary has the other-memory that its own figure shows, {bytes} on average."
            ),
        });
    }
    let has_rates = figures.iter().any(|figure| !figure.name.is_level());
    if let Some((window, info)) =
        plan.window.zip(point.recorded.info.as_ref()).filter(|_| has_rates)
    {
        let (own, real) = (span(window.seconds()), span(info.span().unwrap_or(0.0)));
        sources.push(match (window.is_simultaneous, &info.last) {
            (true, _) => format!("Rates are over the {real} between the two INFOs."),
            (false, Some(_)) => format!(
                "The simulated rates are of the first {own}; the server's are of another span, the \
                 {real} between the two INFOs."
            ),
            (false, None) => format!(
                "The simulated rates are of the first {own}; the server's are means since it \
                 started, {real} before. INFO from both ends of the capture compares like with like."
            ),
        });
    }
    sources
}

/// One sentence on the figures that disagree, with the likely cause of the first, which the others
/// tend to follow from.
pub(super) fn disagreement(
    plan: &StartPlan,
    point: &Point,
    figures: &[ComparedFigure],
    nodes: &[Vec<ComparedFigure>],
) -> Option<String> {
    let of_node = |(figures, number): (&Vec<_>, usize)| {
        disagreement_of(&format!("The simulated primary-{number}"), plan, point, figures)
    };
    disagreement_of("The simulation", plan, point, figures)
        .or_else(|| nodes.iter().zip(1..).find_map(of_node))
}

fn disagreement_of(
    subject: &str,
    plan: &StartPlan,
    point: &Point,
    figures: &[ComparedFigure],
) -> Option<String> {
    let mut off: Vec<_> = figures.iter().filter(|figure| !figure.agrees).collect();
    let causal_order = [
        Figure::Keys,
        Figure::UsedMemory,
        Figure::EvictedPerS,
        Figure::HitRate,
        Figure::ExpiredPerS,
    ];
    off.sort_by_key(|figure| causal_order.iter().position(|name| *name == figure.name));
    let cause = cause(off.first()?, plan, point);
    let phrases: Vec<_> = off.into_iter().map(phrase).collect();
    Some(format!("{subject} has {}, probably because {cause}.", list(&phrases, usize::MAX)))
}

fn phrase(figure: &ComparedFigure) -> String {
    let difference = figure.simulated - figure.real;
    let size = figure.name.unit().show(difference.abs());
    let word = |less, more| if difference < 0.0 { less } else { more };
    match figure.name {
        Figure::UsedMemory => format!("{size} {} memory", word("less", "more")),
        Figure::Keys => format!("{size} {} keys", word("fewer", "more")),
        Figure::HitRate => {
            let points = difference.abs() * 100.0;
            format!("a hit rate {points:.0} points {}", word("lower", "higher"))
        }
        Figure::ExpiredPerS => format!("{} expiries", word("fewer", "more")),
        Figure::EvictedPerS => format!("{} evictions", word("fewer", "more")),
    }
}

fn cause(figure: &ComparedFigure, plan: &StartPlan, point: &Point) -> String {
    let is_low = figure.simulated < figure.real;
    let is_simultaneous = plan.window.is_some_and(|window| window.is_simultaneous);
    if let Some(apart) = plan.levels.apart.filter(|_| figure.name.is_level()) {
        return format!("INFO was saved {}; save it with the other files", before_or_after(apart));
    }
    match figure.name {
        _ if point.recorded.dump.is_none() && (is_low || !figure.name.is_level()) => {
            "a capture shows only the keys that were used while it ran; add a dump with --dump"
        }
        Figure::Keys => "the files were taken at different times, or from different servers",
        Figure::UsedMemory if is_low => {
            "the server holds memory beside its keys, such as buffers and scripts; \
             --set other-memory=SIZE adds it"
        }
        Figure::UsedMemory => {
            "the server packs its values more tightly than these settings do; give its own with \
             --config"
        }
        _ if point.recorded.info.as_ref().is_some_and(|info| info.last.is_none()) => {
            "the server's means cover all its uptime, with its warm-up and other traffic"
        }
        _ if !is_simultaneous => {
            "the server's rates are of another span than the capture, with other traffic"
        }
        Figure::EvictedPerS => {
            "memory is so near the limit that a small error in it, or in clients' buffers, decides \
             how much is evicted"
        }
        Figure::HitRate if point.setup.settings.maxmemory > 0 && is_evicting(point) => {
            "the simulation evicts other keys than the server did"
        }
        Figure::HitRate | Figure::ExpiredPerS
            if point.recorded.dump.as_ref().is_some_and(|dump| dump.is_sample()) =>
        {
            "only a sample of the keys was captured, so it is not known which of those that are read \
             were there; `sim capture --rdb` takes them all"
        }
        Figure::HitRate | Figure::ExpiredPerS => {
            "keys changed between the dump and the capture, or the capture lacks commands; take \
             both at the same time"
        }
    }
    .to_owned()
}

fn is_evicting(point: &Point) -> bool {
    point.recorded.info.as_ref().is_some_and(|info| info.has_evicted())
}
