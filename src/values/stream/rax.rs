//! An ordered map from IDs that has the shape of a server's radix tree (rax.c), and so its memory.

use super::StreamId;
use crate::memory::Sizer;
use crate::server::Layout;

const ID_BYTES: u8 = 16;

/// A node with this many bytes of keys and this many pointers.
fn node(characters: u64, pointers: u64, sizer: &Sizer) -> u64 {
    sizer.allocation((4 + characters).next_multiple_of(8) + 8 * pointers)
}

/// The compressed node for a stretch of bytes without a branch.
fn stretch(length: u8, sizer: &Sizer) -> u64 {
    if length == 0 { 0 } else { node(length.into(), 1, sizer) }
}

/// A tree without keys.
pub(super) fn empty_rax(sizer: &Sizer) -> u64 {
    header(sizer) + node(0, 0, sizer)
}

/// About what a name adds to a tree of names.
pub(super) fn name_in_rax(name: &[u8], sizer: &Sizer) -> u64 {
    node(name.len() as u64, 1, sizer) + node(0, 1, sizer) - node(0, 0, sizer)
}

fn header(sizer: &Sizer) -> u64 {
    sizer.allocation(if sizer.profile.layout == Layout::Separate { 24 } else { 32 })
}

#[derive(Debug, Clone)]
enum Below<V> {
    Leaf(V),
    /// Two or more, in order.
    Children(Vec<Tree<V>>),
}

#[derive(Debug, Clone)]
struct Tree<V> {
    /// All keys below share the first `depth` bytes of this.
    key: StreamId,
    depth: u8,
    below: Below<V>,
}

impl<V> Tree<V> {
    fn leaf(key: StreamId, value: V) -> Self {
        Self { key, depth: ID_BYTES, below: Below::Leaf(value) }
    }

    /// The memory of its top, and of the stretch that leads there from byte `from`.
    fn memory(&self, from: u8, sizer: &Sizer) -> u64 {
        stretch(self.depth - from, sizer)
            + match &self.below {
                Below::Leaf(_) => node(0, 1, sizer),
                Below::Children(all) => node(all.len() as u64, all.len() as u64, sizer),
            }
    }

    fn shared_bytes(&self, key: StreamId) -> u8 {
        ((self.key.0 ^ key.0).leading_zeros() / 8) as u8
    }

    fn search(children: &[Self], depth: u8, key: StreamId) -> Result<usize, usize> {
        let byte = |key: StreamId| key.0.to_be_bytes()[usize::from(depth)];
        children.binary_search_by_key(&byte(key), |child| byte(child.key))
    }

    fn insert(&mut self, from: u8, new: Self, memory: &mut u64, sizer: &Sizer) {
        let (shared, depth) = (self.shared_bytes(new.key), self.depth);
        let before = self.memory(from, sizer);
        if shared < depth {
            let branch = Self { key: new.key, depth: shared, below: Below::Children(Vec::new()) };
            let mut pair = vec![std::mem::replace(self, branch), new];
            pair.sort_by_key(|child| child.key);
            *memory += pair.iter().map(|child| child.memory(shared + 1, sizer)).sum::<u64>();
            self.below = Below::Children(pair);
        } else if let Below::Children(children) = &mut self.below {
            match Self::search(children, depth, new.key) {
                Ok(at) => return children[at].insert(depth + 1, new, memory, sizer),
                Err(at) => {
                    *memory += new.memory(depth + 1, sizer);
                    children.insert(at, new);
                }
            }
        } else {
            *self = new;
        }
        *memory = *memory + self.memory(from, sizer) - before;
    }

    /// Removes a leaf that is below this tree's top.
    fn remove(&mut self, from: u8, key: StreamId, memory: &mut u64, sizer: &Sizer) -> Option<V> {
        let (depth, mut freed) = (self.depth, self.memory(from, sizer));
        let Below::Children(children) = &mut self.below else { return None };
        let at = Self::search(children, depth, key).ok()?;
        if (children[at].depth, children[at].key) != (ID_BYTES, key) {
            return children[at].remove(depth + 1, key, memory, sizer);
        }
        let leaf = children.remove(at);
        freed += leaf.memory(depth + 1, sizer);
        if children.len() == 1 {
            *self = children.remove(0);
            freed += self.memory(depth + 1, sizer);
        }
        *memory = *memory + self.memory(from, sizer) - freed;
        leaf.into_value()
    }

