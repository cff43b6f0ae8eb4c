//! Turns a Redis command into requests.

use xxhash_rust::xxh3::xxh3_64;

use super::arguments::{self, after, count, positive_ttl};
use super::shapes::{Shape, shape_of};
use crate::Result;
use crate::command::{
    Call, Command, CommandSpec, Framing, Key, Kind, Read, Request, Ttl, TtlCondition, Value, Words,
    integer, is_option as is,
};
use crate::engine::is_modelled;
use crate::units::Nanos;
use crate::workload::Keying;
use crate::workload::dump::string_value;

const DEFAULT_SCAN_COUNT: u64 = 10;

/// Turns the commands that one server receives into requests.
///
/// Those on whole keys and plain strings are parsed here. The others become calls, which keep their
/// words for the engine to read, since only it knows what a key holds.
pub struct CommandReader {
    keying: Keying,
    /// The calls that have been read but not taken, by the index that their requests have.
    calls: Vec<Option<Call>>,
    free: Vec<u32>,
}

impl CommandReader {
    /// A reader for a run with this keying.
    pub fn new(keying: Keying) -> Self {
        Self { keying, calls: Vec::new(), free: Vec::new() }
    }

    /// Appends the requests of a command, given as its words, and tells whether it is modelled. One
    /// that is not, or that a server refuses, only takes time.
    pub fn read(
        &mut self,
        at: Nanos,
        db: u64,
        client: &[u8],
        words: &[&[u8]],
        requests: &mut Vec<Request>,
    ) -> Result<bool> {
        let db = self.keying.database(db)?;
        let spec = words.first().and_then(|name| CommandSpec::named(name));
        let shape = spec.and_then(|spec| shape_of(spec.name.as_bytes()));
        let first = requests.len();
        let mut push = |key, command| {
            let framing =
                if requests.len() == first { Framing::Pipelined } else { Framing::SameCommand };
            requests.push(Request { db, framing, ..Request::new(at, key, command) });
        };
        if shape.and_then(|shape| self.split(shape, db, &words[1..], &mut push)).is_some() {
            return Ok(true);
        }
        let spec = spec.filter(|spec| is_modelled(spec));
        let call = spec.and_then(|spec| self.call(spec, client, words));
        let (key, command) = call.unwrap_or((self.keying.no_key(), Command::Other));
        push(key, command);
        Ok(spec.is_some() || shape.is_some())
    }

    /// Keeps a call, and gives its first key and the command that refers to it.
    fn call(
        &mut self,
        spec: &'static CommandSpec,
        client: &[u8],
        words: &[&[u8]],
    ) -> Option<(Key, Command)> {
        let keys: Vec<_> =
            spec.key_positions(words).map(|at| self.keying.named(words[at])).collect();
        if !spec.accepts(words.len()) || (spec.has_keys() && keys.is_empty()) {
            return None;
        }
        let key = keys.first().copied().unwrap_or(self.keying.no_key());
        let (words, is_nested) = (Words::new(words), client == b"lua");
        let index = self.free.pop().unwrap_or_else(|| {
            self.calls.push(None);
            self.calls.len() as u32 - 1
        });
        self.calls[index as usize] =
            Some(Call { spec, keys, words, client: xxh3_64(client), is_nested });
        Some((key, Command::Call(index)))
    }

    /// Hands over the calls that `requests` refer to, and makes the requests refer to that list.
    pub fn take_calls(&mut self, requests: &mut [Request]) -> Vec<Call> {
        let mut calls = Vec::new();
        for request in requests.iter_mut().take_while(|_| !self.calls.is_empty()) {
            if let Command::Call(index) = &mut request.command {
                self.free.push(*index);
                calls.push(std::mem::replace(index, calls.len() as u32));
            }
        }
        calls.into_iter().filter_map(|index| self.calls[index as usize].take()).collect()
    }

    /// Pushes the command on each key, or nothing if the arguments are wrong.
    fn split(
        &self,
        shape: Shape,
        db: u16,
        arguments: &[&[u8]],
        push: &mut impl FnMut(Key, Command),
    ) -> Option<()> {
        let keying = &self.keying;
        match (shape, arguments) {
            (Shape::EachKey(command), [_, ..]) => {
                arguments.iter().for_each(|name| push(keying.named(name), command));
            }
            (Shape::Read { kind: Kind::Hash, .. }, _) => return None,
            (Shape::Read { kind, each }, [_, ..]) => {
                let read = Read { value: Value::collection(kind, 0, 0), ..Read::PLAIN };
                let names = if each { arguments } else { &arguments[..1] };
                names.iter().for_each(|name| push(keying.named(name), Command::Get(read)));
            }
            (Shape::SetPairs { only_if, get }, _) => {
                let (pairs @ [_, ..], []) = arguments.as_chunks() else { return None };
                for [name, value] in pairs {
                    let value = string_value(value);
                    push(keying.named(name), Command::Set { value, ttl: Ttl::Clear, only_if, get });
                }
            }
            (Shape::Object, [_, name]) => push(keying.named(name), Command::Inspect),
            (Shape::Keyless(_) | Shape::Scan | Shape::Flush { .. }, _) => {
                push(keying.no_key(), keyless(shape, arguments)?);
            }
            (Shape::Harmless, _) | (_, []) => return None,
            (_, [name, rest @ ..]) => {
                let command = on_string(shape, rest).or_else(|| self.between_keys(shape, db, rest));
                push(keying.named(name), command?);
            }
        }
        Some(())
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

fn keyless(shape: Shape, options: &[&[u8]]) -> Option<Command> {
    Some(match (shape, options) {
        (Shape::Keyless(command), _) => command,
        (Shape::Scan, _) => {
            let count = after("COUNT", options).map_or(Some(DEFAULT_SCAN_COUNT), count);
            Command::Scan { count: saturated(count.filter(|&count| count > 0)?) }
        }
        (Shape::Flush { all }, []) => Command::Flush { all, lazy: None },
        (Shape::Flush { all }, [mode]) if is(mode, "ASYNC") || is(mode, "SYNC") => {
            Command::Flush { all, lazy: Some(is(mode, "ASYNC")) }
        }
        _ => return None,
    })
}

/// The commands on one key that need only the arguments after it.
fn on_string(shape: Shape, rest: &[&[u8]]) -> Option<Command> {
    match (shape, rest) {
        (Shape::OneKey(command), _) => Some(command),
        (Shape::GetEx, options) => arguments::get_ex(options),
        (Shape::Set, [value, options @ ..]) => arguments::set(value, options),
        (Shape::SetEx(timing), [amount, value]) => {
            Some(Command::set(string_value(value), positive_ttl(amount, timing)?))
        }
        (Shape::Restore, [amount, payload, options @ ..]) => {
            arguments::restore(amount, payload, options)
        }
        (Shape::Expire(timing), [amount, options @ ..]) => {
            arguments::expire(amount, timing, options)
        }
        (Shape::Persist, []) => {
            Some(Command::Expire { ttl: Ttl::Clear, only_if: TtlCondition::default() })
        }
        (Shape::IncrBy, [step]) => integer(step).and(Some(Command::Incr { create: true })),
        (Shape::Append, [tail]) => {
            Some(Command::Append { bytes: saturated(tail.len() as u64), create: true })
        }
        (Shape::SetRange, [_, []]) => Some(Command::Append { bytes: 0, create: false }),
        (Shape::SetRange, [offset, text]) => arguments::extend(count(offset)? + text.len() as u64),
        (Shape::SetBit, [offset, _]) => arguments::extend(count(offset)? / 8 + 1),
        _ => None,
    }
}

fn saturated(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
