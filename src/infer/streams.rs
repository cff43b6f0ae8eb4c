//! Gathers a pattern's habits into streams of traffic.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::builder::joined;
use super::steps::{Defaults, given_ttls, step};
use crate::units::Nanos;
use crate::workload::forecast::{Habit, NodeId, Sequences, When};

/// A habit with less than this share of its opening command's visits joins the commonest one.
const RARE: f64 = 0.01;
/// A stream with less than this share of the weight is left out. A sequence that the start or end
/// of a capture cuts in two makes such streams.
const NEGLIGIBLE: f64 = 0.001;
const MOST_STREAMS: usize = 8;

/// Visits that send the same commands. Its rates are visits a second.
#[derive(Debug, Clone, Default)]
pub(super) struct Stream {
    pub op: Vec<Value>,
    pub on_miss: Vec<Value>,
    pub on_hit: Vec<Value>,
    pub rate: f64,
    pub found: f64,
    pub created: f64,
    /// Whether it only reads, unless it finds its key or refills it.
    pub is_read: bool,
    pub renews: bool,
    /// When it starts and stops, unless it goes on throughout.
    pub from: Option<Nanos>,
    pub until: Option<Nanos>,
}

impl Stream {
    fn count(&mut self, habit: &Habit) {
        self.rate += habit.per_second;
        self.found += habit.per_second * habit.found;
        self.created += habit.per_second * habit.created;
    }

    /// The same commands at another rate.
    pub fn at(&self, rate: f64) -> Self {
        let share = rate / self.rate;
        Self { rate, found: self.found * share, created: self.created * share, ..self.clone() }
    }

    pub fn deletes(&self) -> bool {
        let last = self.on_hit.last().or(self.op.last());
        last.is_some_and(|it| ["del", "unlink", "getdel"].contains(&name_of(it)))
    }

    /// The name of its first command.
    pub fn name(&self) -> &str {
        self.op.first().map_or("", name_of)
    }

    /// Its fields in a scenario, other than its keys and rate.
    pub fn commands(&self) -> Value {
        let written = |steps: &[Value]| match steps {
            [] => Value::Null,
            [name @ Value::String(_)] => name.clone(),
            _ => steps.into(),
        };
        json!({ "op": written(&self.op), "on_miss": written(&self.on_miss), "on_hit": written(&self.on_hit) })
    }
}

fn name_of(step: &Value) -> &str {
    step.as_str().or(step["op"].as_str()).unwrap_or("")
}

/// The streams for these habits, which come commonest first.
pub(super) fn gather(habits: &[&Habit], sequences: &Sequences, defaults: &Defaults) -> Vec<Stream> {
    let mut by_opening: BTreeMap<NodeId, Vec<&Habit>> = BTreeMap::new();
    for &habit in habits {
        by_opening.entry(sequences[habit.last].opening).or_default().push(habit);
    }
    let writer = StreamWriter { sequences, defaults };
    let mut streams: Vec<Stream> = Vec::new();
    for stream in by_opening.iter().flat_map(|(&opening, habits)| writer.streams(opening, habits)) {
        match streams.iter_mut().find(|other| other.commands() == stream.commands()) {
            Some(same) => {
                same.rate += stream.rate;
                (same.found, same.created) =
                    (same.found + stream.found, same.created + stream.created);
            }
            None => streams.extend((stream.rate > 0.0 && !stream.op.is_empty()).then_some(stream)),
        }
    }
    split_coincidences(&mut streams);
    // A stream that creates or deletes keys matters more than its rate.
    let weight = |it: &Stream| it.rate + 20.0 * (it.created + f64::from(it.deletes()) * it.found);
    streams.sort_by(|one, other| weight(other).total_cmp(&weight(one)));
    let all: f64 = streams.iter().map(weight).sum();
    streams.retain(|stream| weight(stream) >= NEGLIGIBLE * all);
    streams.truncate(MOST_STREAMS);
    streams
}

/// Two clients that meet on a busy key look like one sequence. Where both of its parts are far
/// commoner on their own, it is counted with them.
fn split_coincidences(streams: &mut [Stream]) {
    for at in 0..streams.len() {
        let Stream { op, on_hit, rate, found, created, .. } = streams[at].clone();
        let commands = [&op[..], &on_hit].concat();
        let alone = |part: &[Value]| {
            streams
                .iter()
                .position(|it| it.op == part && it.on_hit.is_empty() && it.rate > 1.5 * rate)
        };
        // A key that has just been created is not a busy one.
        if streams[at].on_miss.is_empty()
            && created < rate / 2.0
            && let Some((first, rest)) = alone(&commands[..1]).zip(alone(&commands[1..]))
        {
            let followed = if on_hit.is_empty() { rate } else { found };
            streams[at] = Stream::default();
            streams[first].rate += rate;
            streams[first].found += found;
            streams[rest].rate += followed;
            let writer = if streams[first].is_read { rest } else { first };
            streams[rest].found += found + if writer == first { created } else { 0.0 };
            streams[writer].created += created;
        }
    }
}

