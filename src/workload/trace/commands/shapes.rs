//! The commands that become requests without their words, sorted by the shape of their arguments.

use crate::command::Kind::{self, Hash, List, Set, SortedSet, Text};
use crate::command::{Command, Presence, Timing};

/// What a command's arguments mean.
#[derive(Debug, Clone, Copy)]
pub(in crate::workload::trace) enum Shape {
    /// Touches no key, and is known not to.
    Harmless,
    /// Needs no argument.
    Keyless(Command),
    /// This command on the first argument.
    OneKey(Command),
    /// This command on every argument.
    EachKey(Command),
    /// A read of the first argument, or of every one.
    Read {
        kind: Kind,
        each: bool,
    },
    GetEx,
    Set,
    SetEx(Timing),
    /// Keys and values by turns.
    SetPairs {
        only_if: Presence,
        get: bool,
    },
    Restore,
    Expire(Timing),
    Persist,
    Rename {
        replace: bool,
    },
    Copy,
    Move,
    IncrBy {
        sign: i64,
    },
    Append,
    SetRange,
    SetBit,
    Object,
    Flush {
        all: bool,
    },
}

/// The shape of the command with this name in capitals.
#[rustfmt::skip]
pub(in crate::workload::trace) fn shape_of(name: &[u8]) -> Option<Shape> {
    let read = |kind| Shape::Read { kind, each: false };
    Some(match name {
        b"GET" | b"STRLEN" | b"GETRANGE" | b"SUBSTR" | b"GETBIT" | b"BITCOUNT" | b"BITPOS"
        | b"DUMP" | b"DIGEST" => read(Text),
        b"MGET" | b"TOUCH" => Shape::Read { kind: Text, each: true },
        b"GETEX" => Shape::GetEx,
        b"GETDEL" => Shape::OneKey(Command::GetDel),
        b"EXISTS" => Shape::EachKey(Command::Exists),
        b"TTL" | b"PTTL" | b"EXPIRETIME" | b"PEXPIRETIME" | b"TYPE" => Shape::OneKey(Command::Inspect),
        b"OBJECT" => Shape::Object,

        b"SET" => Shape::Set,
        b"SETEX" => Shape::SetEx(Timing::SECONDS),
        b"PSETEX" => Shape::SetEx(Timing::MILLIS),
        b"MSET" => Shape::SetPairs { only_if: Presence::Any, get: false },
        b"SETNX" => Shape::SetPairs { only_if: Presence::Absent, get: false },
        b"GETSET" => Shape::SetPairs { only_if: Presence::Any, get: true },
        b"RESTORE" => Shape::Restore,
        b"INCR" => Shape::OneKey(Command::Incr { create: true, step: Some(1) }),
        b"DECR" => Shape::OneKey(Command::Incr { create: true, step: Some(-1) }),
        b"INCRBY" => Shape::IncrBy { sign: 1 },
        b"DECRBY" => Shape::IncrBy { sign: -1 },
        b"APPEND" => Shape::Append,
        b"SETRANGE" => Shape::SetRange,
        b"SETBIT" => Shape::SetBit,

        b"EXPIRE" => Shape::Expire(Timing::SECONDS),
        b"PEXPIRE" => Shape::Expire(Timing::MILLIS),
        b"EXPIREAT" => Shape::Expire(Timing::AT_SECOND),
        b"PEXPIREAT" => Shape::Expire(Timing::AT_MILLI),
        b"PERSIST" => Shape::Persist,
        b"RENAME" => Shape::Rename { replace: true },
        b"RENAMENX" => Shape::Rename { replace: false },
        b"COPY" => Shape::Copy,
        b"MOVE" => Shape::Move,
        b"DEL" => Shape::EachKey(Command::Del),
        b"UNLINK" => Shape::EachKey(Command::Unlink),

        b"KEYS" => Shape::Keyless(Command::Keys),
        b"RANDOMKEY" => Shape::Keyless(Command::RandomKey),
        b"FLUSHDB" => Shape::Flush { all: false },
        b"FLUSHALL" => Shape::Flush { all: true },

        b"HGETALL" | b"HKEYS" | b"HVALS" | b"HLEN" => read(Hash),
        b"SMEMBERS" | b"SCARD" | b"SRANDMEMBER" | b"SSCAN" => read(Set),
        b"ZCARD" | b"ZSCAN" | b"ZRANDMEMBER" => read(SortedSet),

        b"LRANGE" | b"LINDEX" | b"LLEN" | b"LPOS" => read(List),

        b"XRANGE" | b"XREVRANGE" | b"XLEN" => read(Kind::Opaque),

        // A script's own commands follow it as lines of their own.
        b"EVAL" | b"EVALSHA" | b"EVAL_RO" | b"EVALSHA_RO" | b"FCALL" | b"FCALL_RO" | b"SCRIPT"
        | b"MULTI" | b"EXEC" | b"DISCARD" | b"WATCH" | b"UNWATCH" | b"SELECT" | b"PING" | b"ECHO"
        | b"AUTH" | b"HELLO" | b"QUIT" | b"CLIENT" | b"COMMAND" | b"INFO" | b"DBSIZE" | b"TIME"
        | b"READONLY" | b"ASKING" | b"MEMORY" => Shape::Harmless,
        _ => return None,
    })
}
