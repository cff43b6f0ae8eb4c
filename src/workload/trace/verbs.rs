//! The operations in tables and records: memcached's verbs, Meta's, and the Redis commands on one key.

use std::collections::BTreeSet;

use super::commands::shapes::{Shape, shape_of};
use super::names::is_known;
use super::summary::{CommandId, CommandName, TraceSummary};
use super::unmodelled::Handling;
use crate::command::{
    Command, CommandSpec, Digest, Effect, OnHit, Presence, Read, Ttl, TtlCondition, Value,
};

/// What a row does with its key, size and TTL.
#[derive(Debug, Clone, Copy)]
pub(super) enum TableOp {
    Get,
    GetEx,
    Store(Presence),
    Append,
    Incr,
    Expire,
    /// A command that needs no more than the key.
    Plain(Command),
    /// A command on a key that needs more arguments than a row has.
    Unmodelled,
}

/// The verbs that a table has used so far, as it spells them.
#[derive(Default)]
pub(super) struct TableOps {
    spellings: Vec<(Vec<u8>, Option<TableOp>, CommandId)>,
    /// Whether any of them reads or changes its key.
    has_effect: bool,
}

impl TableOps {
    /// The verb in `cell` if it is a known one, and its id. None if the cell is not even a word.
    #[inline]
    pub fn find(
        &mut self,
        cell: &[u8],
        summary: &mut TraceSummary,
    ) -> Option<(Option<TableOp>, CommandId)> {
        const MOST_KEPT: usize = 32;
        if let Some(&(_, verb, command_id)) =
            self.spellings.iter().find(|(it, ..)| it.iter().eq(cell))
        {
            return Some((verb, command_id));
        }
        let name = CommandName::new(cell)?;
        let verb = TableOp::named(&name).or_else(|| {
            let has_keys = CommandSpec::named(name.bytes()).is_some_and(CommandSpec::has_keys);
            let known = if has_keys { TableOp::Unmodelled } else { TableOp::Plain(Command::Other) };
            is_known(&name).then_some(known)
        });
        let command_id = summary.command_id(verb.and(Some(name)));
        self.has_effect |= verb.is_some_and(TableOp::has_effect);
        self.spellings.truncate(MOST_KEPT);
        self.spellings.push((cell.to_vec(), verb, command_id));
        Some((verb, command_id))
    }

    /// Whether there have been verbs, and none that reads or changes its key.
    pub fn are_all_idle(&self) -> bool {
        !self.has_effect && !self.spellings.is_empty()
    }

    /// What they are, for a message. Only commands are shown, since any other word may be a key.
    pub fn describe(&self) -> String {
        const MOST_SHOWN: usize = 8;
        let (known, unknown): (Vec<_>, Vec<_>) =
            self.spellings.iter().partition(|it| it.1.is_some());
        let names = known.iter().filter_map(|(cell, ..)| CommandName::new(cell));
        let names = BTreeSet::from_iter(names.map(|name| name.to_string()));
        let mut parts = Vec::from_iter(names.iter().take(MOST_SHOWN).map(String::as_str));
        parts.extend((names.len() > MOST_SHOWN).then_some("more commands"));
        if !unknown.is_empty() {
            let are_numbers = unknown.iter().all(|(cell, ..)| cell[0].is_ascii_digit());
            parts.push(if are_numbers {
                "numbers"
            } else {
                "unknown words (not shown, as they may be keys)"
            });
        }
        parts.join(", ")
    }
}

impl TableOp {
    pub fn named(name: &CommandName) -> Option<Self> {
        Some(match name.bytes() {
            b"GET" | b"GETS" | b"GET_LEASE" | b"READ" | b"R" => Self::Get,
            b"SET" | b"SET_LEASE" | b"WRITE" | b"W" | b"PUT" | b"INSERT" | b"UPDATE" | b"SETEX"
            | b"PSETEX" | b"MSET" => Self::Store(Presence::Any),
            b"ADD" | b"SETNX" => Self::Store(Presence::Absent),
            b"REPLACE" | b"CAS" => Self::Store(Presence::Present),
            b"DELETE" | b"REMOVE" => Self::Plain(Command::Del),
            b"APPEND" | b"PREPEND" => Self::Append,
            b"INCR" | b"DECR" | b"INCRBY" | b"DECRBY" | b"INCRBYFLOAT" => Self::Incr,
            b"GETEX" | b"GAT" | b"GATS" => Self::GetEx,
            b"EXPIRE" | b"PEXPIRE" => Self::Expire,
            other => match shape_of(other) {
                Some(Shape::Read { .. }) => Self::Get,
                Some(Shape::OneKey(command) | Shape::EachKey(command)) => Self::Plain(command),
                Some(Shape::Persist) => Self::Plain(expire(Ttl::Clear)),
                Some(Shape::Harmless) => Self::Plain(Command::Other),
                None if CommandSpec::named(other).is_some_and(reads_keys) => Self::Get,
                _ => return None,
            },
        })
    }

    /// Whether a row with this verb may create a key.
    pub fn stores(self) -> bool {
        matches!(self, Self::Store(_) | Self::Append | Self::Incr)
    }

    fn has_effect(self) -> bool {
        !matches!(self, Self::Unmodelled | Self::Plain(Command::Other))
    }

    pub fn handling(self) -> Handling {
        match self {
            Self::Unmodelled => Handling::Unmodelled,
            Self::Get | Self::GetEx | Self::Plain(Command::Other | Command::Exists) => {
                Handling::NoWrite
            }
            _ => Handling::Write,
        }
    }

    /// The row's command. A TTL of 0 is none. Unlike Redis, memcached's APPEND and INCR do not
    /// `create` keys.
    #[inline(always)]
    pub fn command(self, size: u32, ttl_ms: i64, create: bool) -> Command {
        let ttl = |otherwise| if ttl_ms > 0 { Ttl::In(ttl_ms) } else { otherwise };
        match self {
            Self::GetEx if ttl_ms > 0 => {
                Command::Get(Read { ttl: Ttl::In(ttl_ms), on_hit: OnHit::ApplyTtl, ..Read::PLAIN })
            }
            Self::Get | Self::GetEx => Command::Get(Read { ttl: ttl(Ttl::Keep), ..Read::PLAIN }),
            Self::Store(only_if) => Command::Set {
                value: Value::text(size),
                ttl: ttl(Ttl::Clear),
                only_if,
                get: false,
                digest: Digest::UNKNOWN,
            },
            Self::Append => Command::Append { bytes: size, create },
            Self::Incr => Command::Incr { create, step: None },
            Self::Expire => expire(Ttl::In(ttl_ms)),
            Self::Plain(command) => command,
            Self::Unmodelled => Command::Other,
        }
    }
}

fn reads_keys(spec: &CommandSpec) -> bool {
    spec.has_keys() && spec.effect == Effect::Reads
}

fn expire(ttl: Ttl) -> Command {
    Command::Expire { ttl, only_if: TtlCondition::default() }
}
