//! The commands that come with all of their words, a file for each type (t_hash.c and the others).

mod blocking;
mod contents;
mod geo;
mod hashes;
mod hyperloglogs;
mod keys;
mod lists;
mod restore;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;

use std::sync::LazyLock;

use smallvec::SmallVec;

pub(super) use self::blocking::BlockedClients;
pub(super) use self::hashes::MadeHashes;
use super::node::Node;
use super::state::Role;
use crate::command::{COMMANDS, Call, CommandSpec, Effect, Key, Repetition, Reply, Request};
use crate::memory::CommandSet;

/// A call as its handler sees it.
pub(super) struct Invocation<'a> {
    pub db: u16,
    pub call: &'a Call,
    /// The call's keys. A command that must have one has at least one.
    pub keys: &'a [Key],
    /// The words after the command's name.
    pub args: &'a [&'a [u8]],
}

/// Runs a command. None where the server would answer with an error, or has found or changed nothing.
type Handler = fn(&mut Node, &Invocation) -> Option<()>;

/// Each type's commands by name.
const HANDLERS: &[&[(&str, Handler)]] = &[
    geo::HANDLERS,
    hashes::HANDLERS,
    hyperloglogs::HANDLERS,
    keys::HANDLERS,
    lists::HANDLERS,
    restore::HANDLERS,
    sets::HANDLERS,
    sort::HANDLERS,
    sorted_sets::HANDLERS,
    streams::HANDLERS,
    strings::HANDLERS,
];

fn handler_of(spec: &'static CommandSpec) -> Option<Handler> {
    static BY_INDEX: LazyLock<Vec<Option<Handler>>> = LazyLock::new(|| {
        let named =
            |name| HANDLERS.iter().copied().flatten().find(|it| it.0 == name).map(|it| it.1);
        COMMANDS.iter().map(|spec| named(spec.name)).collect()
    });
    BY_INDEX[spec.index()]
}

/// Whether the engine can run this command as a call.
pub(crate) fn is_modelled(spec: &'static CommandSpec) -> bool {
    handler_of(spec).is_some()
}

impl Node {
    #[inline(never)]
    pub(super) fn dispatch_call(&mut self, request: &Request, index: u32) -> Reply {
        let Some(calls) = self.calls.take() else { return Reply::Nothing };
        let call = &calls[index as usize];
        if !call.is_nested {
            self.unblock(call.client);
        }
        let reply = self.run_call(request, call);
        if !call.is_nested {
            self.serve_blocked_clients();
        }
        self.calls = Some(calls);
        reply
    }

    fn run_call(&mut self, request: &Request, call: &Call) -> Reply {
        let effect = call.spec.effect;
        if self.role == Role::Replica && effect != Effect::Reads {
            return Reply::Nothing;
        }
        let store = &mut self.store;
        store.memory.note_command(request.db, CommandSet::default(), &store.settings);
        store.memory.note_call(call.spec, &store.settings);
        self.run_handler(request.db, request.key, call)
    }

    fn run_handler(&mut self, db: u16, key: Key, call: &Call) -> Reply {
        let run = |node: &mut Self| {
            let args: SmallVec<[_; 8]> = call.words.iter().skip(1).collect();
            handler_of(call.spec)?(node, &Invocation { db, call, keys: &call.keys, args: &args })
        };
        let changes = self.store.dirty;
        let is_repeated_hset =
            call.repetition != Repetition::Once && matches!(call.spec.name, "HSET" | "HMSET");
        let done = if is_repeated_hset { self.repeat_hset(db, call, run) } else { run(self) };
        if call.spec.effect != Effect::Reads && self.store.dirty > changes {
            self.store.propagate_call(db, key, &call.words);
        }
        done.map_or(Reply::Nothing, |()| Reply::Done)
    }
}
