//! Tells what each word of a command is. Whatever is not listed here is a value.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::command::{CommandSpec, integer, is_option};

/// What a word is to its command. The letters are those of [`GRAMMARS`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Name,
    Key,
    Keyword(&'static str),
    /// `w`
    Value,
    /// `n`: a TTL, deadline, count, index or database.
    Number,
    /// `d`
    StreamId,
    /// `s`, also as the end of a range.
    Score,
    /// `l`: the end of a range of members.
    LexBound,
    /// `i`
    Increment,
    /// `g`
    Coordinate,
    /// `b`
    BitOffset,
    /// `t`, such as `u8`.
    BitType,
    /// `m`: the pattern of a SCAN.
    Glob,
    /// `c`: a script, its hash or a function's name.
    Script,
    /// `p`
    Payload,
}

/// The commands whose arguments are dropped, since even their lengths are nobody's business.
const PRIVATE: &str = "ACL AUTH CLIENT CLUSTER COMMAND CONFIG DEBUG FAILOVER FUNCTION HELLO \
    MIGRATE MODULE PSYNC REPLCONF REPLICAOF SCRIPT SLAVEOF";

/// Commands, their first arguments besides keys, their options, and what follows the options.
///
/// An option's operands follow its colon. There, `a` is an optional `~` or `=`, and `!` ends the
/// options. `r` is an index, or what BYSCORE or BYLEX make of it. What follows `*` is repeated.
#[rustfmt::skip]
const GRAMMARS: &[(&str, &str, &str, &str)] = &[
    ("SET", "w", "NX XX GET KEEPTTL EX:n PX:n EXAT:n PXAT:n IFEQ:w IFNE:w IFDEQ:w IFDNE:w", ""),
    ("SETEX PSETEX SETRANGE LSET LREM", "nw", "", ""),
    ("GETEX", "", "PERSIST EX:n PX:n EXAT:n PXAT:n", ""),
    ("MSETEX", "n", "NX XX KEEPTTL EX:n PX:n EXAT:n PXAT:n", ""),
    ("DELEX", "", "IFEQ:w IFNE:w IFDEQ:w IFDNE:w", ""),
    ("INCRBY DECRBY INCRBYFLOAT ZINCRBY", "i", "", ""),
    ("HINCRBY HINCRBYFLOAT", "wi", "", ""),
    ("INCREX", "", "BYINT:i BYFLOAT:i LBOUND:i UBOUND:i SATURATE ENX PERSIST EX:n PX:n EXAT:n \
        PXAT:n", ""),
    ("EXPIRE PEXPIRE EXPIREAT PEXPIREAT", "n", "NX XX GT LT", ""),
    ("RESTORE RESTORE-ASKING", "np", "REPLACE ABSTTL IDLETIME:n FREQ:n", ""),
    ("COPY", "", "DB:n REPLACE", ""),
    ("FLUSHALL FLUSHDB", "", "SYNC ASYNC", ""),
    ("SELECT MOVE LINDEX LPOP RPOP SPOP ZPOPMIN ZPOPMAX BLPOP BRPOP BRPOPLPUSH BZPOPMIN BZPOPMAX",
        "n", "", ""),
    ("SWAPDB GETRANGE SUBSTR LRANGE LTRIM ZREMRANGEBYRANK WAIT", "nn", "", ""),
    ("SRANDMEMBER HRANDFIELD ZRANDMEMBER", "n", "WITHVALUES WITHSCORES", ""),
    ("SCAN", "n", "MATCH:m COUNT:n TYPE STRING LIST SET ZSET HASH STREAM", ""),
    ("HSCAN SSCAN ZSCAN", "n", "MATCH:w COUNT:n NOVALUES NOSCORES", ""),
    ("OBJECT MEMORY", "", "ENCODING FREQ IDLETIME REFCOUNT USAGE SAMPLES:n", ""),
    ("SORT SORT_RO", "", "BY:w GET:w LIMIT:nn ASC DESC ALPHA STORE", ""),
    ("LCS", "", "LEN IDX MINMATCHLEN:n WITHMATCHLEN", ""),
    ("EVAL EVALSHA EVAL_RO EVALSHA_RO FCALL FCALL_RO", "cn", "", ""),

    ("SETBIT", "bn", "", ""),
    ("BITCOUNT BITPOS", "", "BYTE BIT", ""),
    ("BITOP", "", "AND OR XOR NOT DIFF DIFF1 ANDOR ONE", ""),
    ("BITFIELD BITFIELD_RO", "", "GET:tb SET:tbi INCRBY:tbi OVERFLOW WRAP SAT FAIL", ""),

    ("HEXPIRE HPEXPIRE HEXPIREAT HPEXPIREAT", "n", "NX XX GT LT FIELDS:n!", "*w"),
    ("HTTL HPTTL HEXPIRETIME HPEXPIRETIME HPERSIST HGETDEL HGETEX HSETEX", "",
        "NX XX FNX FXX PERSIST KEEPTTL EX:n PX:n EXAT:n PXAT:n FIELDS:n!", "*w"),

    ("LINSERT", "", "BEFORE:ww AFTER:ww", ""),
    ("LPOS", "w", "RANK:n COUNT:n MAXLEN:n", ""),
    ("LMOVE BLMOVE", "", "LEFT RIGHT", "n"),
    ("LMPOP ZMPOP", "n", "LEFT RIGHT MIN MAX COUNT:n", ""),
    ("BLMPOP BZMPOP", "nn", "LEFT RIGHT MIN MAX COUNT:n", ""),
    ("SINTERCARD ZINTERCARD", "n", "LIMIT:n", ""),

    ("ZADD", "", "NX XX GT LT CH INCR", "*sw"),
    ("ZCOUNT ZRANGEBYSCORE ZREVRANGEBYSCORE ZREMRANGEBYSCORE", "ss", "WITHSCORES LIMIT:nn", ""),
    ("ZLEXCOUNT ZRANGEBYLEX ZREVRANGEBYLEX ZREMRANGEBYLEX", "ll", "LIMIT:nn", ""),
    ("ZRANGE ZREVRANGE ZRANGESTORE", "rr", "BYSCORE BYLEX REV WITHSCORES LIMIT:nn", ""),
    ("ZRANK ZREVRANK", "w", "WITHSCORE", ""),
    ("ZDIFF ZDIFFSTORE ZINTER ZINTERSTORE ZUNION ZUNIONSTORE", "n",
        "WEIGHTS AGGREGATE SUM MIN MAX COUNT WITHSCORES", ""),

    ("GEOADD", "", "NX XX CH", "*ggw"),
    ("GEODIST", "ww", "M KM FT MI", ""),
    ("GEORADIUS GEORADIUS_RO", "ggi", GEO_OPTIONS, ""),
    ("GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO", "wi", GEO_OPTIONS, ""),
    ("GEOSEARCH GEOSEARCHSTORE", "", GEO_OPTIONS, ""),

    ("XADD XTRIM", "", "NOMKSTREAM KEEPREF DELREF ACKED MAXLEN:an MINID:ad LIMIT:n IDMP:ww \
        IDMPAUTO:w", "d"),
    ("XRANGE XREVRANGE", "dd", "COUNT:n", ""),
    ("XREAD XREADGROUP", "", "GROUP:ww COUNT:n BLOCK:n CLAIM:n NOACK STREAMS:!", "*d"),
    ("XDEL", "", "", "*d"),
    ("XACK", "w", "", "*d"),
    ("XDELEX", "", "KEEPREF DELREF ACKED IDS:n", "*d"),
    ("XACKDEL XNACK", "w", "KEEPREF DELREF ACKED SILENT FAIL FATAL IDS:n RETRYCOUNT:n FORCE", ""),
    ("XCLAIM", "wwn", "IDLE:n TIME:n RETRYCOUNT:n FORCE JUSTID LASTID:d", ""),
    ("XAUTOCLAIM", "wwnd", "COUNT:n JUSTID", ""),
    ("XPENDING", "w", "IDLE:n", "ddn"),
    ("XGROUP", "", "CREATE:wd SETID:wd DESTROY:w CREATECONSUMER:ww DELCONSUMER:ww MKSTREAM \
        ENTRIESREAD:n", ""),
    ("XINFO", "", "STREAM GROUPS CONSUMERS:w FULL COUNT:n", ""),
    ("XSETID", "d", "ENTRIESADDED:n MAXDELETEDID:d", ""),
    ("XCFGSET", "", "IDMP-DURATION:n IDMP-MAXSIZE:n", ""),
    ("XIDMPRECORD", "wwd", "", ""),
];

