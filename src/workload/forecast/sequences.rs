//! The sequences of commands that clients send to one key, as a tree with examples of each command.

use rustc_hash::FxHashMap;

use crate::command::{Call, Command, Effect, OnHit, Presence, Request, Value};
use crate::random::Random;
use crate::units::UnixMillis;

/// Enough for the mean of sizes that vary tenfold to be within some 2%.
const MOST_EXAMPLES: usize = 2048;
/// The bytes of words after which a node takes no more examples than it has.
const EXAMPLE_BYTES: usize = 1 << 20;
/// Longer sequences are cut into several.
pub(super) const LONGEST_SEQUENCE: u8 = 16;
/// With this many nodes the tree stops growing, other than by first commands.
const MOST_NODES: usize = 4096;

/// A position in [`Sequences`].
pub(crate) type NodeId = u32;

/// What tells one command of a sequence from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    kind: Kind,
    pub is_read: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Typed(std::mem::Discriminant<Command>, bool),
    /// Its place in the table of commands, and whether it has more words than it must. An HSET of
    /// many fields is seldom sent for the same reason as one of a single field.
    Call(u16, bool),
    /// A key of a command other than its first.
    FurtherKey,
}

impl Signature {
    /// Of the `nth` key of a request.
    pub fn of(request: &Request, call: Option<&Call>, nth: usize) -> Self {
        let typed = |variant| Kind::Typed(std::mem::discriminant(&request.command), variant);
        let (kind, is_read) = match (&request.command, call) {
            _ if nth > 0 => (Kind::FurtherKey, false),
            (_, Some(Call { spec, words, .. })) => {
                let is_long = words.iter().len() > usize::from(spec.arity.unsigned_abs());
                let is_read = spec.effect == Effect::Reads;
                (Kind::Call(spec.index() as u16, is_long && !is_read), is_read)
            }
            (Command::Get(read), _) => (typed(read.on_hit == OnHit::ApplyTtl), true),
            (Command::Exists | Command::Inspect, _) => (typed(false), true),
            (Command::Set { only_if, .. }, _) => (typed(*only_if == Presence::Absent), false),
            _ => (typed(false), false),
        };
        Self { kind, is_read }
    }
}

/// One command as it was captured, and what it did.
#[derive(Debug, Clone)]
pub(crate) struct Example {
    pub request: Request,
    pub call: Option<Call>,
    /// The wall clock when it was sent.
    pub sent: UnixMillis,
    /// The key's value before it, if the key was there.
    pub before: Option<Value>,
    /// The value after it, and the milliseconds that the key then had to live.
    pub after: Option<(Value, Option<i64>)>,
}

/// The last command of a sequence.
#[derive(Debug)]
pub(crate) struct Node {
    /// The position of its pattern.
    pub pattern: usize,
    /// The command before it.
    pub parent: Option<NodeId>,
    /// The first command.
    pub opening: NodeId,
    /// The first write after the first command, if the sequence has got that far.
    pub branch: Option<NodeId>,
    pub(super) signature: Signature,
    pub(super) depth: u8,
    /// How often it was sent.
    pub count: u64,
    /// A random sample of those times.
    pub examples: Vec<Example>,
    bytes: usize,
}

impl Node {
    pub fn is_read(&self) -> bool {
        self.signature.is_read
    }

    pub(super) fn sets_ttl(&self) -> bool {
        matches!(self.examples[0].request.command, Command::Expire { .. })
    }

    pub(super) fn deletes(&self) -> bool {
        use Command::*;
        matches!(self.examples[0].request.command, Del | Unlink | GetDel | Rename { .. })
    }

    /// Whether it can be sent for any key, as one that names further keys cannot.
    pub(super) fn stands_alone(&self) -> bool {
        let example = &self.examples[0];
        self.signature.kind != Kind::FurtherKey
            && example.call.as_ref().is_none_or(|call| call.keys.len() == 1)
            && !matches!(example.request.command, Command::Rename { .. } | Command::Copy { .. })
    }

    /// Counts one more time that it was sent, and keeps that as an example with a fair chance.
    pub(super) fn observe(&mut self, random: &mut Random, example: impl FnOnce() -> Example) {
        self.count += 1;
        if self.examples.len() < MOST_EXAMPLES && self.bytes < EXAMPLE_BYTES {
            let example = example();
            let words = example.call.iter().flat_map(|call| call.words.iter());
            self.bytes += words.map(<[u8]>::len).sum::<usize>();
            self.examples.push(example);
        } else if let Some(place) = self.examples.get_mut(random.below(self.count) as usize) {
            *place = example();
        }
    }
}

/// All sequences of a capture. Those that begin alike share their first nodes.
#[derive(Debug, Default)]
pub(crate) struct Sequences {
    nodes: Vec<Node>,
    children: FxHashMap<(usize, Option<NodeId>, Signature), NodeId>,
}

impl Sequences {
    /// Whether a sequence that has got to `node` may be made longer.
    pub(super) fn can_extend(&self, node: NodeId, signature: Signature) -> bool {
        let Node { pattern, depth, opening, .. } = self[node];
        depth < LONGEST_SEQUENCE
            && self[opening].signature != signature
            && (self.nodes.len() < MOST_NODES
                || self.children.contains_key(&(pattern, Some(node), signature)))
    }

    /// The node of this command after `parent`, or at the start of a sequence.
    pub(super) fn after(
        &mut self,
        pattern: usize,
        parent: Option<NodeId>,
        signature: Signature,
    ) -> NodeId {
        *self.children.entry((pattern, parent, signature)).or_insert_with(|| {
            let id = self.nodes.len() as NodeId;
            let before = parent.map(|parent| &self.nodes[parent as usize]);
            let node = Node {
                pattern,
                parent,
                opening: before.map_or(id, |it| it.opening),
                branch: before.and_then(|it| it.branch.or((!signature.is_read).then_some(id))),
                signature,
                depth: before.map_or(1, |it| it.depth + 1),
                count: 0,
                examples: Vec::new(),
                bytes: 0,
            };
            self.nodes.push(node);
            id
        })
    }

    /// The node of the same command at the start of a sequence, if it ever is.
    pub(super) fn alone(&self, node: NodeId) -> Option<NodeId> {
        self.children.get(&(self[node].pattern, None, self[node].signature)).copied()
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The commands of the sequence that ends with `last`, in order.
    pub fn path(&self, last: NodeId) -> Vec<NodeId> {
        let mut path = Vec::from_iter(std::iter::successors(Some(last), |&it| self[it].parent));
        path.reverse();
        path
    }

    /// The commands from `first` to `last`, if they can be sent for any key.
    pub(super) fn tail(&self, first: NodeId, last: NodeId) -> Option<Vec<NodeId>> {
        let tail = Vec::from_iter(self.path(last).into_iter().skip_while(|&node| node != first));
        tail.iter().all(|&node| self[node].stands_alone()).then_some(tail)
    }

    pub(super) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id as usize]
    }
}

impl std::ops::Index<NodeId> for Sequences {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }
}
