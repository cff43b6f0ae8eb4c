//! Turns a Redis command into requests.

mod arguments;
pub(super) mod scripts;
pub(super) mod shapes;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use self::arguments::{after, count};
use self::scripts::Scripts;
use self::shapes::{Shape, shape_of};
use crate::Result;
use crate::command::{
    Call, Command, CommandSpec, Framing, Key, KeyNamer, KeyNames, OnHit, Presence, Read,
    Repetition, Request, SetOptions, Ttl, TtlCondition, Value, Words, integer, is_option as is,
};
use crate::engine::is_modelled;
use crate::units::Nanos;
use crate::values::HyperLogLog;
use crate::workload::Keying;
use crate::workload::call_store::CallStore;

/// The names that wait for a SCAN with MATCH fill two lists of this size, the older of which is
/// then dropped.
const NAME_BYTES: usize = 16 << 20;
/// The client of a script's commands.
const SCRIPT: &[u8] = b"lua";

/// Turns the commands that one server receives into requests.
///
/// Those on whole keys and plain strings are parsed here. The others become calls, which keep their
/// words for the engine to read, since only it knows what a key holds.
pub struct CommandReader {
    keying: Keying,
    key_namer: KeyNamer,
    calls: CallStore,
    /// Keys that have been given a TTL since the last SCAN with MATCH, the latest last.
    names: [KeyNames; 2],
    /// The clients that are between MULTI and EXEC.
    transactions: FxHashSet<u64>,
    scripts: Scripts,
    /// The time and database of the latest script.
    script_began: (Nanos, u16),
    restored_writes: bool,
}

/// Whether the simulator knows what a command does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Support {
    /// It does.
    Modelled,
    /// The command only takes time.
    NotModelled,
}

/// Where the requests of one command go.
struct Output<'a> {
    requests: &'a mut Vec<Request>,
    at: Nanos,
    db: u16,
    /// The index of the request that begins the command. None inside a script.
    first: Option<usize>,
}

impl Output<'_> {
    #[inline(always)]
    fn push(&mut self, key: Key, command: Command) {
        let begins = Some(self.requests.len()) == self.first;
        let framing = if begins { Framing::Pipelined } else { Framing::SameCommand };
        self.requests.push(Request { db: self.db, framing, ..Request::new(self.at, key, command) });
    }
}

impl CommandReader {
    /// A reader for a run with this keying.
    pub fn new(keying: Keying) -> Self {
        let shared = keying.clone();
        Self {
            keying,
            key_namer: KeyNamer(Arc::new(move |name| shared.named(name))),
            calls: CallStore::default(),
            names: Default::default(),
            transactions: FxHashSet::default(),
            scripts: Scripts::default(),
            script_began: (0, 0),
            restored_writes: false,
        }
    }

    /// Appends the requests of a command, given as its words. One that is not modelled, or that a
    /// server refuses, only takes time.
    pub fn read(
        &mut self,
        at: Nanos,
        db: u64,
        client: &[u8],
        words: &[&[u8]],
        requests: &mut Vec<Request>,
    ) -> Result<Support> {
        let db = self.keying.database(db)?;
        if self.scripts.is_following() {
            if client == SCRIPT {
                self.scripts.follow(spec_of(words), words);
            } else {
                self.end_script(requests);
            }
        }
        let is_modelled = self.add((at, db), client, words, requests);
        Ok(if is_modelled { Support::Modelled } else { Support::NotModelled })
    }

    /// Whether it has made up for a write that the captured server refused inside a script.
    pub(super) fn has_restored_writes(&self) -> bool {
        self.restored_writes
    }

