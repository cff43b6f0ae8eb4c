//! Asks about keys in ways that leave their LRU and LFU data as it is.

use std::collections::BTreeSet;

use redis::{Cmd, Value};

use super::connection::{Connection, Fault, command, number, text};
use super::pace::Pace;
use crate::units::UnixMillis;
use crate::workload::dump::SampledKey;

const TYPE: &str = "TYPE";
const PTTL: &str = "PTTL";
const MEMORY: &str = "MEMORY USAGE";
const ENCODING: &str = "OBJECT ENCODING";
const IDLETIME: &str = "OBJECT IDLETIME";
const FREQ: &str = "OBJECT FREQ";

/// What one server is asked of each key.
pub struct Describer {
    /// Those that it has not refused.
    questions: Vec<&'static str>,
    refused: BTreeSet<&'static str>,
    /// Whether lengths can be read without touching the keys.
    no_touch: bool,
}

impl Describer {
    /// A server keeps either idle times or LFU counters; `is_lfu` says which, if that is known.
    pub fn new(is_lfu: Option<bool>) -> Self {
        let mut questions = vec![TYPE, PTTL, MEMORY, ENCODING];
        questions.extend((is_lfu != Some(true)).then_some(IDLETIME));
        questions.extend((is_lfu != Some(false)).then_some(FREQ));
        Self { questions, refused: BTreeSet::new(), no_touch: false }
    }

    pub fn prepare(&mut self, connection: &mut Connection) -> Result<(), Fault> {
        self.no_touch = connection.ask(&["CLIENT", "NO-TOUCH", "ON"])?.is_some();
        Ok(())
    }

    /// Those of the keys that still exist, and that this user may see.
    pub fn describe(
        &mut self,
        connection: &mut Connection,
        pace: &mut Pace,
        names: Vec<Vec<u8>>,
        now: UnixMillis,
    ) -> Result<Vec<SampledKey>, Fault> {
        let mut ask = |commands: Vec<Cmd>| {
            if commands.is_empty() {
                return Ok(Vec::new());
            }
            let replies = connection.ask_all(&commands)?;
            pace.observe(connection.latency).map(|()| replies)
        };
        let questions = self.questions.clone();
        let commands = names.iter().flat_map(|name| questions.iter().map(|it| about(it, name)));
        let replies = ask(commands.collect())?;
        let mut keys = Vec::new();
        let mut answered = BTreeSet::<&str>::new();
        for (name, replies) in names.into_iter().zip(replies.chunks(questions.len())) {
            let reply = |question| Some(&replies[questions.iter().position(|&it| it == question)?]);
            let count = |question| reply(question).and_then(number).filter(|&it| it >= 0);
            let Some(kind) = reply(TYPE).and_then(text).filter(|kind| kind != "none") else {
                self.refused.extend(is_error(&replies[0]).then_some(TYPE));
                continue;
            };
            answered
                .extend(questions.iter().zip(replies).filter(|it| !is_error(it.1)).map(|it| it.0));
            if reply(PTTL).and_then(number) == Some(-2) {
                continue;
            }
            keys.push(SampledKey {
                name,
                pattern: 0,
                is_extra: false,
                kind,
                encoding: reply(ENCODING).and_then(text).unwrap_or_default(),
                bytes: count(MEMORY).map(|bytes| bytes as u64),
                length: None,
                deadline: count(PTTL).map(|left| now.saturating_add(left)),
                idle_seconds: count(IDLETIME).and_then(|it| it.try_into().ok()),
                frequency: count(FREQ).and_then(|it| it.try_into().ok()),
            });
        }
        if !answered.is_empty() {
            // Each refusal adds to the server's ACL log and error counts, so it is not repeated.
            self.refused.extend(questions.iter().filter(|&it| !answered.contains(it)));
            self.questions.retain(|it| answered.contains(it));
        }
        if self.no_touch {
            let mut sized: Vec<_> =
                keys.iter_mut().filter_map(|key| Some((length_command(&key.kind)?, key))).collect();
            let replies = ask(sized.iter().map(|(it, key)| about(it, &key.name)).collect())?;
            for ((_, key), reply) in sized.iter_mut().zip(&replies) {
                key.length = number(reply).and_then(|it| it.try_into().ok());
            }
            self.no_touch = replies.is_empty() || !replies.iter().all(is_error);
        }
        Ok(keys)
    }

    /// What the sample lacks because of refusals, if anything.
    pub fn missing(&self) -> Option<String> {
        let has_age = self.questions.iter().any(|it| [IDLETIME, FREQ].contains(it));
        let lacks = |&question: &&str| {
            let what = match question {
                TYPE => "the keys that this user may not read",
                PTTL => "TTLs",
                MEMORY if self.no_touch => "sizes other than lengths",
                MEMORY => "sizes, as reading lengths would touch LRU and LFU",
                ENCODING => "encodings",
                _ if has_age => return None,
                _ => "the keys' recent use",
            };
            Some(format!("{question} was refused, so the sample lacks {what}"))
        };
        let parts: Vec<_> = self.refused.iter().filter_map(lacks).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }
}

fn is_error(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(_))
}

fn about(question: &str, name: &[u8]) -> Cmd {
    let mut command = command(&question.split(' ').collect::<Vec<_>>());
    command.arg(name);
    command
}

fn length_command(kind: &str) -> Option<&'static str> {
    Some(match kind {
        "string" => "STRLEN",
        "list" => "LLEN",
        "set" => "SCARD",
        "zset" => "ZCARD",
        "hash" => "HLEN",
        "stream" => "XLEN",
        _ => return None,
    })
}
