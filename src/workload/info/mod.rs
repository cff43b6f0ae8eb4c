//! Reads the saved output of INFO: one reply, or several of one server, which give rates.

mod nodes;
pub(crate) mod prometheus;
mod snapshot;

pub use snapshot::{Counter, Database, Snapshot};

use super::Input;
use super::stream::read_text;
use crate::server::Settings;
use crate::units::UnixMillis;
use crate::{Error, Result};

/// A reply to INFO, and the file that it is in.
type Reply = (Snapshot, Input);

const REMEDY: &str = "save all of `redis-cli info`";

/// Whether `head` is the start of INFO's output, or of one of its sections.
pub(crate) fn recognises(head: &[u8]) -> bool {
    const FIELDS: [&str; 5] =
        ["redis_version:", "used_memory:", "# Keyspace", "db0:keys=", "total_commands_processed:"];
    let head = String::from_utf8_lossy(head).replace("\"# Server\\r\\n", "\n");
    head.split(['\r', '\n'])
        .any(|line| FIELDS.iter().any(|field| line.trim_start().starts_with(field)))
}

/// What one server reported of itself, or the primaries of a cluster together.
#[derive(Debug, Clone)]
pub struct ServerInfo {
    /// The earliest reply.
    pub first: Snapshot,
    /// The latest, if there is a later one.
    pub last: Option<Snapshot>,
    pub(crate) inputs: Vec<Input>,
    /// Each primary, if there are several.
    nodes: Vec<Self>,
    /// The files of replicas that add nothing.
    left_out: Vec<Input>,
}

impl ServerInfo {
    /// Reads the replies in `inputs`, which may come in any order.
    pub fn read(inputs: &[Input]) -> Result<Self> {
        let (replies, inputs) = Self::replies(inputs)?;
        Self::of_replies(replies, inputs)
    }

    /// Each reply with its file, and all the files.
    fn replies(inputs: &[Input]) -> Result<(Vec<Reply>, Vec<Input>)> {
        let inputs = inputs.iter().map(Input::keep).collect::<Result<Vec<_>>>()?;
        let mut replies = Vec::new();
        for input in &inputs {
            let found = checked_replies(&read_text(input)?).map_err(|error| error.at(input))?;
            replies.extend(found.into_iter().map(|reply| (reply, input.clone())));
        }
        Ok((replies, inputs))
    }

    fn of_replies(mut replies: Vec<(Snapshot, Input)>, inputs: Vec<Input>) -> Result<Self> {
        let order = |reply: &Snapshot| (reply.uptime().map(|it| it as u64), reply.time());
        replies.sort_by_key(|(reply, _)| order(reply));
        for ((earlier, one), (later, other)) in replies.iter().zip(replies.iter().skip(1)) {
            let (one, other) = (one.to_string(), other.to_string());
            let place = if one == other { one } else { format!("{one} and {other}") };
            check_sequence(earlier, later).map_err(|error| error.at(place))?;
        }
        let mut replies = replies.into_iter().map(|(reply, _)| reply);
        let first = replies.next().ok_or_else(|| Error::input("give at least one file of INFO"))?;
        let last = replies.next_back().filter(|last| seconds_between(&first, last).is_some());
        Ok(Self { first, last, inputs, nodes: Vec::new(), left_out: Vec::new() })
    }

    /// The latest reply, which may be the only one.
    pub fn latest(&self) -> &Snapshot {
        self.last.as_ref().unwrap_or(&self.first)
    }

    /// The reply that is nearest to `time`, as far as that is known.
    pub(crate) fn nearest_to(&self, time: Option<UnixMillis>) -> &Snapshot {
        let distance =
            |it: &Snapshot| time.and_then(|at| it.seconds_after(at)).map_or(f64::MAX, f64::abs);
        self.last
            .as_ref()
            .filter(|last| distance(last) < distance(&self.first))
            .unwrap_or(&self.first)
    }

    /// Whether the server has evicted a key since it started.
    pub fn has_evicted(&self) -> bool {
        self.latest().total(Counter::Evicted).is_some_and(|keys| keys > 0)
    }

