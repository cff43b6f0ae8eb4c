//! Writes the keys of one pattern that have one type as a key group, with its traffic.

use serde_json::{Value as Json, json};

use super::amounts::AmountHistogram;
use super::builder::{ScenarioBuilder, joined, rounded, weighted};
use super::largest::{LargeKeys, bytes_of};
use super::picks::Ranking;
use super::plan::Plan;
use super::steps::{Defaults, MOST_TTLS, given_ttls, growth};
use super::streams::{Stream, gather};
use super::values::{Lifetimes, Sizes, is_forced_into_table, type_of, with_equal_elements};
use crate::command::{Command, Value};
use crate::engine::StoredKey;
use crate::memory::Sizer;
use crate::units::{SECOND, exact_span};
use crate::workload::forecast::{Application, Choice, Habit, Node, Pattern};
use crate::workload::spec::KeyType;

/// Collections longer than this have a group of their own where nothing writes to them, so that
/// rounding cannot lose the few that hold much of the memory.
const BIG_COLLECTION: u32 = 128;
/// Without traffic, the ranges of time left are all that shows when keys expire together.
const MOST_WAVES: usize = 12;

/// The keys of one pattern that have one type, which a key group needs.
pub(super) struct Family<'a> {
    application: &'a Application,
    pattern: &'a Pattern,
    sizer: &'a Sizer,
    kind: KeyType,
    is_big: bool,
    sample: Vec<&'a StoredKey>,
    /// The keys at the start that the sample stands for.
    held: f64,
    habits: Vec<&'a Habit>,
}

impl<'a> Family<'a> {
    pub fn all_of(
        application: &'a Application,
        pattern: &'a Pattern,
        large: &'a LargeKeys,
        sizer: &'a Sizer,
    ) -> Vec<Self> {
        let values_of = |habit: &Habit| {
            let nodes = application.sequences.path(habit.last).into_iter().rev();
            let examples = nodes.flat_map(|node| &application.sequences[node].examples);
            examples.filter_map(|it| it.after.map(|it| it.0).or(it.before)).take(64)
        };
        // Commands on strings go to integers too. Among mostly text, their memory hardly differs.
        let sampled =
            |kind| pattern.start_sample.iter().filter(|it| type_of(it.value.kind) == kind).count();
        let has_text = sampled(KeyType::String) > sampled(KeyType::Integer)
            || pattern
                .habits
                .iter()
                .flat_map(values_of)
                .any(|it| type_of(it.kind) == KeyType::String);
        let kind_of = |value: Value| match type_of(value.kind) {
            KeyType::Integer if has_text => KeyType::String,
            kind => kind,
        };
        let mut families: Vec<Self> = Vec::new();
        let position = |families: &mut Vec<Self>, kind, is_big| {
            families.iter().position(|it| (it.kind, it.is_big) == (kind, is_big)).unwrap_or_else(
                || {
                    let (sample, held, habits) = Default::default();
                    families.push(Self {
                        application,
                        pattern,
                        sizer,
                        kind,
                        is_big,
                        sample,
                        held,
                        habits,
                    });
                    families.len() - 1
                },
            )
        };
        let is_sampled = (pattern.start_sample.len() as u64) < pattern.keys_at_start;
        let is_own =
            |(name, key): &&(String, StoredKey)| *name == pattern.name && key.db == pattern.db;
        let own_large = Vec::from_iter(large.keys.iter().filter(is_own).filter(|_| is_sampled));
        let is_small =
            |key: &&StoredKey| own_large.is_empty() || bytes_of(key, sizer) <= large.above;
        let sample = Vec::from_iter(pattern.start_sample.iter().filter(is_small));
        let each = pattern.keys_at_start.saturating_sub(own_large.len() as u64) as f64
            / sample.len() as f64;
        for key in sample {
            let kind = kind_of(key.value);
            let is_long = kind.is_collection() && key.value.elements > BIG_COLLECTION;
            let at = position(
                &mut families,
                kind,
                is_long && pattern.habits.is_empty() && own_large.is_empty(),
            );
            families[at].sample.push(key);
            families[at].held += each;
        }
        for (_, key) in own_large {
            let at = position(&mut families, kind_of(key.value), true);
            families[at].sample.push(key);
            families[at].held += 1.0;
        }
        let usual = pattern.habits.iter().flat_map(values_of).next().map(kind_of);
        let usual = usual.or(families.first().map(|it| it.kind)).unwrap_or(KeyType::String);
        for habit in &pattern.habits {
            let at = position(&mut families, values_of(habit).next().map_or(usual, kind_of), false);
            families[at].habits.push(habit);
        }
        families
    }