    #[inline(never)]
    fn end_script(&mut self, requests: &mut Vec<Request>) {
        for command in self.scripts.end().unwrap_or_default() {
            let words = Vec::from_iter(command.iter());
            self.add(self.script_began, SCRIPT, &words, requests);
            self.restored_writes = true;
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        (at, db): (Nanos, u16),
        client: &[u8],
        words: &[&[u8]],
        requests: &mut Vec<Request>,
    ) -> bool {
        // Most clients send names in capitals, which spares a look in the table of commands.
        let shape = match words.first().and_then(|name| shape_of(name)) {
            None => spec_of(words).and_then(|spec| shape_of(spec.name.as_bytes())),
            shape => shape,
        };
        let first = (client != SCRIPT).then_some(requests.len());
        let mut output = Output { requests, at, db, first };
        if let Some(shape) = shape
            && self.split(shape, db, &words[1..], &mut output).is_some()
        {
            return true;
        }
        let spec = spec_of(words);
        match spec.map_or("", |spec| spec.name) {
            "MULTI" => _ = self.transactions.insert(xxh3_64(client)),
            "EXEC" | "DISCARD" | "RESET" => _ = self.transactions.remove(&xxh3_64(client)),
            "EVAL" | "EVALSHA" | "FCALL" => {
                self.script_began = (at, db);
                self.scripts.begin(words);
            }
            "MEMORY" if matches!(words, [_, verb] if is(verb, "PURGE")) => {
                output.push(self.keying.no_key(), Command::Purge);
                return true;
            }
            _ => {}
        }
        let is_unreadable = matches!(shape, Some(Shape::Set))
            && words.get(3..).and_then(SetOptions::parse).is_none();
        let spec = spec.filter(|spec| is_modelled(spec) && !is_unreadable);
        let call = spec.and_then(|spec| self.call(spec, client, words));
        let (key, command) = call.unwrap_or((self.keying.no_key(), Command::Other));
        output.push(key, command);
        spec.is_some() || shape.is_some()
    }

    /// Keeps a call, and gives its first key and the command that refers to it.
    fn call(
        &mut self,
        spec: &'static CommandSpec,
        client: &[u8],
        words: &[&[u8]],
    ) -> Option<(Key, Command)> {
        let keys: SmallVec<_> =
            spec.key_positions(words).map(|at| self.keying.named(words[at])).collect();
        if !spec.accepts(words.len()) || (spec.has_keys() && keys.is_empty()) {
            return None;
        }
        let key = keys.first().copied().unwrap_or(self.keying.no_key());
        let (is_script, client) = (client == SCRIPT, xxh3_64(client));
        let is_nested = is_script || self.transactions.contains(&client);
        let has_pattern = spec.name == "SCAN" && after("MATCH", words).is_some();
        let names = if has_pattern { std::mem::take(&mut self.names).into() } else { Vec::new() };
        let payload = match spec.name {
            "RESTORE" => Some(arguments::payload(&words[2..])?.into()),
            _ => None,
        };
        let key_namer = spec.name.starts_with("SORT").then(|| self.key_namer.clone());
        let words = Words::new(words).into();
        Some((
            key,
            self.calls.add(Call {
                spec,
                keys,
                words,
                client,
                is_nested,
                repetition: Repetition::Once,
                names,
                payload,
                key_namer,
            }),
        ))
    }

    /// Hands over the calls that `requests` refer to, and makes the requests refer to that list.
    pub fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        self.calls.take(requests)
    }

    /// Pushes the command on each key, or nothing if the arguments are wrong.
    #[inline(always)]
    fn split(
        &mut self,
        shape: Shape,
        db: u16,
        arguments: &[&[u8]],
        output: &mut Output,
    ) -> Option<()> {
        let keying = &self.keying;
        match (shape, arguments) {
            (Shape::EachKey(command), [_, ..]) => {
                arguments.iter().for_each(|name| output.push(keying.named(name), command));
            }
            (Shape::Read { kind, each }, [_, ..]) => {
                let read = Read { value: Value::collection(kind, 0, 0), ..Read::PLAIN };
                let names = if each { arguments } else { &arguments[..1] };
                names.iter().for_each(|name| output.push(keying.named(name), Command::Get(read)));
            }
            (Shape::SetPairs { only_if, get }, _) => {
                let (pairs @ [_, ..], []) = arguments.as_chunks() else { return None };
                let options = SetOptions { ttl: Ttl::Clear, only_if, get, comparison: None };
                for [name, value] in pairs {
                    output.push(keying.named(name), arguments::set(value, options)?);
                }
            }
            (Shape::Object, [_, name]) => output.push(keying.named(name), Command::Inspect),
            (Shape::Keyless(_) | Shape::Flush { .. }, _) => {
                output.push(keying.no_key(), keyless(shape, arguments)?);
            }
            (Shape::Harmless, _) | (_, []) => return None,
            (_, [name, rest @ ..]) => {
                let command = match shape {
                    Shape::Rename { .. } | Shape::Copy | Shape::Move => {
                        self.between_keys(shape, db, rest)?
                    }
                    _ => on_string(shape, rest)?,
                };
                let key = keying.named(name);
                if gives_ttl(&command) {
                    self.note_name(db, key, name);
                }
                output.push(key, command);
            }
        }
        Some(())
    }