const GEO_OPTIONS: &str = "M KM FT MI WITHCOORD WITHDIST WITHHASH COUNT:n ANY ASC DESC STORE \
    STOREDIST FROMMEMBER:w FROMLONLAT:gg BYRADIUS:i BYBOX:ii BYPOLYGON:n";

#[derive(Default)]
struct Grammar {
    first: &'static str,
    options: Vec<(&'static str, &'static str)>,
    last: &'static str,
}

static BY_NAME: LazyLock<FxHashMap<&str, Grammar>> = LazyLock::new(|| {
    let mut by_name = FxHashMap::default();
    for name in PRIVATE.split(' ') {
        by_name.insert(name, Grammar { first: "!", ..Grammar::default() });
    }
    for &(names, first, options, last) in GRAMMARS {
        let options = options.split_whitespace().map(|it| it.split_once(':').unwrap_or((it, "")));
        for name in names.split(' ') {
            by_name.insert(name, Grammar { first, options: options.clone().collect(), last });
        }
    }
    by_name
});

/// The role of each word. Any words beyond them are dropped.
pub(super) fn roles(words: &[&[u8]]) -> Vec<Role> {
    let mut roles = vec![Role::Value; words.len()];
    let Some(name) = words.first() else { return roles };
    roles[0] = Role::Name;
    let Some(spec) = CommandSpec::named(name) else { return roles };
    spec.key_positions(words).for_each(|at| roles[at] = Role::Key);
    let Some(grammar) = BY_NAME.get(spec.name) else { return roles };
    if grammar.first == "!" {
        return vec![Role::Name];
    }
    // The value after each key of MSETEX may look like an option.
    let is_argument = |&at: &usize| {
        roles[at] == Role::Value && !(spec.name == "MSETEX" && roles[at - 1] == Role::Key)
    };
    let places = Vec::from_iter((1..words.len()).filter(is_argument));
    let (mut pending, mut has_options) = (grammar.first.as_bytes(), true);
    let (once, repeated) = grammar.last.split_once('*').unwrap_or((grammar.last, ""));
    let mut last = once.bytes().chain(repeated.bytes().cycle());
    for at in places {
        let word = words[at];
        if let [b'a', rest @ ..] = pending {
            pending = rest;
            if let Some(sign) = ["~", "="].into_iter().find(|it| is_option(word, it)) {
                roles[at] = Role::Keyword(sign);
                continue;
            }
        }
        if pending == b"!" {
            (pending, has_options) = (b"", false);
        }
        let option = || grammar.options.iter().find(|(name, _)| is_option(word, name));
        roles[at] = if let [letter, rest @ ..] = pending {
            pending = rest;
            role_of(*letter, words)
        } else if let Some((name, operands)) = has_options.then(option).flatten() {
            pending = operands.as_bytes();
            Role::Keyword(name)
        } else if grammar.last.is_empty() {
            among_options(spec.name, word)
        } else {
            has_options = false;
            last.next().map_or(Role::Value, |letter| role_of(letter, words))
        };
    }
    if spec.name == "ZADD" && roles.contains(&Role::Keyword("INCR")) {
        roles.iter_mut().filter(|it| **it == Role::Score).for_each(|it| *it = Role::Increment);
    }
    roles
}

/// The role of a word that is in a list with options after it.
fn among_options(command: &str, word: &[u8]) -> Role {
    match command {
        "XCLAIM" | "XACKDEL" | "XNACK" => Role::StreamId,
        "GEOSEARCH" | "GEOSEARCHSTORE" => Role::Coordinate,
        "ZINTER" | "ZINTERSTORE" | "ZUNION" | "ZUNIONSTORE" => Role::Increment,
        "BITCOUNT" | "BITPOS" if integer(word).is_some() => Role::Number,
        _ => Role::Value,
    }
}

fn role_of(letter: u8, words: &[&[u8]]) -> Role {
    let has = |option| words.iter().skip(4).any(|word| is_option(word, option));
    match letter {
        b'r' if has("BYSCORE") => Role::Score,
        b'r' if has("BYLEX") => Role::LexBound,
        b'n' | b'r' => Role::Number,
        b'd' => Role::StreamId,
        b's' => Role::Score,
        b'l' => Role::LexBound,
        b'i' => Role::Increment,
        b'g' => Role::Coordinate,
        b'b' => Role::BitOffset,
        b't' => Role::BitType,
        b'm' => Role::Glob,
        b'c' => Role::Script,
        b'p' => Role::Payload,
        _ => Role::Value,
    }
}
