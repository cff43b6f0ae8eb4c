//! The commands that synthetic traffic can send.

use serde_json::{Value, json};

use super::spread::{read_weighted, write_weighted};
use super::{JsonForm, KeyType, Sequence, Step, impl_json_form};
use crate::random::{Random, Weighted};
use crate::{Error, Result};

/// What a command does. Commands that act alike share a variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the table of commands gives each variant its names")]
#[rustfmt::skip]
pub enum Verb {
    Get, GetMany, GetEx, GetDel, Exists, Inspect,
    Set, SetMany, SetEx, SetNx, GetSet, Restore, Lock,
    Expire, ExpireAt, Persist,
    Rename, RenameNx, Copy, Move, Del, Unlink,
    Incr, Append, Extend,
    Add, Update, Remove, Trim,
    Scan, Keys, RandomKey, FlushDb, FlushAll, Ping,
}

/// Names, what they do, and the one type that they work on.
const COMMANDS: &[(&str, Verb, Option<KeyType>)] = &[
    ("get touch", Verb::Get, None),
    ("strlen getrange", Verb::Get, Some(KeyType::String)),
    ("mget", Verb::GetMany, Some(KeyType::String)),
    ("getex", Verb::GetEx, Some(KeyType::String)),
    ("getdel", Verb::GetDel, Some(KeyType::String)),
    ("exists", Verb::Exists, None),
    ("ttl pttl expiretime pexpiretime type", Verb::Inspect, None),
    ("set", Verb::Set, None),
    ("mset", Verb::SetMany, Some(KeyType::String)),
    ("setex psetex", Verb::SetEx, Some(KeyType::String)),
    ("setnx", Verb::SetNx, Some(KeyType::String)),
    ("getset", Verb::GetSet, Some(KeyType::String)),
    ("restore", Verb::Restore, None),
    ("lock", Verb::Lock, Some(KeyType::String)),
    ("expire pexpire", Verb::Expire, None),
    ("expireat pexpireat", Verb::ExpireAt, None),
    ("persist", Verb::Persist, None),
    ("rename", Verb::Rename, None),
    ("renamenx", Verb::RenameNx, None),
    ("copy", Verb::Copy, None),
    ("move", Verb::Move, None),
    ("del", Verb::Del, None),
    ("unlink", Verb::Unlink, None),
    ("incr incrby decr decrby", Verb::Incr, Some(KeyType::Integer)),
    ("append", Verb::Append, Some(KeyType::String)),
    ("setrange setbit", Verb::Extend, Some(KeyType::String)),
    ("hget hmget hgetall hexists hlen", Verb::Get, Some(KeyType::Hash)),
    ("hset hmset", Verb::Add, Some(KeyType::Hash)),
    ("hincrby", Verb::Update, Some(KeyType::Hash)),
    ("hdel", Verb::Remove, Some(KeyType::Hash)),
    ("sismember smembers scard", Verb::Get, Some(KeyType::Set)),
    ("sadd", Verb::Add, Some(KeyType::Set)),
    ("srem spop", Verb::Remove, Some(KeyType::Set)),
    ("zscore zrange zrank zcard", Verb::Get, Some(KeyType::SortedSet)),
    ("zadd", Verb::Add, Some(KeyType::SortedSet)),
    ("zincrby", Verb::Update, Some(KeyType::SortedSet)),
    ("zrem zpopmin zpopmax", Verb::Remove, Some(KeyType::SortedSet)),
    ("zremrangebyrank", Verb::Trim, Some(KeyType::SortedSet)),
    ("lrange lindex llen", Verb::Get, Some(KeyType::List)),
    ("lpush rpush", Verb::Add, Some(KeyType::List)),
    ("lset", Verb::Update, Some(KeyType::List)),
    ("lpop rpop", Verb::Remove, Some(KeyType::List)),
    ("ltrim", Verb::Trim, Some(KeyType::List)),
    ("scan", Verb::Scan, None),
    ("keys", Verb::Keys, None),
    ("randomkey", Verb::RandomKey, None),
    ("flushdb", Verb::FlushDb, None),
    ("flushall", Verb::FlushAll, None),
    ("ping", Verb::Ping, None),
];

impl Verb {
    /// Whether it names a key.
    #[inline]
    pub fn has_key(self) -> bool {
        use Verb::*;
        !matches!(self, Scan | Keys | RandomKey | FlushDb | FlushAll | Ping)
    }

