//! Remembers which members a trace has put into each collection, so that writing a field again
//! does not make its hash grow.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

use crate::command::{Command, Key, Kind, Request, Ttl, Value};
use crate::units::{MILLISECOND, NEVER, Nanos};
use crate::workload::ByHash;
use crate::workload::dump::Elements;

/// Past this many members of live collections it starts afresh, which bounds its memory.
const MOST_MEMBERS: usize = 4 << 20;

/// The members that are taken to be in each collection.
#[derive(Default)]
pub(super) struct Members {
    collections: ByHash<Collection>,
    /// The members at the last sweep and those added since, and how many bring the next sweep.
    count: usize,
    room: usize,
    /// Whether collections may hold members that the trace did not add.
    pub incomplete: bool,
}

struct Collection {
    db: u16,
    kind: Kind,
    members: HashSet<u32>,
    expires: Nanos,
}

/// The collection that a command works on.
#[derive(Clone, Copy)]
pub(super) struct CollectionKey {
    pub at: Nanos,
    pub db: u16,
    pub key: Key,
    pub kind: Kind,
}

fn identity(db: u16, key: Key) -> u64 {
    key.hash ^ u64::from(db)
}

impl Members {
    /// The command that writes these members, each with its value if they are a hash's fields.
    pub fn insert<'a>(
        &mut self,
        target: CollectionKey,
        members: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    ) -> Option<Command> {
        if self.count > self.room {
            self.sweep(target.at);
        }
        let known = self.known(target);
        let (mut new, mut old) = (Elements::default(), Elements::default());
        for (member, value) in members {
            let elements = if known.insert(xxh3_64(member) as u32) { &mut new } else { &mut old };
            if target.kind == Kind::Hash {
                elements.add_field(member.len() as u64);
                elements.add_text(value);
            } else {
                elements.add_text(member);
            }
        }
        self.count += new.count() as usize;
        let value = |elements: Elements| -> Option<Value> {
            (elements.count() > 0).then(|| elements.value(target.kind))
        };
        value(new).map(Command::Add).or_else(|| value(old).map(Command::Update))
    }

    /// The command that removes these members.
    pub fn delete(&mut self, target: CollectionKey, members: &[&[u8]]) -> Command {
        let incomplete = self.incomplete;
        let mut known = self.collections.get_mut(&identity(target.db, target.key));
        let mut forget = |member| known.as_mut().is_some_and(|it| it.members.remove(&member));
        let removed = members.iter().filter(|member| forget(xxh3_64(member) as u32) || incomplete);
        Command::Remove { kind: target.kind, elements: removed.count() as u32 }
    }

    /// The command that pops this many members.
    pub fn pop(&mut self, target: CollectionKey, elements: u32) -> Command {
        let own = identity(target.db, target.key);
        let empties =
            |it: &Collection| it.kind == target.kind && it.members.len() <= elements as usize;
        if self.collections.get(&own).is_some_and(empties) {
            self.collections.remove(&own);
        }
        Command::Remove { kind: target.kind, elements }
    }

    /// Forgets the collections that have expired or been emptied.
    fn sweep(&mut self, now: Nanos) {
        self.collections.retain(|_, it| it.expires >= now && !it.members.is_empty());
        self.count = self.collections.values().map(|it| it.members.len()).sum();
        if self.count > MOST_MEMBERS {
            *self = Self { incomplete: true, ..Self::default() };
        }
        self.room = self.count + self.collections.capacity().max(self.count) / 4 + 1000;
    }

    /// Follows the collections that `request` deletes, moves or gives a TTL.
    #[inline]
    pub fn watch(&mut self, request: &Request) {
        if self.collections.is_empty() {
            return;
        }
        let &Request { at, db, key, .. } = request;
        let own = identity(db, key);
        match request.command {
            Command::Del | Command::Unlink => drop(self.collections.remove(&own)),
            Command::Flush { all, .. } => self.collections.retain(|_, it| !all && it.db != db),
            Command::Rename { to, replace: true } => {
                let moved = self.collections.remove(&own);
                self.collections.extend(moved.map(|moved| (identity(db, to), moved)));
            }
            Command::Rename { to, .. } => self.share(own, db, to),
            Command::Copy { to, to_db, .. } => self.share(own, to_db, to),
            Command::Move { to_db } => self.share(own, to_db, key),
            Command::Expire { ttl, .. } => {
                if let Some(collection) =
                    self.collections.get_mut(&own).filter(|it| it.expires >= at)
                {
                    collection.expires = match ttl {
                        Ttl::In(ms) => {
                            at.saturating_add((ms.max(0) as Nanos).saturating_mul(MILLISECOND))
                        }
                        Ttl::At(ms) => (ms.max(0) as Nanos).saturating_mul(MILLISECOND),
                        _ => NEVER,
                    };
                }
            }
            _ => {}
        }
    }

    /// A capture does not tell whether a move or copy took place, so both keys may have the members.
    fn share(&mut self, source: u64, db: u16, key: Key) {
        let Some(source) = self.collections.get(&source) else { return };
        let (members, kind, expires) = (source.members.clone(), source.kind, source.expires);
        let empty = Collection { db, kind, members: HashSet::new(), expires };
        let target = self.collections.entry(identity(db, key)).or_insert(empty);
        let before = target.members.len();
        target.members.extend(members);
        target.expires = target.expires.max(expires);
        self.count += target.members.len() - before;
    }

    fn known(&mut self, target: CollectionKey) -> &mut HashSet<u32> {
        let empty = || Collection {
            db: target.db,
            kind: target.kind,
            members: HashSet::new(),
            expires: NEVER,
        };
        let collection =
            self.collections.entry(identity(target.db, target.key)).or_insert_with(empty);
        if collection.expires < target.at {
            *collection = empty();
        }
        &mut collection.members
    }
}
