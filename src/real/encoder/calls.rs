//! Encodes a capture's own commands: with made-up key names, on the real clock, and never blocking.

use std::collections::HashMap;

use redis::{Cmd, cmd};

use super::CommandEncoder;
use super::contents::string_like;
use super::saved::spelled;
use crate::command::{Call, Digest, Effect, Key, float, integer, is_option};
use crate::units::{MILLISECOND, NEVER, Nanos, SECOND, UnixMillis};
use crate::values::SavedId;

type Word = Vec<u8>;

/// What is sent for a call.
pub(in crate::real) enum Encoded {
    Now(Cmd),
    /// A blocking command: pops to try in turn, now and after each write to its keys, until one finds
    /// something or the timeout has passed.
    Blocking {
        attempts: Vec<Cmd>,
        timeout: Nanos,
    },
}

/// The last ID that each stream was given, by database and hash.
pub(in crate::real) type LastIds = HashMap<(u16, u64), SavedId>;

/// Whether the call goes to the server. No command without a key does, but those that act on the
/// keyspace: a capture must not configure or stop a server. A script's commands follow it on their own.
fn is_sent(call: &Call) -> bool {
    match call.spec.name {
        "SCAN" | "KEYS" | "RANDOMKEY" | "DBSIZE" | "SWAPDB" | "FLUSHDB" | "FLUSHALL" => true,
        "EVAL" | "EVALSHA" | "EVAL_RO" | "EVALSHA_RO" | "FCALL" | "FCALL_RO" | "WATCH" => false,
        _ => !call.keys.is_empty(),
    }
}

/// Whether the call may make or delete a key, or change its deadline.
pub(in crate::real) fn writes(call: &Call) -> bool {
    is_sent(call) && call.spec.effect != Effect::Reads
}

impl CommandEncoder {
    /// Encodes a call that is due at `now` on the capture's clock.
    pub fn call(&mut self, call: &Call, db: u16, now: UnixMillis) -> Encoded {
        if !is_sent(call) {
            return Encoded::Now(cmd("PING"));
        }
        let sent: Vec<_> = call.words.iter().collect();
        let mut words: Vec<Word> = sent.iter().map(|word| word.to_vec()).collect();
        let names: Vec<_> = call.keys.iter().map(|&key| self.name(key)).collect();
        call.spec
            .key_positions(&sent)
            .zip(&names)
            .for_each(|(at, name)| words[at].clone_from(name));
        let name = call.spec.name;
        shift_deadlines(name, &mut words, self.clock_lead);
        for at in string_positions(name, &sent).filter(|&at| !sent[at].starts_with(b"HYLL")) {
            let (value, digest) = Digest::of(sent[at]);
            words[at] = string_like(value, digest);
        }
        match name {
            "XADD" => self.choose_id(db, call.keys[0], &mut words, now),
            // Its host is never reached: the keys only leave.
            "MIGRATE" => {
                let copies = sent[6..].iter().any(|word| is_option(word, "COPY"));
                return Encoded::Now(cmd(if copies { "TOUCH" } else { "DEL" }).arg(names).take());
            }
            _ => {}
        }
        without_blocking(name, words)
    }

    /// Gives an entry the ID that it had when it was captured, which later commands name.
    fn choose_id(&mut self, db: u16, key: Key, words: &mut [Word], now: UnixMillis) {
        let mut at = 2;
        while let Some(word) = words.get(at) {
            let is = |options: &[&str]| options.iter().any(|option| is_option(word, option));
            at += match words.get(at + 1).map(Vec::as_slice) {
                Some(b"~" | b"=") if is(&["MAXLEN", "MINID"]) => 3,
                _ if is(&["IDMP"]) => 3,
                _ if is(&["MAXLEN", "MINID", "LIMIT", "IDMPAUTO"]) => 2,
                _ if is(&["NOMKSTREAM", "KEEPREF", "DELREF", "ACKED"]) => 1,
                _ => break,
            };
        }
        // The idempotent forms take no ID but `*`.
        let is_idempotent = |word: &Word| is_option(word, "IDMP") || is_option(word, "IDMPAUTO");
        if words.iter().take(at).skip(2).any(is_idempotent) {
            return;
        }
        if let Some(id) = words.get_mut(at).filter(|id| *id == b"*") {
            let last = self.last_ids.entry((db, key.hash)).or_default();
            *last = (now.unsigned_abs(), 0).max((last.0, last.1.saturating_add(1)));
            *id = spelled(*last).into();
        }
    }
}

