//! Names the files and records that are valid, but that this reader does not support.

use crate::{Error, Result};

const SAVE_A_DUMP: &str = "start a server on it, and save a dump with `redis-cli --rdb dump.rdb`";

/// The remark on the base file of a multi-part append-only file.
pub(super) const BASE_FILE: &str = "it is only the base of an append-only file (AOF), and lacks every \
    write since it was saved: those are in the .incr.aof files beside it, which are not read; for \
    today's keys, take a dump with `redis-cli --rdb dump.rdb`";

/// Fails if `head` is the start of an append-only file, or of the manifest of one.
pub(crate) fn refuse_append_only(head: &[u8]) -> Result<()> {
    let head = String::from_utf8_lossy(head);
    // Both may have comments, such as timestamps.
    let mut lines = head.lines().filter(|line| !line.starts_with('#'));
    let first = lines.next().unwrap_or_default();
    let counts = |line: &str, mark| {
        line.strip_prefix(mark).is_some_and(|count: &str| count.parse::<u32>().is_ok())
    };
    let what = if counts(first, '*') && lines.next().is_some_and(|line| counts(line, '$')) {
        "an append-only file (AOF)"
    } else if first.starts_with("file ") && first.contains(" seq ") && first.contains(" type ") {
        "the manifest of a multi-part append-only file (AOF)"
    } else {
        return Ok(());
    };
    Err(Error::input(format!("it is {what}, not an RDB dump; {SAVE_A_DUMP}")))
}

/// The error for a dump that commands follow: its keys alone are not the server's.
pub(super) fn preamble() -> Error {
    Error::input(format!(
        "it is an append-only file (AOF): an RDB preamble, then commands, which are not read; \
         {SAVE_A_DUMP}"
    ))
}

/// What a record with this number is, and the remedy, if some server is known to write it.
pub(super) fn record(number: u8, valkey: bool) -> Option<&'static str> {
    Some(match number {
        6 => {
            "a module's value in the form of Redis 4.0's release candidates; load it into 4.0 and save it again"
        }
        64 => "a cron job of KeyDB; delete those keys and save it again",
        200..=240 => "a record of Dragonfly's own format; save it again with `SAVE RDB`",
        243 if valkey => "a slot migration under way; save it again when that has ended",
        246 => {
            "functions in the form of Redis 7.0's release candidates; save it again after FUNCTION FLUSH"
        }
        _ => return None,
    })
}
