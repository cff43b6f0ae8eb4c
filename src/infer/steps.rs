//! Writes one command of a learnt sequence as a step of a scenario.

use serde_json::{Value as Json, json};

use super::amounts::AmountHistogram;
use super::builder::{joined, rounded};
use super::values::{FIELD_SIZE, Lifetimes, MOST_SIZES, Sizes};
use crate::command::{Call, Command, OnHit, Presence, Ttl, integer, is_option};
use crate::workload::forecast::{Example, Node};
use crate::workload::spec::{KeyType, Op, Verb};

pub(super) const MOST_TTLS: usize = 4;
/// A write that adds elements less often than this is taken to change them.
const NEGLIGIBLE_GROWTH: f64 = 0.01;

/// What a key group gives the steps that do not say otherwise.
#[derive(Debug, Clone)]
pub(super) struct Defaults {
    pub kind: KeyType,
    pub sizes: Sizes,
    pub ttl: Option<Lifetimes>,
    /// The share of the capture's new members that would be new in the long run.
    pub novelty: f64,
}

/// The TTLs that a command gave; none if it left them as they were.
pub(super) fn given_ttls(node: &Node) -> Option<Lifetimes> {
    let mut given = None;
    for example in &node.examples {
        let ttl = match example.request.command {
            Command::Get(read) if read.refill || read.on_hit == OnHit::ApplyTtl => read.ttl,
            Command::Set { ttl, .. } | Command::Restore { ttl, .. } => ttl,
            Command::Expire { ttl, .. } => ttl,
            Command::Call(_) if example.call.as_ref().is_some_and(replaces_value) => {
                example.after.and_then(|it| it.1).map_or(Ttl::Keep, Ttl::In)
            }
            _ => Ttl::Keep,
        };
        let millis = match ttl {
            Ttl::Keep => continue,
            Ttl::Clear => None,
            Ttl::In(span) => Some(span),
            Ttl::At(deadline) => Some(deadline - example.sent),
        };
        given.get_or_insert_with(Lifetimes::default).add(millis.map(|it| it.max(1) as u64));
    }
    given
}

/// Whether a call writes a whole value, rather than elements.
fn replaces_value(call: &Call) -> bool {
    let name = call.spec.name;
    name.ends_with("STORE")
        || ["SET", "MSET", "SORT", "BITOP"].iter().any(|it| name.starts_with(it))
}

impl Defaults {
    /// The steps that do what `node` did. A scenario's first write after a miss has its own default.
    pub fn steps(&self, node: &Node, refills: bool) -> Vec<Json> {
        let Some(example) = node.examples.first() else { return Vec::new() };
        let plain = |name: &str| vec![name.into()];
        let if_string = |name| if self.kind.is_collection() { "get" } else { name };
        match (example.request.command, &example.call) {
            (_, Some(call)) if node.is_read() => plain(self.named(call, Verb::Get, "get")),
            (_, Some(call)) => self.call(node, call, refills),
            (Command::Get(read), _) if read.on_hit == OnHit::ApplyTtl && if_string("") != "get" => {
                vec![step("getex", json!({ "ttl": self.own_ttl(node, true) }))]
            }
            (Command::Get(_), _) => plain("get"),
            (Command::Exists, _) => plain("exists"),
            (Command::Inspect, _) => plain("ttl"),
            (Command::GetDel, _) if !self.kind.is_collection() => plain("getdel"),
            (Command::Unlink, _) => plain("unlink"),
            (Command::Expire { ttl: Ttl::Clear, .. }, _) => plain("persist"),
            (Command::Expire { only_if, .. }, _) => {
                let options =
                    [only_if.without_ttl, only_if.with_ttl, only_if.later, only_if.earlier];
                let only_if = options.into_iter().zip(["nx", "xx", "gt", "lt"]).find(|it| it.0);
                let ttl = self.own_ttl(node, true);
                vec![step("expire", json!({ "ttl": ttl, "only_if": only_if.map(|it| it.1) }))]
            }
            (Command::Incr { create: true, .. }, _) if self.kind == KeyType::Integer => {
                plain("incr")
            }
            (Command::Append { create: true, .. }, _) if self.kind == KeyType::String => {
                let bytes = histogram(node, |it| match it.request.command {
                    Command::Append { bytes, .. } => Some(bytes),
                    _ => None,
                });
                vec![step("append", json!({ "value_size": bytes.written(1) }))]
            }
            (Command::Set { only_if, .. }, _) => vec![self.set(node, only_if)],
            (Command::Incr { create: false, .. } | Command::Append { create: false, .. }, _) => {
                vec![self.set(node, Presence::Present)]
            }
            _ => self.whole_write(node),
        }
    }