    #[inline]
    fn note_name(&mut self, db: u16, key: Key, name: &[u8]) {
        if self.names[1].bytes() >= NAME_BYTES {
            self.names.swap(0, 1);
            self.names[1].clear();
        }
        self.names[1].push(db, key, name);
    }

    fn between_keys(&self, shape: Shape, db: u16, arguments: &[&[u8]]) -> Option<Command> {
        let database = |number| self.keying.database(count(number)?).ok();
        Some(match (shape, arguments) {
            (Shape::Rename { replace }, [to]) => {
                Command::Rename { to: self.keying.named(to), replace }
            }
            (Shape::Copy, [to, options @ ..]) => Command::Copy {
                to: self.keying.named(to),
                to_db: after("DB", options).map_or(Some(db), database)?,
                replace: options.iter().any(|option| is(option, "REPLACE")),
            },
            (Shape::Move, [to_db]) => Command::Move { to_db: database(to_db)? },
            _ => return None,
        })
    }
}

fn spec_of(words: &[&[u8]]) -> Option<&'static CommandSpec> {
    CommandSpec::named(words.first()?)
}

#[inline]
fn gives_ttl(command: &Command) -> bool {
    match *command {
        Command::Set { ttl, .. }
        | Command::Restore { ttl, .. }
        | Command::Expire { ttl, .. }
        | Command::Get(Read { ttl, on_hit: OnHit::ApplyTtl, .. }) => {
            matches!(ttl, Ttl::In(_) | Ttl::At(_))
        }
        _ => false,
    }
}

fn keyless(shape: Shape, options: &[&[u8]]) -> Option<Command> {
    Some(match (shape, options) {
        (Shape::Keyless(command), _) => command,
        (Shape::Flush { all }, []) => Command::Flush { all, lazy: None },
        (Shape::Flush { all }, [mode]) if is(mode, "ASYNC") || is(mode, "SYNC") => {
            Command::Flush { all, lazy: Some(is(mode, "ASYNC")) }
        }
        _ => return None,
    })
}

/// The commands on one key that need only the arguments after it.
#[inline(always)]
fn on_string(shape: Shape, rest: &[&[u8]]) -> Option<Command> {
    match (shape, rest) {
        (Shape::OneKey(command), _) => Some(command),
        (Shape::GetEx, options) => arguments::get_ex(options),
        (Shape::Set, [value, options @ ..]) if !HyperLogLog::is_one(value) => {
            arguments::set(value, SetOptions::parse(options)?)
        }
        (Shape::SetEx(timing), [amount, value]) => {
            let (ttl, only_if) = (timing.positive_ttl(amount)?, Presence::Any);
            arguments::set(value, SetOptions { ttl, only_if, get: false, comparison: None })
        }
        (Shape::Restore, _) => arguments::restore(rest),
        (Shape::Expire(timing), [amount, options @ ..]) => {
            arguments::expire(amount, timing, options)
        }
        (Shape::Persist, []) => {
            Some(Command::Expire { ttl: Ttl::Clear, only_if: TtlCondition::default() })
        }
        (Shape::IncrBy { sign }, [step]) => {
            Some(Command::Incr { create: true, step: Some(integer(step)?.checked_mul(sign)?) })
        }
        (Shape::Append, [tail]) => {
            Some(Command::Append { bytes: saturated(tail.len() as u64), create: true })
        }
        (Shape::SetRange, [_, []]) => Some(Command::Append { bytes: 0, create: false }),
        (Shape::SetRange, [offset, text]) => arguments::extend(count(offset)? + text.len() as u64),
        (Shape::SetBit, [offset, [b'0' | b'1']]) => arguments::extend(count(offset)? / 8 + 1),
        _ => None,
    }
}

fn saturated(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