/// The words that are stored as strings or compared with one. They must be made up as those of a
/// plain SET are.
fn string_positions(name: &str, words: &[&[u8]]) -> impl Iterator<Item = usize> + use<> {
    let compares = |at: &usize| ["IFEQ", "IFNE"].iter().any(|it| is_option(words[at - 1], it));
    let positions: Vec<_> = match name {
        "SET" => (4..words.len()).filter(compares).chain([2]).collect(),
        "DELEX" => (3..words.len()).filter(compares).collect(),
        "DELIFEQ" => vec![2],
        "MSETNX" => (2..words.len()).step_by(2).collect(),
        "MSETEX" => {
            let pairs = integer(words[1]).and_then(|it| it.try_into().ok()).unwrap_or(0);
            (3..words.len()).step_by(2).take(pairs).collect()
        }
        _ => Vec::new(),
    };
    positions.into_iter()
}

/// Moves each Unix time among the words by `lead` milliseconds.
fn shift_deadlines(name: &str, words: &mut [Word], lead: UnixMillis) {
    let option = |from: usize| {
        let options = words.iter().enumerate().skip(from);
        let mut options = options.take_while(|(_, word)| !is_option(word, "FIELDS"));
        let found = options.find(|(_, word)| is_option(word, "EXAT") || is_option(word, "PXAT"));
        found.map(|(at, word)| (at + 1, is_option(word, "EXAT")))
    };
    let time = match name {
        "EXPIREAT" | "HEXPIREAT" => Some((2, true)),
        "PEXPIREAT" | "HPEXPIREAT" => Some((2, false)),
        "RESTORE" => words[4..].iter().any(|it| is_option(it, "ABSTTL")).then_some((2, false)),
        "GETEX" | "HGETEX" | "HSETEX" | "INCREX" => option(2),
        "SET" => option(3),
        "MSETEX" => {
            integer(&words[1]).and_then(|pairs| option(2 + 2 * pairs.clamp(0, 1 << 30) as usize))
        }
        _ => None,
    };
    let Some((at, in_seconds)) = time else { return };
    let Some(time) = words.get(at).and_then(|it| integer(it)).filter(|&time| time > 0) else {
        return;
    };
    let millis = time.saturating_mul(if in_seconds { 1000 } else { 1 }).saturating_add(lead);
    words[at] = millis.to_string().into();
    // The lead is no whole number of seconds.
    match (in_seconds, name) {
        (false, _) => {}
        (_, "EXPIREAT") => words[0] = "PEXPIREAT".into(),
        (_, "HEXPIREAT") => words[0] = "HPEXPIREAT".into(),
        _ => words[at - 1] = "PXAT".into(),
    }
}

fn without_blocking(name: &str, mut words: Vec<Word>) -> Encoded {
    let last = words.len() - 1;
    let with = |arguments: &[Word]| cmd(&name[1..]).arg(arguments).take();
    let (attempts, timeout, unit) = match name {
        "BLPOP" | "BRPOP" | "BZPOPMIN" | "BZPOPMAX" => {
            (words[1..last].chunks(1).map(with).collect(), words.remove(last), SECOND)
        }
        "BLMOVE" | "BRPOPLPUSH" => (vec![with(&words[1..last])], words.remove(last), SECOND),
        "BLMPOP" | "BZMPOP" => (vec![with(&words[2..])], words.remove(1), SECOND),
        "XREAD" | "XREADGROUP" if let Some(at) = block_option(name, &words) => {
            let timeout = words.remove(at + 1);
            words.remove(at);
            let read = Cmd::new().arg(words).take();
            // What XREAD is served later changes no key.
            if name == "XREAD" {
                return Encoded::Now(read);
            }
            (vec![read], timeout, MILLISECOND)
        }
        _ => return Encoded::Now(Cmd::new().arg(words).take()),
    };
    match float(&timeout) {
        Some(0.0) => Encoded::Blocking { attempts, timeout: NEVER },
        Some(span @ 0.0..) => {
            Encoded::Blocking { attempts, timeout: (span * unit as f64) as Nanos }
        }
        // The server refuses it before it looks at a key.
        _ => Encoded::Now(cmd("PING")),
    }
}