    /// The write that a trace's format implies after a miss of this read, if any.
    pub fn implied_refill(&self, node: &Node) -> Option<Json> {
        let refills =
            |it: &&Example| matches!(it.request.command, Command::Get(read) if read.refill);
        (2 * node.examples.iter().filter(refills).count() > node.examples.len())
            .then(|| "set".into())
    }

    /// Any other write, by what it left.
    fn whole_write(&self, node: &Node) -> Vec<Json> {
        let left = node.examples.iter().filter(|it| it.after.is_some()).count();
        vec![if 2 * left > node.examples.len() {
            self.set(node, Presence::Any)
        } else {
            "del".into()
        }]
    }

    fn set(&self, node: &Node, only_if: Presence) -> Json {
        let sizes =
            histogram(node, |it| Some(it.after?.0.size).filter(|_| self.kind == KeyType::String));
        let only_if = match only_if {
            Presence::Any => None,
            Presence::Absent => Some("nx"),
            Presence::Present => Some("xx"),
        };
        let ttl = self.own_ttl(node, false);
        step("set", json!({ "value_size": self.own_size(&sizes), "ttl": ttl, "only_if": only_if }))
    }

    /// Null if the group's will do.
    fn own_ttl(&self, node: &Node, is_needed: bool) -> Json {
        let Some(given) = given_ttls(node) else { return "keep".into() };
        match (&self.ttl, given.written(MOST_TTLS)) {
            (Some(usual), _) if usual.are_like(&given) => Json::Null,
            (usual, Json::Null) if usual.is_some() || is_needed => "none".into(),
            (_, own) => own,
        }
    }

    fn own_size(&self, sizes: &AmountHistogram) -> Json {
        if sizes.is_like(&self.sizes.values) { Json::Null } else { sizes.written(MOST_SIZES) }
    }

