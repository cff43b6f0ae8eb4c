//! `sim list`.

use clap::ValueEnum;
use clap::builder::styling::Style;

use super::{Verdict, terminal};
use crate::Result;
use crate::engine::Strategies;
use crate::engine::is_simulated;
use crate::measure::{SERIES, SUMMARY, Table};
use crate::report::text::paragraph;
use crate::scenario::{SHIPPED, Scenario};
use crate::server::{COSTS, DIRECTIVES, KeyChoice, Layout, Settings, Version};
use crate::workload::spec::Op;

/// Name the shipped scenarios, strategies, versions, settings and metrics
#[derive(clap::Args)]
pub struct ListOptions {
    /// List these topics [default: everything]
    #[arg(ignore_case = true)]
    topics: Vec<Topic>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Topic {
    Scenarios,
    #[value(alias = "policies")]
    Strategies,
    Versions,
    Settings,
    Commands,
    Costs,
    Metrics,
}

/// A title, and names with what they stand for.
type Section = (String, Vec<(String, String)>);

impl ListOptions {
    pub(super) fn execute(self) -> Result<Verdict> {
        let topics = if self.topics.is_empty() { Topic::value_variants() } else { &self.topics };
        let mut blocks = Vec::new();
        for topic in topics {
            blocks.extend(topic.sections()?.iter().map(lay_out));
        }
        terminal::print(blocks.join("\n\n"))?;
        Ok(Verdict::Passed)
    }
}

impl Topic {
    fn sections(self) -> Result<Vec<Section>> {
        let (strategies, defaults) = (Strategies::default(), Settings::default());
        let version = defaults.version;
        Ok(match self {
            Self::Scenarios => vec![section("Scenarios (--scenario NAME)", scenarios()?)],
            Self::Strategies => vec![
                section("Expiration strategies (--set expiration=NAME)", strategies.expirations()),
                section(
                    "Eviction policies (--set maxmemory-policy=NAME)",
                    strategies.evictions().filter(|(name, _)| !is_simulated(name)),
                ),
                section(
                    "Eviction policies that no server has",
                    strategies.evictions().filter(|(name, _)| is_simulated(name)),
                ),
            ],
            Self::Versions => {
                let versions = Version::modelled().map(|version| (version, mechanisms(version)));
                vec![section("Versions (--set version=NAME)", versions)]
            }
            Self::Settings => {
                let settings = DIRECTIVES.iter().map(|setting| {
                    let whose = if setting.real { "" } else { "; sim only" };
                    let default = Some(setting.show(&defaults)).filter(|it| !it.is_empty());
                    let default = default.as_deref().unwrap_or("none");
                    (setting.name, format!("{} [{default}{whose}]", setting.about))
                });
                let title = format!("Settings (--set NAME=VALUE), with the defaults of {version}");
                vec![section(&title, settings)]
            }
            Self::Commands => vec![section("Commands (\"op\" in traffic), by type", commands())],
            Self::Costs => {
                let costs = COSTS.iter().map(|cost| {
                    (cost.name, format!("{} [{}]", cost.about, cost.get(defaults.costs)))
                });
                let title = format!("Costs (--set costs.NAME=N), with the defaults of {version}");
                vec![section(&title, costs)]
            }
            Self::Metrics => vec![
                section("Metrics of a run (summary.csv, expect, --goal)", metrics(&SUMMARY)),
                section("Metrics over time (timeseries.csv)", metrics(&SERIES)),
            ],
        })
    }
}

fn section(title: &str, rows: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Section {
    let rows = rows.into_iter().map(|(name, about)| (name.to_string(), about.to_string()));
    (title.to_owned(), rows.collect())
}

fn scenarios() -> Result<Vec<(&'static str, String)>> {
    let described = |&(name, text)| Ok((name, Scenario::parse(name, text)?.description().into()));
    SHIPPED.iter().map(described).collect()
}

fn mechanisms(version: Version) -> String {
    let profile = version.profile();
    let cycle = match profile.key_choice {
        KeyChoice::Random => "draws random keys",
        KeyChoice::IndexSweep => "sweeps in bucket order",
        KeyChoice::ScanSweep => "sweeps in SCAN order",
    };
    let layout = match profile.layout {
        Layout::Separate => "key, value and TTL are allocated apart",
        Layout::KeyInObject => "key and TTL are inside the value's object",
        Layout::Bucketed => "buckets hold seven objects",
    };
    let default = if version == Version::default() { " [default]" } else { "" };
    format!("Active expiry {cycle}; {layout}{default}")
}

fn commands() -> Vec<(&'static str, String)> {
    let mut by_type: Vec<(&str, String)> = Vec::new();
    for op in Op::all() {
        let kind = op.needs.map_or("any", |kind| kind.word());
        match by_type.iter_mut().find(|(other, _)| *other == kind) {
            Some((_, names)) => *names += &format!(" {}", op.name),
            None => by_type.push((kind, op.name.to_owned())),
        }
    }
    by_type
}

fn metrics(table: &'static Table) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.metrics.iter().map(|metric| (metric.name, metric.about))
}

fn lay_out((title, rows): &Section) -> String {
    let bold = Style::new().bold();
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let rows = rows.iter().map(|(name, about)| paragraph(&format!("  {name:width$}  "), about));
    format!("{bold}{title}{bold:#}\n{}", rows.collect::<Vec<_>>().join("\n"))
}