    /// Each command of each habit, and how often it is sent.
    fn nodes(&self) -> impl Iterator<Item = (&'a Node, f64)> {
        let sequences = &self.application.sequences;
        self.habits.iter().flat_map(move |habit| {
            sequences.path(habit.last).into_iter().map(move |id| (&sequences[id], habit.per_second))
        })
    }

    fn keys_at_start(&self) -> u64 {
        self.held.round() as u64
    }

    /// The values that stand for the family, with their weights: those at the start if there are
    /// any, else what the traffic writes.
    fn values(&self) -> Vec<(Value, f64)> {
        let mut values = Vec::from_iter(self.sample.iter().map(|key| (key.value, 1.0)));
        let is_whole = !self.kind.is_collection();
        if values.len() >= 100 || !(is_whole || values.is_empty()) {
            return values;
        }
        for (node, rate) in self.nodes() {
            let weight = rate * 1e4 / node.examples.len() as f64;
            // A collection that a write leaves as long as it was has reached its length.
            let is_settled = 10 * node.examples.iter().filter(|it| growth(it) == 0).count()
                > 9 * node.examples.len();
            values.extend(node.examples.iter().filter_map(|it| match it.request.command {
                Command::Get(read) if read.refill && it.before.is_none() => {
                    Some((read.value, weight))
                }
                _ if node.is_read() || matches!(it.request.command, Command::Expire { .. }) => None,
                _ if !is_whole && it.before.is_some() != is_settled => None,
                _ if !is_whole && is_settled && growth(it) != 0 => None,
                _ => Some((it.after?.0, weight)),
            }));
        }
        values.retain(|(value, _)| value.kind.is_string() == is_whole);
        values
    }

    /// What its steps take from the group, and the group's fields other than its keys' number.
    fn group(&self) -> (Defaults, Json) {
        let values = self.values();
        let forced = values.iter().filter(|it| is_forced_into_table(it.0, self.sizer)).count();
        let is_unpacked = 2 * forced > values.len();
        let mut sizes = Sizes::default();
        for (value, weight) in values {
            sizes.add(with_equal_elements(value, is_unpacked, self.sizer), weight);
        }
        let mut key_sizes = AmountHistogram::default();
        let asked =
            self.nodes().take(1).flat_map(|(node, _)| &node.examples).map(|it| it.request.key);
        for key in self.sample.iter().map(|it| it.key).chain(asked) {
            key_sizes.add(key.size.max(1).into(), 1.0);
        }
        let given = self.nodes().filter_map(|(node, _)| given_ttls(node));
        let ttl = given.into_iter().find(|it| !it.written(1).is_null());
        let fields = json!({
            "db": (self.pattern.db > 0).then_some(self.pattern.db),
            "type": (self.kind != KeyType::String).then_some(self.kind),
            "key_size": key_sizes.written(1),
        });
        let rest = json!({
            "packed": is_unpacked.then_some(false),
            "ttl": ttl.as_ref().map(|it| it.written(MOST_TTLS)),
        });
        let fields = joined(joined(fields, &sizes.written(self.kind)), &rest);
        (Defaults { kind: self.kind, sizes, ttl, novelty: self.pattern.lasting_novelty() }, fields)
    }

    /// Its `preload`, in a group of `count` keys.
    fn preload(&self, count: u64, has_ttl: bool) -> Json {
        let (mut left, mut idle) = (Lifetimes::default(), AmountHistogram::default());
        for key in &self.sample {
            left.add(key.deadline.map(|due| (due - self.application.started).max(0) as u64));
            idle.add(key.idle_seconds.into(), 1.0);
        }
        let (held, is_quiet) = (self.keys_at_start(), self.habits.is_empty());
        let left = Some(left.written(if is_quiet { MOST_WAVES } else { MOST_TTLS }));
        let idle = (is_quiet && idle.mean() > 0.0)
            .then(|| weighted(idle.ranges(MOST_TTLS, |seconds| exact_span(seconds * SECOND))));
        let fields = json!({
            "count": (held != count || self.pattern.window.is_some()).then_some(held),
            "ttl_left": left.filter(|it| !it.is_null()).or(has_ttl.then(|| "none".into())),
            "idle": idle,
        });
        match joined(Json::Null, &fields) {
            _ if held == 0 => Json::Null,
            fields if fields == json!({}) => true.into(),
            fields => fields,
        }
    }