fn block_option(name: &str, words: &[Word]) -> Option<usize> {
    let options = (if name == "XREAD" { 1 } else { 4 })..words.len() - 1;
    let mut options = options.take_while(|&at| !is_option(&words[at], "STREAMS"));
    options.find(|&at| is_option(&words[at], "BLOCK"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::{Command, Request};
    use crate::engine::Setup;
    use crate::server::Settings;
    use crate::workload::Keying;
    use crate::workload::trace::CommandReader;

    fn words(text: &str) -> Vec<Word> {
        text.split(' ').map(Word::from).collect()
    }

    fn text(command: &Cmd) -> String {
        let packed = String::from_utf8_lossy(&command.get_packed_command()).into_owned();
        Vec::from_iter(packed.lines().skip(2).step_by(2)).join(" ")
    }

    #[test]
    fn unix_times_move_with_the_clock_and_fields_do_not() {
        for (sent, played) in [
            ("HEXPIREAT k 7 FIELDS 1 f", "HPEXPIREAT k 7250 FIELDS 1 f"),
            ("HSETEX k exat 7 FIELDS 1 f v", "HSETEX k PXAT 7250 FIELDS 1 f v"),
            ("HSETEX k FIELDS 1 PXAT 7", "HSETEX k FIELDS 1 PXAT 7"),
            ("MSETEX 1 PXAT 5 PXAT 7", "MSETEX 1 PXAT 5 PXAT 257"),
            ("RESTORE k 0 x ABSTTL", "RESTORE k 0 x ABSTTL"),
        ] {
            let mut shifted = words(sent);
            shift_deadlines(sent.split(' ').next().unwrap(), &mut shifted, 250);
            assert_eq!(shifted, words(played));
        }
    }

    #[test]
    fn a_blocking_command_becomes_pops_and_a_timeout() {
        for (sent, pops, wait) in [
            ("BRPOP a b 0", "RPOP a, RPOP b", NEVER),
            ("BLMOVE a b LEFT RIGHT 0.5", "LMOVE a b LEFT RIGHT", SECOND / 2),
            ("BZMPOP 2 1 a MIN", "ZMPOP 1 a MIN", 2 * SECOND),
            (
                "XREADGROUP GROUP g c BLOCK 9 STREAMS a >",
                "XREADGROUP GROUP g c STREAMS a >",
                9_000_000,
            ),
        ] {
            let encoded = without_blocking(sent.split(' ').next().unwrap(), words(sent));
            let Encoded::Blocking { attempts, timeout } = encoded else { panic!("{sent}") };
            assert_eq!(
                (&*Vec::from_iter(attempts.iter().map(text)).join(", "), timeout),
                (pops, wait)
            );
        }
    }

    #[test]
    fn no_captured_command_reaches_another_host_or_changes_the_server() {
        let setup = Setup::new(Settings::default());
        let mut reader = CommandReader::new(Keying::new(setup.hasher(), 0, &[], 16));
        for sent in ["MIGRATE host 1 k 0 5", "REPLICAOF host 1", "CONFIG SET dir x", "EVAL x 1 k"] {
            let (words, mut requests) = (words(sent), Vec::<Request>::new());
            reader
                .read(0, 0, b"", &Vec::from_iter(words.iter().map(|it| &it[..])), &mut requests)
                .unwrap();
            let calls = reader.take_calls(&mut requests);
            let mut encoder = CommandEncoder::new(&setup);
            let played = match (requests[0].command, &calls[..]) {
                (Command::Call(_), [call]) if let Encoded::Now(it) = encoder.call(call, 0, 0) => it,
                (typed, _) => encoder.commands(typed, b"k", 0).unwrap().remove(0),
            };
            assert!(["PING", "DEL "].contains(&&text(&played)[..4]), "{sent}");
        }
    }
}