    /// The call's own name if a scenario has it for this type and purpose, else `usual`.
    fn named(&self, call: &Call, verb: Verb, usual: &'static str) -> &'static str {
        let fits = |op: &Op| op.verb == verb && op.needs == Some(self.kind);
        let own = Op::all().filter(fits).find(|op| op.name.eq_ignore_ascii_case(call.spec.name));
        own.map_or(usual, |op| op.name)
    }

    fn call(&self, node: &Node, call: &Call, refills: bool) -> Vec<Json> {
        let (add, remove, trim) = match self.kind {
            _ if replaces_value(call) => return self.whole_write(node),
            KeyType::String | KeyType::Integer => return self.whole_write(node),
            KeyType::Hash => ("hset", "hdel", None),
            KeyType::Set => ("sadd", "srem", None),
            KeyType::SortedSet => ("zadd", "zrem", Some("zremrangebyrank")),
            KeyType::List => ("rpush", "lpop", Some("ltrim")),
        };
        let trimmed = |length: Json| trim.map(|name| step(name, json!({ "elements": length })));
        let kept = kept_by(call).map(Json::from);
        let name = call.spec.name;
        if name.ends_with("TRIM") || name.starts_with("ZREMRANGE") {
            // A trim by score or age keeps about as many as it did.
            let left = histogram(node, |it| Some(it.after?.0.elements));
            let length = kept.unwrap_or_else(|| ((2.0 * left.mean()).ceil() as u64).max(1).into());
            return Vec::from_iter(trimmed(length));
        }
        let removed =
            histogram(node, |it| Some(-growth(it)).filter(|&it| it > 0).map(|it| it as u32));
        let added = histogram(node, |it| Some(growth(it)).filter(|&it| it > 0).map(|it| it as u32));
        if removed.weight() > added.weight() && name != "XADD" {
            let elements = Some(removed.written(2)).filter(|it| *it != 1);
            return vec![step(
                self.named(call, Verb::Remove, remove),
                json!({ "elements": elements }),
            )];
        } else if node.examples.iter().all(|it| it.after.is_none()) {
            return vec![remove.into()];
        }
        let write = self.write(node, self.named(call, Verb::Add, add), &added, refills);
        [Some(write), kept.and_then(trimmed)].into_iter().flatten().collect()
    }

    /// A write of elements, of which so many were `added` each time that any were.
    fn write(&self, node: &Node, name: &str, added: &AmountHistogram, refills: bool) -> Json {
        let is_list = self.kind == KeyType::List;
        let novelty = if is_list { 1.0 } else { self.novelty };
        let found = Vec::from_iter(node.examples.iter().filter(|it| it.before.is_some()));
        let grown = found.iter().filter(|it| growth(it) > 0 || is_list && adds_to_list(it)).count();
        let new = if found.is_empty() { 1.0 } else { novelty * grown as f64 / found.len() as f64 };
        let is_whole = added.is_like(&self.sizes.elements) && added.mean() > 1.5;
        let creates = found.len() < node.examples.len();
        if is_whole && refills {
            name.into()
        } else if is_whole || (new < NEGLIGIBLE_GROWTH && creates && !is_list) {
            step(name, json!({ "elements": "all" }))
        } else if new < NEGLIGIBLE_GROWTH {
            step(name, json!({ "new": false }))
        } else {
            let elements = Some(added.written(2)).filter(|it| *it != 1 || refills);
            let new = (new < 1.0 - NEGLIGIBLE_GROWTH).then(|| rounded(new, 2));
            let sizes =
                histogram(node, |it| element_size(it.call.as_ref()?, self.kind, growth(it)));
            step(
                name,
                json!({ "elements": elements, "new": new, "value_size": self.own_size(&sizes) }),
            )
        }
    }
}

/// A command's name, or an object if it has options that are not null.
pub(super) fn step(name: &str, options: Json) -> Json {
    let step = joined(json!({ "op": name }), &options);
    if step.as_object().is_some_and(|fields| fields.len() > 1) { step } else { name.into() }
}

fn histogram(node: &Node, amount: impl Fn(&Example) -> Option<u32>) -> AmountHistogram {
    let mut all = AmountHistogram::default();
    node.examples.iter().filter_map(amount).for_each(|amount| all.add(amount.into(), 1.0));
    all
}

/// By how many elements a command made its key grow.
pub(super) fn growth(example: &Example) -> i64 {
    let after = example.after.map_or(0, |it| it.0.elements);
    i64::from(after) - i64::from(example.before.map_or(0, |it| it.elements))
}

/// A stream at its MAXLEN takes an entry without growing.
fn adds_to_list(example: &Example) -> bool {
    example.call.as_ref().is_some_and(|call| call.spec.name == "XADD")
}

/// The length that a command trims its key to, if its words say.
fn kept_by(call: &Call) -> Option<u64> {
    let mut numbers = call.words.iter().skip(2).map(integer);
    let length = match (call.spec.name, numbers.next()?, numbers.next()?) {
        ("LTRIM", Some(first), Some(last)) if (first < 0) == (last < 0) => {
            last.checked_sub(first)?.checked_add(1)?
        }
        ("ZREMRANGEBYRANK", Some(0), Some(last @ ..0)) => -1 - last,
        ("ZREMRANGEBYRANK", Some(first), Some(-1)) => first,
        ("XADD" | "XTRIM", ..) => {
            let mut rest = call.words.iter().take(6).skip_while(|it| !is_option(it, "MAXLEN"));
            rest.find_map(integer)?
        }
        _ => return None,
    };
    Some(length.clamp(1, 1_000_000_000) as u64)
}

/// The mean bytes of the elements in a call that added so many.
fn element_size(call: &Call, kind: KeyType, added: i64) -> Option<u32> {
    let arguments = call.words.iter().skip(2).map(|word| word.len() as u32);
    let (count, bytes) = (arguments.len() as u32, arguments.clone().sum::<u32>());
    match kind {
        _ if added <= 0 || call.keys.len() > 1 => None,
        _ if call.spec.name == "XADD" => Some(bytes),
        KeyType::Hash => Some((bytes / (count / 2).max(1)).saturating_sub(FIELD_SIZE)),
        _ => arguments.last(),
    }
}
