//! The names of commands that are not modelled. Any other word may be a key, and is never shown.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::shapes::{Shape, shape_of};
use super::summary::CommandName;

/// From `COMMAND` on Redis 8.8 and Valkey 9.1.
const WITH_KEYS: &str = "\
    ARCOUNT ARDEL ARDELRANGE ARGET ARGETRANGE ARGREP ARINFO ARINSERT ARLASTITEMS ARLEN ARMGET \
    ARMSET ARNEXT AROP ARRING ARSCAN ARSEEK ARSET BITFIELD BITFIELD_RO BITOP BLMOVE BLMPOP \
    BRPOPLPUSH BZMPOP DELEX DELIFEQ DIGEST GEOADD GEODIST GEOHASH GEOPOS GEORADIUS \
    GEORADIUSBYMEMBER GEORADIUSBYMEMBER_RO GEORADIUS_RO GEOSEARCH GEOSEARCHSTORE HEXPIRE \
    HEXPIREAT HEXPIRETIME HGETDEL HGETEX HPERSIST HPEXPIRE HPEXPIREAT HPEXPIRETIME HPTTL HSETEX \
    HTTL INCREX LCS LMOVE LMPOP MEMORY MSETEX PFADD PFCOUNT PFMERGE RESTORE-ASKING RPOPLPUSH \
    SDIFFSTORE SINTERCARD SINTERSTORE SMOVE SORT SORT_RO SUNIONSTORE VADD VCARD VDIM VEMB \
    VGETATTR VINFO VISMEMBER VLINKS VRANDMEMBER VRANGE VREM VSETATTR VSIM XACK XACKDEL XADD \
    XAUTOCLAIM XCFGSET XCLAIM XDEL XDELEX XGROUP XIDMPRECORD XINFO XNACK XPENDING XREAD \
    XREADGROUP XSETID XTRIM ZDIFF ZDIFFSTORE ZINTER ZINTERCARD ZINTERSTORE ZMPOP ZRANGESTORE \
    ZUNION ZUNIONSTORE";
const WITHOUT_KEYS: &str = "\
    ACL BGREWRITEAOF BGSAVE CLUSTER CLUSTERSCAN COMMANDLOG CONFIG DEBUG FAILOVER FUNCTION \
    HOTKEYS LASTSAVE LATENCY LOLWUT MIGRATE MODULE MONITOR PFDEBUG PFSELFTEST PSUBSCRIBE PSYNC \
    PUBLISH PUBSUB PUNSUBSCRIBE READWRITE REPLCONF REPLICAOF RESET ROLE SAVE SHUTDOWN SLAVEOF \
    SLOWLOG SPUBLISH SSUBSCRIBE SUBSCRIBE SUNSUBSCRIBE SWAPDB SYNC TRIMSLOTS UNSUBSCRIBE WAIT \
    WAITAOF";
/// From memcached and HTTP, whose logs make tables.
const OF_OTHER_CACHES: &str = "FLUSH_ALL STATS VERSION NOOP POST HEAD PATCH OPTIONS PURGE";

type Names = LazyLock<HashSet<&'static [u8]>>;

fn set_of(lists: &[&'static str]) -> HashSet<&'static [u8]> {
    lists.iter().flat_map(|list| list.split(' ')).map(str::as_bytes).collect()
}

/// Whether this is one of the commands listed here, or one that is modelled.
pub(super) fn is_known(name: &CommandName) -> bool {
    static ALL: Names = LazyLock::new(|| set_of(&[WITH_KEYS, WITHOUT_KEYS, OF_OTHER_CACHES]));
    ALL.contains(name.bytes()) || shape_of(name.bytes()).is_some()
}

/// Whether it has the form of a module's command, as `JSON.SET` has.
pub(super) fn is_of_module(name: &CommandName) -> bool {
    let is_word = |part: &[u8]| part.iter().all(|it| it.is_ascii_uppercase() || *it == b'_');
    let parts = || name.bytes().split(|&byte| byte == b'.');
    parts().count() == 2 && parts().all(is_word)
}

/// Whether a command with this name works on a key.
pub(super) fn names_a_key(name: &CommandName) -> bool {
    static KEYED: Names = LazyLock::new(|| set_of(&[WITH_KEYS]));
    match shape_of(name.bytes()) {
        Some(Shape::Harmless | Shape::Keyless(_) | Shape::Scan | Shape::Flush { .. }) => false,
        Some(_) => true,
        None => KEYED.contains(name.bytes()),
    }
}
