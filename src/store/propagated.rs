//! The length of a write as a primary sends it to its replicas, in RESP.

use crate::command::{Command, Key, Kind, Ttl, Value, Words};

/// The digits of a deadline in Unix milliseconds, which every TTL is sent as.
const DEADLINE: u64 = 13;
/// A request does not say how long its scores, indexes and increments are.
const NUMBER: u64 = 4;

fn argument(length: u64) -> u64 {
    "$\r\n\r\n".len() as u64 + u64::from(length.max(1).ilog10() + 1) + length
}

fn word(text: &str) -> u64 {
    argument(text.len() as u64)
}

fn contents(value: Value) -> u64 {
    let (element, count) = (argument(value.size.into()), u64::from(value.elements));
    match value.kind {
        kind if kind.is_string() => element,
        Kind::Hash | Kind::UnpackedHash => count * (element + argument(value.field_size.into())),
        Kind::SortedSet | Kind::UnpackedSortedSet => count * (element + argument(NUMBER)),
        _ => count * element,
    }
}

/// The bytes of a command that is sent on as it came.
pub(super) fn call_bytes(words: &Words) -> u64 {
    "*2\r\n".len() as u64 + words.iter().map(|word| argument(word.len() as u64)).sum::<u64>()
}

/// The bytes of `command`, once it has changed `key`. None for a command that only reads.
pub(super) fn propagated_bytes(command: &Command, key: Key) -> Option<u64> {
    use Command::*;
    let (name, rest) = match *command {
        Set { value, ttl: Ttl::Clear, .. } => ("SET", contents(value)),
        Set { value, ttl: Ttl::Keep, .. } => ("SET", contents(value) + word("KEEPTTL")),
        Set { value, .. } => ("SET", contents(value) + word("PXAT") + argument(DEADLINE)),
        Restore { value, .. } => ("RESTORE", contents(value) + argument(DEADLINE)),
        Expire { ttl: Ttl::Clear, .. } => ("PERSIST", 0),
        Expire { .. } => ("PEXPIREAT", argument(DEADLINE)),
        Rename { to, .. } => ("RENAME", argument(to.size.into())),
        Copy { to, .. } => ("COPY", argument(to.size.into())),
        Move { .. } => ("MOVE", argument(1)),
        Del | GetDel => ("DEL", 0),
        Unlink => ("UNLINK", 0),
        Incr { .. } => ("INCR", 0),
        Append { bytes, .. } => ("APPEND", argument(bytes.into())),
        Extend { .. } => ("SETBIT", argument(NUMBER) + argument(1)),
        Add(value) | Update(value) => ("HSET", contents(value)),
        Remove { elements, .. } => ("HDEL", u64::from(elements) * argument(NUMBER)),
        Trim { .. } => ("LTRIM", 2 * argument(NUMBER)),
        Flush { .. } => return Some(word("FLUSHALL") + "*1\r\n".len() as u64),
        Get(_) | Exists | Inspect | Scan { .. } | Keys | RandomKey | Purge | Call(_) | Other => {
            return None;
        }
    };
    Some("*2\r\n".len() as u64 + word(name) + argument(key.size.into()) + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::TtlCondition;

    #[test]
    fn commands_move_the_offset_as_far_as_on_real_servers() {
        let (key, value) = (Key { size: 20, ..Key::default() }, Value::text(100));
        let commands = [
            Command::set(value, Ttl::Clear),
            Command::set(value, Ttl::In(100_000)),
            Command::Expire { ttl: Ttl::In(100_000), only_if: TtlCondition::default() },
            Command::Del,
        ];
        // The steps of `master_repl_offset` on Redis 7.2 and 8.8 and Valkey 9.1.
        assert_eq!(commands.map(|it| propagated_bytes(&it, key)), [148, 178, 66, 40].map(Some));
    }
}
