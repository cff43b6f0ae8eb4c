//! The forms of every command that names a key.
//!
//! Words in lower case are drawn anew each time, `|` offers a choice, `+` joins words into one choice,
//! and `?` ends one that may be left out. `;` begins a command that must follow. A form that begins
//! with `7.0/9.0` needs that release of Redis or of Valkey; one whose command a server lacks is skipped.

/// The commands that `sim` reports as not modelled, by how their names begin: arrays, vector sets,
/// those that only a cluster or a developer sends, and 6.2's name for LCS.
/// Modules' commands have a dot in their names.
#[rustfmt::skip]
pub const UNMODELLED: &[&str] = &[
    "AR", "VADD", "VCARD", "VDIM", "VEMB", "VGETATTR", "VINFO", "VISMEMBER", "VLINKS", "VRANDMEMBER",
    "VRANGE", "VREM", "VSETATTR", "VSIM", "PFDEBUG", "RESTORE-ASKING", "STRALGO",
];

/// Commands that are flagged as having keys, but are not drawn: channels are no keys, a script's
/// commands are captured on their own, and the last two need a second server or a cluster.
#[rustfmt::skip]
pub const NOT_DRAWN: &[&str] = &[
    "SPUBLISH", "SSUBSCRIBE", "SUNSUBSCRIBE", "EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO", "FCALL",
    "FCALL_RO", "MIGRATE", "CLUSTERSCAN",
];

/// A sequence draws mostly from one family, so that commands meet keys of their type.
pub const FAMILIES: &[&[&str]] =
    &[KEYS, STRINGS, HYPERLOGLOGS, HASHES, FIELD_TTLS, SETS, SORTED_SETS, PLACES, LISTS, STREAMS];

#[rustfmt::skip]
pub const KEYS: &[&str] = &[
    "SET key value expiry?", "SET key value PX short", "PSETEX key millis|short value",
    "EXISTS|TOUCH key key", "EXPIRE key seconds", "PEXPIRE key millis|short", "PEXPIRE key short",
    "EXPIREAT key unix_seconds", "PEXPIREAT key unix_millis", "PERSIST key",
    "TTL|PTTL|TYPE|DUMP|EXPIRETIME|PEXPIRETIME key", "RENAME|RENAMENX key key", "MOVE key db",
    "COPY key key DB+db? REPLACE?", "DEL|UNLINK key key?", "OBJECT ENCODING|REFCOUNT|IDLETIME key",
    "MEMORY USAGE key", "WATCH key ; UNWATCH",
    "RESTORE key millis|short|0 payload REPLACE?", "RESTORE key unix_millis payload REPLACE ABSTTL",
    "SCAN 0 COUNT 1000 MATCH+a*?", "KEYS *", "FLUSHDB|FLUSHALL|DBSIZE|DBSIZE|SWAPDB+0+1",
    "7.0/7.2 EXPIRE key seconds NX|XX|GT|LT", "7.0/7.2 PEXPIRE key millis|short NX|XX|GT|LT",
    "7.0/7.2 PEXPIREAT key unix_millis NX|XX|GT|LT", "7.0/7.2 EXPIREAT key unix_seconds XX GT|LT",
];

