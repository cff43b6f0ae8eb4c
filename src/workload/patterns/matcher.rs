//! Tells which of some patterns a name has, with a radix tree.

use std::ops::Range;

/// A name may try this many ends for its wildcards, which keeps the time linear in its length.
const MOST_TRIES: u32 = 256;

/// A piece of a pattern.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Part {
    Text(Vec<u8>),
    Wildcard(Wildcard),
}

/// Stands for at least `shortest` bytes of a class.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Wildcard {
    pub class: Class,
    pub shortest: usize,
}

/// The bytes that a wildcard stands for, the narrowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Number,
    Date,
    Hex,
    Any,
}

/// For each byte, a bit for each class that holds it.
static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < classes.len() {
        classes[byte] = 1 << Class::Any as u8
            | match byte as u8 {
                b'0'..=b'9' | b'-' => u8::MAX,
                b'a'..=b'f' | b'A'..=b'F' => 1 << Class::Hex as u8,
                b'T' | b' ' | b':' | b'_' | b'/' | b'.' => 1 << Class::Date as u8,
                _ => 0,
            };
        byte += 1;
    }
    classes
};

impl Class {
    #[inline]
    pub fn holds(self, byte: u8) -> bool {
        CLASSES[usize::from(byte)] >> self as u8 & 1 == 1
    }
}

/// Text is tried before wildcards, and a wildcard takes as little as it can.
#[derive(Debug)]
pub(super) struct Matcher {
    root: Node,
}

#[derive(Debug, Default)]
struct Node {
    /// A bit for each byte that one of `texts` begins with.
    first_bytes: [u64; 4],
    texts: Vec<(Vec<u8>, Node)>,
    wildcards: Vec<(Wildcard, Node)>,
    /// The pattern that ends here, and which of its wildcards is captured.
    end: Option<(usize, Option<usize>)>,
}

/// A name's pattern.
pub(super) struct Match {
    pub pattern: usize,
    /// What the captured wildcard stands for.
    pub captured: Range<usize>,
}

struct Attempt<'a> {
    name: &'a [u8],
    tries: u32,
    captured: Range<usize>,
}

impl Matcher {
    /// For these patterns, each with the number of the wildcard to capture.
    pub fn new<'a>(patterns: impl Iterator<Item = (&'a [Part], Option<usize>)>) -> Self {
        let mut root = Node::default();
        for (pattern, (parts, capture)) in patterns.enumerate() {
            let last = parts.iter().fold(&mut root, |node, part| match part {
                Part::Text(text) => node.after_text(text),
                Part::Wildcard(wildcard) => node.after_wildcard(*wildcard),
            });
            last.end.get_or_insert((pattern, capture));
        }
        Self { root }
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Match> {
        let mut attempt = Attempt { name, tries: MOST_TRIES, captured: 0..0 };
        let (pattern, _) = attempt.from(&self.root, 0, 0)?;
        Some(Match { pattern, captured: attempt.captured })
    }
}

impl Node {
    fn after_text(&mut self, text: &[u8]) -> &mut Self {
        let Some(&first) = text.first() else { return self };
        let at = self.texts.iter().position(|(other, _)| other[0] == first).unwrap_or_else(|| {
            self.add_text(text.to_vec(), Self::default());
            self.texts.len() - 1
        });
        let (edge, node) = &mut self.texts[at];
        let shared = edge.iter().zip(text).take_while(|(one, other)| one == other).count();
        if shared < edge.len() {
            let below = std::mem::take(node);
            node.add_text(edge.split_off(shared), below);
        }
        node.after_text(&text[shared..])
    }

    fn add_text(&mut self, text: Vec<u8>, node: Self) {
        self.first_bytes[usize::from(text[0] / 64)] |= 1 << (text[0] % 64);
        self.texts.push((text, node));
    }

    fn after_wildcard(&mut self, wildcard: Wildcard) -> &mut Self {
        let at = self.wildcards.binary_search_by_key(&wildcard, |(other, _)| *other);
        let at = at.unwrap_or_else(|at| {
            self.wildcards.insert(at, (wildcard, Self::default()));
            at
        });
        &mut self.wildcards[at].1
    }

    #[inline]
    fn has_text_from(&self, byte: u8) -> bool {
        self.first_bytes[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

impl Attempt<'_> {
    /// Matches the name from `at` on, with `passed` wildcards behind it.
    fn from(&mut self, node: &Node, at: usize, passed: usize) -> Option<(usize, Option<usize>)> {
        let rest = &self.name[at..];
        let Some(&first) = rest.first() else { return node.end };
        if let Some((text, next)) = node.texts.iter().find(|(text, _)| text[0] == first)
            && text.len() <= rest.len()
            && text.iter().zip(rest).all(|(one, other)| one == other)
            && let Some(found) = self.from(next, at + text.len(), passed)
        {
            return Some(found);
        }
        node.wildcards.iter().find_map(|(wildcard, next)| {
            let (found, end) = self.through(*wildcard, next, at, passed)?;
            if found.1 == Some(passed) {
                self.captured = at..end;
            }
            Some(found)
        })
    }

    /// Matches a wildcard at `at` and all that follows, and tells where the wildcard ends.
    #[inline]
    fn through(
        &mut self,
        Wildcard { class, shortest }: Wildcard,
        next: &Node,
        at: usize,
        passed: usize,
    ) -> Option<((usize, Option<usize>), usize)> {
        let rest = &self.name[at..];
        if class != Class::Any || !next.texts.is_empty() {
            for (length, &byte) in rest.iter().enumerate() {
                if next.has_text_from(byte) && length >= shortest {
                    self.tries = self.tries.checked_sub(1)?;
                    if let Some(found) = self.from(next, at + length, passed + 1) {
                        return Some((found, at + length));
                    }
                }
                if !class.holds(byte) {
                    return None;
                }
            }
        }
        Some((next.end.filter(|_| rest.len() >= shortest)?, self.name.len()))
    }
}