    /// The seconds that counts and rates cover: between the replies, or else since the server
    /// started.
    pub fn span(&self) -> Option<f64> {
        match &self.last {
            Some(last) => seconds_between(&self.first, last),
            None => self.first.uptime().map(|seconds| seconds.max(1.0)),
        }
    }

    /// How much a counter rose in that [`span`](Self::span).
    pub fn count(&self, counter: Counter) -> Option<u64> {
        if !self.nodes.is_empty() {
            return self
                .nodes
                .iter()
                .try_fold(0, |sum, it| Some(it.count(counter)?.saturating_add(sum)));
        }
        let before = if self.last.is_some() { self.first.total(counter)? } else { 0 };
        self.latest().total(counter)?.checked_sub(before)
    }

    /// The same for each second.
    pub fn rate(&self, counter: Counter) -> Option<f64> {
        self.nodes().iter().map(|node| Some(node.count(counter)? as f64 / node.span()?)).sum()
    }

    /// The share of reads that found their key in that span, if there were any.
    pub fn hit_rate(&self) -> Option<f64> {
        let hits = self.count(Counter::Hits)? as f64;
        let reads = hits + self.count(Counter::Misses)? as f64;
        (reads > 0.0).then(|| hits / reads)
    }
}

fn checked_replies(text: &str) -> Result<Vec<Snapshot>> {
    let replies = Snapshot::parse_all(text)?;
    if replies.is_empty() {
        let is_refusal = ["NOAUTH", "NOPERM", "WRONGPASS"].iter().any(|it| text.contains(it));
        let cause = if is_refusal {
            "it holds the server's refusal, not its INFO; log in as a user who may call INFO, and"
        } else {
            "it is not the output of INFO;"
        };
        return Err(Error::input(format!("{cause} {REMEDY}")));
    }
    for reply in &replies {
        if reply.number("used_memory").is_none() {
            return Err(Error::input(format!("this INFO has no `used_memory`; {REMEDY}")));
        }
        let mut settings = Settings::default();
        for (name, value) in reply.settings() {
            settings.set(name, &value).map_err(|error| error.at(name))?;
        }
    }
    Ok(replies)
}

/// None if the replies are of the same moment, as far as they tell.
fn seconds_between(earlier: &Snapshot, later: &Snapshot) -> Option<f64> {
    let by_uptime = later.uptime()? - earlier.uptime()?;
    let by_clock = earlier.time().and_then(|time| later.seconds_after(time));
    Some(by_clock.unwrap_or(by_uptime)).filter(|&seconds| seconds > 0.0)
}

/// Whether the replies are of two servers, or of one before and after a restart.
fn is_other_server(earlier: &Snapshot, later: &Snapshot) -> bool {
    /// Uptime is in whole seconds, of a clock that the server reads only now and then.
    const SLACK: f64 = 5.0;
    let differ = |name| earlier.text(name).zip(later.text(name)).is_some_and(|(a, b)| a != b);
    let started = |reply: &Snapshot| Some(reply.time()? as f64 / 1e3 - reply.uptime()?);
    let started_apart =
        started(earlier).zip(started(later)).is_some_and(|(a, b)| (a - b).abs() > SLACK);
    started_apart || ["run_id", "redis_version", "valkey_version"].into_iter().any(differ)
}

/// Fails unless the counters of `later` go on from those of `earlier`.
fn check_sequence(earlier: &Snapshot, later: &Snapshot) -> Result<()> {
    if is_other_server(earlier, later) {
        return Err(Error::input(
            "these INFOs are of different servers, or the server restarted between them; give \
             those of one server since its last start, or of the primaries of one cluster",
        ));
    }
    if earlier != later && earlier.uptime().and(later.uptime()).is_none() {
        return Err(Error::input(format!(
            "without `uptime_in_seconds`, the time between these INFOs is unknown; {REMEDY}"
        )));
    }
    let fell = |&it: &Counter| earlier.total(it).zip(later.total(it)).is_some_and(|(a, b)| b < a);
    match Counter::ALL.into_iter().find(fell) {
        Some(counter) if seconds_between(earlier, later).is_some() => Err(Error::input(format!(
            "`{}` falls between these INFOs, as after CONFIG RESETSTAT; give only one of them",
            counter.name()
        ))),
        _ => Ok(()),
    }
}
