//! Requests and their replies. Commands that act alike on keys share a variant.

use super::{Call, Digest, Key, Kind, Value};
use crate::units::{Nanos, UnixMillis};

/// One command on one key. A command on several keys is one request for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Request {
    /// When it reaches the server.
    pub at: Nanos,
    /// The key; commands without one use only its group.
    pub key: Key,
    /// The database, below the `databases` setting.
    pub db: u16,
    /// Whether a replica serves it.
    pub to_replica: bool,
    /// How it travels.
    pub framing: Framing,
    /// What to do.
    pub command: Command,
}

impl Request {
    /// A request to database 0 of a primary.
    #[inline]
    pub fn new(at: Nanos, key: Key, command: Command) -> Self {
        Self { at, key, db: 0, to_replica: false, framing: Framing::Pipelined, command }
    }

    /// The call that it refers to, among those of its batch.
    #[inline]
    pub(crate) fn call<'a>(&self, calls: &'a [Call]) -> Option<&'a Call> {
        if let Command::Call(index) = self.command { calls.get(index as usize) } else { None }
    }

    /// A hash of its key's name and database.
    #[inline(always)]
    pub fn fingerprint(&self) -> u64 {
        super::fingerprint(self.db, self.key.hash)
    }
}

/// Whether and how a request reaches the server, which decides its overhead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Framing {
    /// Shares a socket read with any requests that it waits behind.
    Pipelined,
    /// Pays for a socket read and write of its own.
    RoundTrip,
    /// A further key of the command before it: not counted as a request, and evicts nothing.
    SameCommand,
    /// What a client does after a miss: pipelined, but sent only if the key is absent.
    IfAbsent,
    /// What a client does after a hit: pipelined, but sent only if the key is there.
    IfPresent,
    /// Sent only if the last request of the two kinds above to the same key was.
    Then,
}

impl Framing {
    /// Whether the server's keys decide if the request is sent.
    #[inline]
    pub fn is_guarded(self) -> bool {
        self > Self::SameCommand
    }
}

/// What a command does to a key's deadline.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ttl {
    /// Leaves it as it is.
    Keep,
    /// Removes it.
    Clear,
    /// Sets it this many milliseconds after the command's time.
    In(i64),
    /// Sets it to this instant.
    At(UnixMillis),
}

/// When a write applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    /// Always.
    Any,
    /// NX.
    Absent,
    /// XX.
    Present,
}

/// The options of EXPIRE. All that are set must hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct TtlCondition {
    /// NX: the key has no TTL.
    pub without_ttl: bool,
    /// XX: the key has one.
    pub with_ttl: bool,
    /// GT: the new deadline is later.
    pub later: bool,
    /// LT: the new deadline is earlier.
    pub earlier: bool,
}

/// What a client does after a read that hits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnHit {
    /// Nothing.
    Nothing,
    /// Applies the read's TTL in the same command, as GETEX does.
    ApplyTtl,
    /// Writes the key anew if it has less than `refresh_within_ms` to live.
    RefreshAhead,
}

/// A read, and what its client does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Read {
    /// The TTL of a refill, or the one that a hit applies.
    pub ttl: Ttl,
    /// The value of a refill.
    pub value: Value,
    /// How long the backend takes to produce a refill.
    pub backend_delay_us: u32,
    /// See [`OnHit::RefreshAhead`].
    pub refresh_within_ms: u32,
    /// Whether a miss is followed by a write.
    pub refill: bool,
    /// What follows a hit.
    pub on_hit: OnHit,
}

impl Read {
    /// A read that nothing follows.
    pub const PLAIN: Self = Self {
        ttl: Ttl::Keep,
        value: Value::text(0),
        backend_delay_us: 0,
        refresh_within_ms: 0,
        refill: false,
        on_hit: OnHit::Nothing,
    };

    /// A read whose miss is followed at once by a write.
    #[inline]
    pub const fn refilling(value: Value, ttl: Ttl) -> Self {
        Self { ttl, value, refill: true, ..Self::PLAIN }
    }
}

/// What a request asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the arguments of the commands named")]
pub enum Command {
    /// GET, MGET, GETEX, TOUCH, STRLEN and the reads of collections.
    Get(Read),
    /// EXISTS.
    Exists,
    /// TTL, PTTL, EXPIRETIME, PEXPIRETIME, TYPE and OBJECT: counted as reads, but no access.
    Inspect,
    /// GETDEL.
    GetDel,
    /// SET, SETEX, PSETEX, SETNX, MSET and, with `get`, GETSET.
    Set { value: Value, ttl: Ttl, only_if: Presence, get: bool, digest: Digest },
    /// RESTORE.
    Restore { value: Value, ttl: Ttl, replace: bool },
    /// The EXPIRE family and, with [`Ttl::Clear`], PERSIST.
    Expire { ttl: Ttl, only_if: TtlCondition },
    /// RENAME and, without `replace`, RENAMENX.
    Rename { to: Key, replace: bool },
    /// COPY.
    Copy { to: Key, to_db: u16, replace: bool },
    /// MOVE.
    Move { to_db: u16 },
    /// DEL.
    Del,
    /// UNLINK.
    Unlink,
    /// The INCR family. Without `create` an absent key stays absent, as in memcached.
    /// `step` is none if it is not known.
    Incr { create: bool, step: Option<i64> },
    /// APPEND.
    Append { bytes: u32, create: bool },
    /// SETRANGE and SETBIT: a change in place that makes the string at least this long.
    Extend { to_size: u32 },
    /// HSET, SADD, ZADD, LPUSH and the like: adds the elements, creating the key if need be.
    Add(Value),
    /// HINCRBY, ZINCRBY and other writes taken to change elements that exist. An absent key is
    /// created with them.
    Update(Value),
    /// HDEL, SREM, ZREM, LPOP and the like. The last element takes the key with it.
    Remove { kind: Kind, elements: u32 },
    /// LTRIM: keeps at most this many elements.
    Trim { kind: Kind, elements: u32 },
    /// The next SCAN of the request's database.
    Scan { count: u32 },
    /// KEYS.
    Keys,
    /// RANDOMKEY.
    RandomKey,
    /// FLUSHDB or FLUSHALL; `lazy` is ASYNC or SYNC, if either was given.
    Flush { all: bool, lazy: Option<bool> },
    /// MEMORY PURGE.
    Purge,
    /// The [`Call`](super::Call) with this index among those that come with the request's batch.
    /// The request has its first key.
    #[doc(hidden)]
    Call(u32),
    /// A command that takes time and touches no key, such as PING.
    Other,
}

impl Command {
    /// GET.
    pub const GET: Self = Self::Get(Read::PLAIN);

    /// SET with no condition.
    #[inline]
    pub const fn set(value: Value, ttl: Ttl) -> Self {
        Self::Set { value, ttl, only_if: Presence::Any, get: false, digest: Digest::UNKNOWN }
    }
}

/// How a request ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    /// The key was found, or the write applied.
    Done,
    /// The key was absent, a condition failed, or the command was an error.
    Nothing,
    /// Refused with `-OOM`.
    OutOfMemory,
    /// The server was down, or the run ended before its turn came.
    Unserved,
}

const _: () = assert!(size_of::<Request>() <= 64);