    fn into_value(self) -> Option<V> {
        if let Below::Leaf(value) = self.below { Some(value) } else { None }
    }

    fn first_from(&self, key: StreamId) -> Option<(StreamId, &V)> {
        match &self.below {
            Below::Leaf(value) => (self.key >= key).then_some((self.key, value)),
            Below::Children(children) if self.shared_bytes(key) >= self.depth => {
                let (Ok(at) | Err(at)) = Self::search(children, self.depth, key);
                children[at..].iter().find_map(|child| child.first_from(key))
            }
            Below::Children(children) if self.key > key => children[0].first_from(key),
            Below::Children(_) => None,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Rax<V> {
    root: Option<Tree<V>>,
    /// That of its nodes.
    memory: u64,
}

impl<V> Rax<V> {
    pub fn new(sizer: &Sizer) -> Self {
        Self { root: None, memory: node(0, 0, sizer) }
    }

    pub fn memory(&self, sizer: &Sizer) -> u64 {
        header(sizer) + self.memory
    }

    /// Adds a key, or replaces its value.
    pub fn insert(&mut self, key: StreamId, value: V, sizer: &Sizer) {
        let leaf = Tree::leaf(key, value);
        match &mut self.root {
            Some(root) => root.insert(0, leaf, &mut self.memory, sizer),
            None => self.memory = self.root.insert(leaf).memory(0, sizer),
        }
    }

    pub fn remove(&mut self, key: StreamId, sizer: &Sizer) -> Option<V> {
        if let Some(only) = self.root.take_if(|root| (root.depth, root.key) == (ID_BYTES, key)) {
            // A server does not shrink the root.
            self.memory = stretch(ID_BYTES, sizer);
            return only.into_value();
        }
        self.root.as_mut()?.remove(0, key, &mut self.memory, sizer)
    }

    /// The first key from this one on, and its value.
    pub fn first_from(&self, key: StreamId) -> Option<(StreamId, &V)> {
        self.root.as_ref()?.first_from(key)
    }

    pub fn get(&self, key: StreamId) -> Option<&V> {
        self.first_from(key).filter(|found| found.0 == key).map(|found| found.1)
    }

    pub fn iter_from(&self, key: StreamId) -> impl Iterator<Item = (StreamId, &V)> {
        std::iter::successors(self.first_from(key), |(key, _)| self.first_from(key.next()?))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::server::Settings;

    /// The memory of the tree of these sorted keys, from byte `from` on.
    fn recount(keys: &[[u8; 16]], from: usize, sizer: &Sizer) -> u64 {
        let (first, last) = (keys[0], keys[keys.len() - 1]);
        let Some(depth) = (from..16).find(|&at| first[at] != last[at]) else {
            return stretch((16 - from) as u8, sizer) + 16;
        };
        let parts: Vec<_> = keys.chunk_by(|a, b| a[depth] == b[depth]).collect();
        let below: u64 = parts.iter().map(|part| recount(part, depth + 1, sizer)).sum();
        let count = parts.len() as u64;
        stretch((depth - from) as u8, sizer) + node(count, count, sizer) + below
    }

    #[test]
    fn it_holds_what_a_sorted_set_does_and_its_memory_equals_a_recount() {
        let sizer = Sizer::new(&Settings::default(), false, false);
        let (mut rax, mut plain) = (Rax::new(&sizer), BTreeSet::new());
        for step in 0..4000u32 {
            let bits = xxhash_rust::xxh3::xxh3_64(&step.to_le_bytes());
            let id = StreamId::new(bits & 0x01_0307, bits >> 62);
            let found = rax.first_from(id).map(|found| found.0);
            assert_eq!(found, plain.range(id..).next().copied());
            if (bits >> 40) % 8 < if step % 2000 < 500 { 7 } else { 1 } {
                rax.insert(id, (), &sizer);
                plain.insert(id);
            } else {
                assert_eq!(rax.remove(id, &sizer).is_some(), plain.remove(&id));
            }
            let keys: Vec<_> = plain.iter().map(|id| id.0.to_be_bytes()).collect();
            assert!(keys.is_empty() || rax.memory == recount(&keys, 0, &sizer), "{step}");
        }
    }
}
