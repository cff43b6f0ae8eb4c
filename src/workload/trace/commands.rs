//! Turns a Redis command into requests.

use super::arguments::{self, after, count, is, positive_ttl};
use super::members::{CollectionKey, Members};
use super::shapes::{Shape, shape_of};
use super::summary::CommandName;
use crate::Result;
use crate::command::{Command, Framing, Key, Kind, Read, Request, Ttl, TtlCondition, Value};
use crate::units::Nanos;
use crate::workload::Keying;
use crate::workload::dump::{Elements, integer, string_value};

const DEFAULT_SCAN_COUNT: u64 = 10;
const ZADD_OPTIONS: [&str; 6] = ["NX", "XX", "GT", "LT", "CH", "INCR"];

/// Turns the commands that one server receives into requests.
pub struct CommandReader {
    keying: Keying,
    members: Members,
}

impl CommandReader {
    /// A reader for a server that starts without keys, or with `preloaded` ones.
    pub fn new(keying: Keying, preloaded: bool) -> Self {
        let mut members = Members::default();
        members.incomplete = preloaded;
        Self { keying, members }
    }

    /// Appends one request for each key of a command, given as its name and arguments, and tells
    /// whether it is modelled. One that is not, or that a server refuses, only takes time.
    pub fn read(
        &mut self,
        at: Nanos,
        db: u64,
        command: &[&[u8]],
        requests: &mut Vec<Request>,
    ) -> Result<bool> {
        let db = self.keying.database(db)?;
        let shape = command.first().and_then(|name| shape_of(CommandName::new(name)?.bytes()));
        let first = requests.len();
        let mut push = |key, command| {
            let framing =
                if requests.len() == first { Framing::Pipelined } else { Framing::SameCommand };
            requests.push(Request { db, framing, ..Request::new(at, key, command) });
        };
        if shape.and_then(|shape| self.split(shape, at, db, &command[1..], &mut push)).is_none() {
            push(self.keying.no_key(), Command::Other);
        }
        requests[first..].iter().for_each(|request| self.members.watch(request));
        Ok(shape.is_some())
    }

    /// Pushes the command on each key, or nothing if the arguments are wrong.
    fn split(
        &mut self,
        shape: Shape,
        at: Nanos,
        db: u16,
        arguments: &[&[u8]],
        push: &mut impl FnMut(Key, Command),
    ) -> Option<()> {
        let keying = &self.keying;
        match (shape, arguments) {
            (Shape::EachKey(command), [_, ..]) => {
                arguments.iter().for_each(|name| push(keying.named(name), command));
            }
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
                let key = keying.named(name);
                let target = |kind| CollectionKey { at, db, key, kind };
                let command = on_string(shape, rest)
                    .or_else(|| self.between_keys(shape, db, rest))
                    .or_else(|| self.on_collection(shape, target, rest));
                push(key, command?);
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

    fn on_collection(
        &mut self,
        shape: Shape,
        target: impl Fn(Kind) -> CollectionKey,
        arguments: &[&[u8]],
    ) -> Option<Command> {
        let members = &mut self.members;
        let remove = |kind, count: u64| Command::Remove { kind, elements: saturated(count) };
        match (shape, arguments) {
            (Shape::Insert(kind @ Kind::Hash), _) => {
                let (pairs, []) = arguments.as_chunks() else { return None };
                members.insert(target(kind), pairs.iter().map(|&[field, value]| (field, value)))
            }
            (Shape::Insert(kind @ Kind::SortedSet), _)
            | (Shape::Bump(kind @ Kind::SortedSet), _) => {
                let is_option =
                    |argument: &[u8]| ZADD_OPTIONS.iter().any(|name| is(argument, name));
                let (options, scored) =
                    arguments.split_at(arguments.iter().position(|it| !is_option(it))?);
                if options.iter().any(|option| is(option, "XX")) {
                    return Some(remove(kind, 0));
                }
                let (pairs, []) = scored.as_chunks() else { return None };
                members.insert(target(kind), pairs.iter().map(|&[score, member]| (member, score)))
            }
            (Shape::Insert(kind), _) => {
                members.insert(target(kind), arguments.iter().map(|&member| (member, member)))
            }
            (Shape::Bump(kind), &[field, step]) => {
                members.insert(target(kind), [(field, step)].into_iter())
            }
            (Shape::Push, [_, ..]) => {
                let mut elements = Elements::default();
                arguments.iter().for_each(|element| elements.add_text(element));
                Some(Command::Add(elements.value(Kind::List)))
            }
            (Shape::Delete(kind), [_, ..]) => Some(members.delete(target(kind), arguments)),
            (Shape::Pop(kind), []) | (Shape::PopOne(kind), _) => Some(members.pop(target(kind), 1)),
            (Shape::Pop(kind), [number]) => {
                Some(members.pop(target(kind), saturated(count(number)?)))
            }
            (Shape::Alter(kind), _) => Some(remove(kind, 0)),
            (Shape::Trim, [start, stop]) => Some(Command::Trim {
                kind: Kind::List,
                elements: arguments::kept_by_trim(start, stop)?,
            }),
            _ => None,
        }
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