    /// Whether one such command acts on every key, so that a sample of the keys gets them all.
    pub fn affects_all_keys(self) -> bool {
        matches!(self, Self::Keys | Self::FlushDb | Self::FlushAll)
    }

    /// Whether it reads a value, so that a miss can be refilled.
    pub fn is_read(self) -> bool {
        matches!(self, Self::Get | Self::GetMany | Self::GetEx)
    }

    /// Whether a replica accepts it.
    pub fn is_read_only(self) -> bool {
        use Verb::*;
        matches!(self, Get | GetMany | Exists | Inspect | Scan | Keys | RandomKey | Ping)
    }

    /// Whether it can make a key that did not exist.
    pub fn creates(self) -> bool {
        use Verb::*;
        matches!(self, Set | SetMany | SetEx | SetNx | GetSet | Restore | Lock)
            || matches!(self, Incr | Append | Extend | Add | Update)
    }

    /// Whether it makes no sense without a TTL.
    pub fn needs_ttl(self) -> bool {
        matches!(self, Self::GetEx | Self::SetEx | Self::Lock | Self::Expire | Self::ExpireAt)
    }
}

/// One command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Op {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub verb: Verb,
    /// The type that it needs, if any.
    pub needs: Option<KeyType>,
}

impl Op {
    /// Every command.
    pub fn all() -> impl Iterator<Item = Self> {
        COMMANDS.iter().flat_map(|&(names, verb, needs)| {
            names.split(' ').map(move |name| Self { name, verb, needs })
        })
    }

    pub(super) fn schema() -> Value {
        json!({ "enum": Self::all().map(|op| op.name).collect::<Vec<_>>() })
    }

    pub(super) fn named(name: &str) -> Result<Self> {
        let found = Self::all().find(|op| op.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| Error::unknown("command", name, Self::all().map(|op| op.name)))
    }
}

/// A command, a weighted mix such as `{"get": 9, "set": 1}`, or a sequence on one key.
#[derive(Debug, Clone, PartialEq)]
pub struct Mix {
    ops: Weighted<Op>,
    /// Empty unless all of `ops` are sent each time.
    sequence: Sequence,
}

impl Mix {
    /// The commands in it.
    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.ops.items().iter().map(|&(op, _)| op)
    }

    /// Whether any command in it passes `test`.
    pub fn any(&self, test: impl Fn(Verb) -> bool) -> bool {
        self.ops().any(|op| test(op.verb))
    }

    /// The commands of a sequence; none if it is a single command or a mix.
    pub fn steps(&self) -> &[Step] {
        &self.sequence.0
    }

    /// The mean of `value` over the commands sent, or its sum over a sequence.
    pub fn mean(&self, value: impl Fn(Verb) -> f64) -> f64 {
        self.ops.mean(|op| value(op.verb)) * self.steps().len().max(1) as f64
    }

    #[inline]
    pub(crate) fn draw(&self, random: &mut Random) -> Verb {
        self.ops.only().unwrap_or_else(|| self.ops.choose(random.bits())).verb
    }
}

impl Default for Mix {
    fn default() -> Self {
        let get = Op { name: "get", verb: Verb::Get, needs: None };
        Self { ops: Weighted::new(vec![(get, 1.0)]), sequence: Sequence::default() }
    }
}

impl JsonForm for Mix {
    fn read(json: &Value) -> Result<Self> {
        if !json.is_array() {
            return Ok(Self {
                ops: read_weighted(json, Op::named)?,
                sequence: Sequence::default(),
            });
        }
        let sequence = Sequence::read(json)?;
        if sequence.is_empty() {
            return Err(Error::input(
                "the list is empty; write one such as [\"hset\", \"expire\"]",
            ));
        }
        let ops = Weighted::new(sequence.0.iter().map(|step| (step.op, 1.0)).collect());
        Ok(Self { ops, sequence })
    }

    fn write(&self) -> Value {
        if self.sequence.is_empty() {
            write_weighted(&self.ops, |op| op.name.to_owned())
        } else {
            self.sequence.write_as_list()
        }
    }

    fn schema() -> Value {
        let name = Op::schema();
        let weight = json!({ "type": "number", "minimum": 0 });
        let mix =
            json!({ "type": "object", "propertyNames": name, "additionalProperties": weight });
        json!({ "anyOf": [name, mix, Sequence::list_schema()] })
    }
}

impl_json_form!(Mix);