/// Redis 6.2 has `SET XX GET` too, but counts no miss for it, which is not modelled. Nor is
/// whether Valkey counts a hit for a GETEX or HGETEX whose TTL it refuses.
#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "SET key value NX|XX|GET|KEEPTTL?", "SET key value XX KEEPTTL", "SET key value expiry NX|XX|GET",
    "SETEX key seconds value", "SETNX|GETSET key value", "MSET|MSETNX key value key value",
    "GET|STRLEN|GETDEL|DIGEST key", "MGET key key", "GETEX key PERSIST|PX+short|valid_expiry?",
    "GETRANGE|SUBSTR key 0 rank", "INCR|DECR key", "INCRBY|DECRBY key 5|100000", "INCRBYFLOAT key 1.5",
    "APPEND key value", "SETRANGE key 2|300 value", "SETBIT key 7|5000 1", "GETBIT key 7",
    "BITCOUNT key", "BITPOS key 1", "BITOP AND|OR|XOR key key key", "BITOP NOT key key",
    "BITFIELD key GET+u8+0|SET+u8+800+1|INCRBY+i5+#30+1", "BITFIELD_RO key GET u8 0",
    "LCS key key LEN", "MSETEX 2 key value key value NX|XX? expiry|KEEPTTL?", "DELIFEQ key value",
    "DELEX key IFEQ+value|IFNE+value?", "INCREX key BYINT+5? expiry?",
    "7.0/7.2 SET key value NX|XX GET", "8.4/8.1 SET key value IFEQ value", "8.4/- SET key value IFNE value",
];

#[rustfmt::skip]
const HYPERLOGLOGS: &[&str] = &[
    "PFADD key member?", "PFADD key members", "PFCOUNT key key?", "PFMERGE key key key?",
];

/// HINCRBY gets no long field, which Redis 6.2 leaves in a packed hash and the engine does not.
#[rustfmt::skip]
const HASHES: &[&str] = &[
    "HSET|HMSET|HSETNX key member value", "HSET key pairs", "HDEL key member member|members?",
    "HGET|HEXISTS|HSTRLEN key member", "HMGET key member member", "HSCAN key 0",
    "HGETALL|HKEYS|HVALS|HLEN|HRANDFIELD key", "HINCRBY key m1|m2|7 5|100000",
    "HINCRBYFLOAT key m1|m2|7 1.5", "HGETDEL key fields",
];

#[rustfmt::skip]
const FIELD_TTLS: &[&str] = &[
    "HSET key member value member value member value", "HSET key pairs", "HDEL|HGET|HEXISTS key member",
    "HGETALL|HLEN key", "HINCRBY key m1|m2|7 1", "HEXPIRE key seconds NX|XX|GT|LT? fields",
    "HPEXPIRE key millis|short fields", "HEXPIREAT key unix_seconds NX|XX|GT|LT? fields",
    "HPEXPIREAT key unix_millis fields", "HPERSIST|HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME key fields",
    "HGETEX key PERSIST|PX+short|valid_expiry? fields",
    "HSETEX key FNX|FXX? KEEPTTL|PX+short|expiry? FIELDS 2 member value member value",
];

/// Which members SPOP takes is chance, so what it leaves is deleted.
#[rustfmt::skip]
const SETS: &[&str] = &[
    "SADD key member member?", "SADD key members|integers|integer", "SREM key member|members|integers",
    "SISMEMBER|SMISMEMBER key member", "SCARD|SMEMBERS|SRANDMEMBER key", "SSCAN key 0",
    "SPOP key 2|1000? ; DEL same", "SMOVE key key member|integer", "SINTER|SUNION|SDIFF key key",
    "SINTERCARD 2 key key", "SINTERSTORE|SUNIONSTORE|SDIFFSTORE key key key", "SORT key ALPHA? STORE key",
];

#[rustfmt::skip]
const SORTED_SETS: &[&str] = &[
    "ZADD key NX|XX|GT|LT? CH|INCR? score member", "ZADD key scored", "ZADD key score member score member",
    "ZINCRBY key score member", "ZREM key member|members", "ZSCORE|ZMSCORE|ZRANK|ZREVRANK key member",
    "ZCARD|ZRANDMEMBER key", "ZSCAN key 0", "ZRANGE|ZREVRANGE|ZREMRANGEBYRANK key rank rank",
    "ZCOUNT|ZRANGEBYSCORE|ZREVRANGEBYSCORE|ZREMRANGEBYSCORE key bound bound",
    "ZLEXCOUNT|ZRANGEBYLEX|ZREVRANGEBYLEX key - (m5",
    "DEL key ; ZADD same 0 member 0 member 0 member ; ZREMRANGEBYLEX same -|(m2 [m4|(m9",
    "ZPOPMIN|ZPOPMAX key 2|100?", "BZPOPMIN|BZPOPMAX key key timeout", "ZMPOP 2 key key MIN|MAX COUNT+3?",
    "BZMPOP timeout 2 key key MIN|MAX", "ZUNION|ZINTER|ZDIFF|ZINTERCARD 2 key key",
    "ZUNIONSTORE|ZINTERSTORE key 2 key key WEIGHTS+2+0.5? AGGREGATE+MAX?", "ZDIFFSTORE key 2 key key",
    "ZRANGESTORE key key rank rank REV?", "ZRANGESTORE key key bound bound BYSCORE LIMIT+1+5?",
];