    fn name(&self, is_one_of_several: bool) -> String {
        let Self { pattern, kind, .. } = self;
        let db = (pattern.db > 0).then(|| format!("db{}", pattern.db));
        let parts = [
            Some(&*pattern.name),
            db.as_deref(),
            is_one_of_several.then(|| kind.word()),
            self.is_big.then_some("big"),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(" ")
    }

    pub fn add_to(&self, builder: &mut ScenarioBuilder, is_one_of_several: bool) {
        let (defaults, fields) = self.group();
        let streams = gather(&self.habits, &self.application.sequences, &defaults);
        let plan = self.plan(streams);
        let window = self.pattern.window.filter(|_| !self.habits.is_empty()).map(exact_span);
        let own = json!({ "count": (plan.count > 0).then_some(plan.count), "window": window });
        let preload = self.preload(plan.count, defaults.ttl.is_some());
        let group = joined(joined(own, &fields), &json!({ "preload": preload }));
        let name = builder.add_keys(&self.name(is_one_of_several), group, plan.comment);
        plan.streams.iter().for_each(|(stream, pick)| add_stream(builder, &name, stream, pick));
        let others = [
            (
                "deleted",
                plan.deleted,
                "new".into(),
                fields.clone(),
                "GUESSED: these keys are deleted at once, so those that wait for it stay as at the start.",
            ),
            (
                "absent",
                plan.absent,
                Json::Null,
                joined(json!({ "count": 1_000_000 }), &fields),
                "Never written: stands for the reads that find nothing and are not refilled.",
            ),
        ];
        for (suffix, streams, pick, fields, comment) in
            others.into_iter().filter(|it| !it.1.is_empty())
        {
            let keys = builder.add_keys(&format!("{name} {suffix}"), fields, comment);
            streams.iter().for_each(|stream| add_stream(builder, &keys, stream, &pick));
        }
    }

    fn plan(&self, streams: Vec<Stream>) -> Plan {
        let held = self.keys_at_start();
        let visits =
            |habits: &mut dyn Iterator<Item = &Habit>| habits.map(|it| it.per_second).sum::<f64>();
        let all = visits(&mut self.pattern.habits.iter());
        let share = visits(&mut self.habits.iter().copied()) / all;
        let ranking = match &self.pattern.choice {
            _ if streams.is_empty() => return Plan { count: held, ..Plan::default() },
            _ if let Some(in_loop) = &self.pattern.repeats.in_loop => {
                return Plan::of_loop(streams, in_loop, held);
            }
            Choice::New { gaps, .. }
                if self.pattern.window.is_none() && streams.iter().any(|it| it.created > 0.0) =>
            {
                return Plan::of_new_keys(streams, gaps, held);
            }
            Choice::New { .. } => Ranking::uniform(held),
            Choice::Same { keys } => Ranking::uniform(*keys),
            Choice::Population { popularity, hot } => {
                // Visits that met by chance have been split again. Two meet as the square of a rate.
                let split = (streams.iter().map(|it| it.rate).sum::<f64>() / share - all).max(0.0);
                let squares: f64 = hot.iter().map(|&it| f64::from(it).powi(2)).sum();
                let more = split * self.application.seconds.unwrap_or(0.0) / squares;
                let hot = Vec::from_iter(
                    hot.iter().map(|&it| it + (more * f64::from(it).powi(2)) as u32),
                );
                Ranking::new(&popularity.tiers, popularity.zipf, &hot, &self.pattern.repeats.bursts)
            }
        };
        let count = ranking.count() as f64 * share;
        let is_same = matches!(self.pattern.choice, Choice::Same { keys: 100.. });
        let held = if self.pattern.window.is_some() { 0 } else { held };
        Plan::of_population(
            streams,
            ranking.with_count(count.max(1.0)),
            held,
            self.application.seconds.filter(|_| is_same),
        )
    }
}

fn add_stream(builder: &mut ScenarioBuilder, keys: &str, stream: &Stream, pick: &Json) {
    if stream.rate > 0.0 {
        let fields = joined(
            stream.commands(),
            &json!({ "rate": rounded(stream.rate, 3), "pick": pick, "from": stream.from.map(exact_span), "until": stream.until.map(exact_span) }),
        );
        builder.add_traffic(&format!("{keys} {}", stream.name()), keys, fields, "");
    }
}