struct StreamWriter<'a> {
    sequences: &'a Sequences,
    defaults: &'a Defaults,
}

impl StreamWriter<'_> {
    fn steps(&self, nodes: &[NodeId], mut refills: bool) -> Vec<Value> {
        let mut steps = Vec::new();
        for node in nodes.iter().map(|&id| &self.sequences[id]) {
            steps.extend(self.defaults.steps(node, refills));
            refills &= node.examples.iter().all(|it| it.after.is_none());
        }
        steps
    }

    /// The commands of a habit that depend on a hit or a miss.
    fn tail(&self, habit: &Habit) -> Vec<NodeId> {
        let branch = self.sequences[habit.last].branch;
        self.sequences.path(habit.last).into_iter().skip_while(|&it| Some(it) != branch).collect()
    }

    fn renews(&self, nodes: &[NodeId]) -> bool {
        nodes.iter().any(|&id| given_ttls(&self.sequences[id]).is_some())
    }

    /// The streams of the habits that begin with one command.
    fn streams(&self, opening: NodeId, habits: &[&Habit]) -> Vec<Stream> {
        let first = &self.sequences[opening];
        let all: f64 = habits.iter().map(|habit| habit.per_second).sum();
        let usual = |when| habits.iter().find(|habit| habit.when == when).map(|it| self.tail(it));
        let (on_miss, on_hit) = (usual(When::OnMiss), usual(When::OnHit));
        let mut main = Stream {
            op: self.steps(&[opening], false),
            is_read: first.is_read(),
            ..Stream::default()
        };
        let mut others: Vec<Stream> = Vec::new();
        for habit in habits {
            let path = self.sequences.path(habit.last);
            let is_rare = habit.per_second < RARE * all
                && (habit.created == 0.0 || others.first().is_some_and(|it| it.created > 0.0));
            if habit.when != When::Always || path.len() == 1 {
                main.count(habit);
            } else if let Some(commonest) = others.first_mut().filter(|_| is_rare) {
                commonest.count(habit);
            } else {
                let is_read = self.sequences[habit.last].branch.is_none() && first.is_read();
                let (op, renews) = (self.steps(&path, false), self.renews(&path));
                others.push(Stream { op, is_read, renews, ..Stream::default() });
                others.last_mut().into_iter().for_each(|stream| stream.count(habit));
            }
        }
        main.renews = self.renews(on_hit.as_deref().unwrap_or(&[opening]));
        if !first.is_read() {
            // Such as the EXPIRE that follows only the INCR which created its key.
            let only_if_new = |it: Value| match name_of(&it) {
                "expire" => {
                    joined(joined(json!({ "op": "expire" }), &it), &json!({ "only_if": "nx" }))
                }
                _ => it,
            };
            main.op.extend(
                self.steps(&on_miss.unwrap_or_default(), false).into_iter().map(only_if_new),
            );
            return [vec![main], others].concat();
        }
        main.on_hit = self.steps(&on_hit.unwrap_or_default(), false);
        main.on_miss = self.steps(&on_miss.unwrap_or_default(), true);
        if main.on_miss.is_empty() {
            main.on_miss.extend(self.defaults.implied_refill(first));
        }
        let is_followed = !main.on_miss.is_empty() || !main.on_hit.is_empty();
        if is_followed && ["exists", "ttl"].contains(&main.name()) {
            main.op = vec![step("get", Value::Null)];
        }
        let removes = |it: &Value| {
            [
                "del", "unlink", "hdel", "srem", "zrem", "lpop", "rpop", "spop", "zpopmin",
                "zpopmax", "getdel",
            ]
            .contains(&name_of(it))
        };
        let followed =
            |when| habits.iter().filter(|it| it.when == when).map(|it| it.per_second).sum::<f64>();
        let after_hits = followed(When::OnHit);
        if !main.on_miss.is_empty()
            && (main.on_hit.iter().any(removes) || after_hits < main.found / 2.0)
        {
            let (op, renews) = (std::mem::take(&mut main.on_hit), std::mem::take(&mut main.renews));
            others.push(Stream {
                op,
                rate: after_hits,
                found: after_hits,
                renews,
                ..Stream::default()
            });
        }
        // Where only some hits or misses are followed up, only that share of the reads is.
        let share = match (main.on_hit.is_empty(), main.on_miss.is_empty()) {
            (false, true) => after_hits / main.found,
            (true, false) => {
                Some(main.created / (main.rate - main.found)).filter(|&it| it < 0.5).unwrap_or(1.0)
            }
            _ => 1.0,
        };
        if share < 0.9 {
            let bare = Stream {
                on_hit: Vec::new(),
                on_miss: Vec::new(),
                created: 0.0,
                renews: false,
                ..main.at(main.rate * (1.0 - share))
            };
            main = Stream { created: main.created, ..main.at(main.rate * share) };
            others.push(bare);
        }
        [vec![main], others].concat()
    }
}