#[rustfmt::skip]
const PLACES: &[&str] = &[
    "GEOADD key NX|XX? place member", "GEOADD key place member place member place member",
    "GEODIST key member member", "GEOHASH|GEOPOS key member", "GEORADIUS_RO key place 100 km",
    "GEORADIUS key place 100|900 km COUNT+2? STORE+key|STOREDIST+key?",
    "GEORADIUSBYMEMBER key member 100|900 km STORE+key?", "GEORADIUSBYMEMBER_RO key member 100 km",
    "GEOSEARCH key FROMLONLAT place BYRADIUS 100 km",
    "GEOSEARCHSTORE key key FROMLONLAT+place|FROMMEMBER+member BYRADIUS+100+km|BYBOX+900+300+km",
];

#[rustfmt::skip]
const LISTS: &[&str] = &[
    "LPUSH|RPUSH|LPUSHX|RPUSHX key member", "LPUSH|RPUSH key members|integers", "LPOP|RPOP key 2|100?",
    "LLEN key", "LINDEX key rank", "LPOS key member", "LRANGE|LTRIM key rank rank", "LSET key rank member",
    "LINSERT key BEFORE|AFTER member member", "LREM key 0|1|-2 member", "RPOPLPUSH key key",
    "LMOVE key key LEFT|RIGHT LEFT|RIGHT", "LMPOP 2 key key LEFT|RIGHT COUNT+3?",
    "BLPOP|BRPOP key key timeout", "BRPOPLPUSH key key timeout", "BLMOVE key key LEFT RIGHT timeout",
    "BLMPOP timeout 2 key key LEFT", "SORT key ALPHA? LIMIT+0+5? STORE+key?", "SORT_RO key ALPHA",
];

#[rustfmt::skip]
const STREAMS: &[&str] = &[
    "XADD key new_id F|G value", "XADD key new_id F value", "XADD key new_id pairs",
    "XADD key NOMKSTREAM? MAXLEN+3|MAXLEN+~+1|MINID+id new_id F value", "XLEN key",
    "XRANGE|XREVRANGE key id id", "XDEL key id id", "XTRIM key MAXLEN+2|MAXLEN+~+1|MINID+id|MINID+~+id",
    "XREAD BLOCK+1? STREAMS key key 0 0", "XGROUP CREATE key group 0|$ MKSTREAM?",
    "XGROUP CREATE key group 0 MKSTREAM", "XGROUP DESTROY key group", "XGROUP SETID key group 0|$",
    "XGROUP CREATECONSUMER|DELCONSUMER key group consumer",
    "XREADGROUP GROUP group consumer COUNT+2? NOACK? STREAMS key >|>|0", "XACK key group id id",
    "XPENDING key group", "XCLAIM key group consumer 0 id FORCE?", "XAUTOCLAIM key group consumer 0 0",
    "XINFO STREAM|GROUPS key", "XSETID key new_id", "XDELEX key KEEPREF|DELREF|ACKED IDS 2 id id",
    "XACKDEL key group KEEPREF|DELREF|ACKED IDS 2 id id", "XNACK key group FAIL IDS 1 id",
    "XCFGSET key IDMP-DURATION 100", "XIDMPRECORD key P I id",
];
