//! The names of commands that are not modelled. Any other word may be a key, and is never shown.

use super::summary::CommandName;
use crate::command::CommandSpec;

/// From memcached and HTTP, whose logs make tables.
const OF_OTHER_CACHES: &str = "FLUSH_ALL STATS VERSION NOOP POST HEAD PATCH OPTIONS PURGE";

/// Whether this is a command of Redis, Valkey or another cache.
pub(super) fn is_known(name: &CommandName) -> bool {
    CommandSpec::named(name.bytes()).is_some()
        || OF_OTHER_CACHES.split(' ').any(|other| other.as_bytes() == name.bytes())
}

/// Whether it has the form of a module's command, as `JSON.SET` has.
pub(super) fn is_of_module(name: &CommandName) -> bool {
    let is_word = |part: &[u8]| part.iter().all(|it| it.is_ascii_uppercase() || *it == b'_');
    let parts = || name.bytes().split(|&byte| byte == b'.');
    parts().count() == 2 && parts().all(is_word)
}
