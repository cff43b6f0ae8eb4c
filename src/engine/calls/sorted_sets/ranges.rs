//! The commands on a range of ranks, scores or names.

use std::ops::Range;

use crate::command::{float, integer, is_option};
use crate::engine::calls::Invocation;
use crate::engine::node::Node;
use crate::values::{Collection, SortedSet};

/// What the ends of a range are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum By {
    Rank,
    Score,
    Lex,
}

/// One end of a lexical range.
#[derive(Clone, Copy)]
enum Name<'a> {
    Least,
    Greatest,
    Included(&'a [u8]),
    Excluded(&'a [u8]),
}

impl<'a> Name<'a> {
    fn parse(word: &'a [u8]) -> Option<Self> {
        match word {
            b"-" => Some(Self::Least),
            b"+" => Some(Self::Greatest),
            [b'[', name @ ..] => Some(Self::Included(name)),
            [b'(', name @ ..] => Some(Self::Excluded(name)),
            _ => None,
        }
    }

    /// Whether `member` lies before the range that begins here.
    fn starts_after(self, member: &[u8]) -> bool {
        match self {
            Self::Least => false,
            Self::Greatest => true,
            Self::Included(name) => member < name,
            Self::Excluded(name) => member <= name,
        }
    }

    /// Whether `member` lies past the range that ends here.
    fn ends_before(self, member: &[u8]) -> bool {
        match self {
            Self::Least => true,
            Self::Greatest => false,
            Self::Included(name) => member > name,
            Self::Excluded(name) => member >= name,
        }
    }
}

enum Bounds<'a> {
    Ranks(i64, i64),
    /// Each score with whether it is excluded.
    Scores((f64, bool), (f64, bool)),
    Names(Name<'a>, Name<'a>),
}

impl<'a> Bounds<'a> {
    fn parse(by: By, min: &'a [u8], max: &'a [u8]) -> Option<Self> {
        let score = |word: &[u8]| {
            let digits = word.strip_prefix(b"(").unwrap_or(word);
            Some((if digits.is_empty() { 0.0 } else { float(digits)? }, digits.len() < word.len()))
        };
        Some(match by {
            By::Rank => Self::Ranks(integer(min)?, integer(max)?),
            By::Score => Self::Scores(score(min)?, score(max)?),
            By::Lex => Self::Names(Name::parse(min)?, Name::parse(max)?),
        })
    }

    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let ranks = match *self {
            Self::Ranks(first, last) => {
                let all = set.len() as i64;
                let from_start = |rank: i64| if rank < 0 { rank + all } else { rank };
                let end = from_start(last).saturating_add(1);
                from_start(first).clamp(0, all) as usize..end.clamp(0, all) as usize
            }
            Self::Scores((min, min_excluded), (max, max_excluded)) => {
                set.count_below(min, min_excluded)..set.count_below(max, !max_excluded)
            }
            Self::Names(min, max) => {
                set.ranks_by_name(|name| min.starts_after(name), |name| max.ends_before(name))
            }
        };
        ranks.start..ranks.end.max(ranks.start)
    }
}

/// The words of ZRANGE after its key.
struct Query<'a> {
    bounds: Bounds<'a>,
    is_reversed: bool,
    with_scores: bool,
    offset: i64,
    /// Negative for all.
    count: i64,
}

impl<'a> Query<'a> {
    /// `fixed` is given for the older commands, whose name says what the range is of.
    fn parse(args: &[&'a [u8]], fixed: Option<By>) -> Option<Self> {
        let (mut by, mut is_reversed, mut with_scores) = (fixed, false, false);
        let (mut offset, mut count) = (0, -1);
        let mut options = args[2..].iter();
        while let Some(option) = options.next() {
            if is_option(option, "WITHSCORES") {
                with_scores = true;
            } else if is_option(option, "LIMIT") {
                (offset, count) = (integer(options.next()?)?, integer(options.next()?)?);
            } else if is_option(option, "REV") && fixed.is_none() && !is_reversed {
                is_reversed = true;
            } else if is_option(option, "BYSCORE") && by.is_none() {
                by = Some(By::Score);
            } else if is_option(option, "BYLEX") && by.is_none() {
                by = Some(By::Lex);
            } else {
                return None;
            }
        }
        let by = by.unwrap_or(By::Rank);
        if (by == By::Rank && count != -1) || (by == By::Lex && with_scores) {
            return None;
        }
        let swaps = usize::from(is_reversed && by != By::Rank);
        let bounds = Bounds::parse(by, args[swaps], args[1 - swaps])?;
        let offset = if by == By::Rank { 0 } else { offset };
        Some(Self { bounds, is_reversed, with_scores, offset, count })
    }

    fn ranks(&self, set: &SortedSet) -> Range<usize> {
        let Range { start, end } = self.bounds.ranks(set);
        let skipped = usize::try_from(self.offset).unwrap_or(usize::MAX).min(end - start);
        let count = usize::try_from(self.count).unwrap_or(usize::MAX).min(end - start - skipped);
        match (self.is_reversed, &self.bounds) {
            (false, _) => start + skipped..start + skipped + count,
            (true, Bounds::Ranks(..)) => set.len() - end..set.len() - start,
            (true, _) => end - skipped - count..end - skipped,
        }
    }
}

pub(super) fn read(node: &mut Node, it: &Invocation, fixed: Option<By>) -> Option<()> {
    Query::parse(&it.args[1..], fixed)?;
    node.read(it.db, it.keys[0]).map(drop)
}

pub(super) fn remove(node: &mut Node, it: &Invocation, by: By) -> Option<()> {
    let bounds = Bounds::parse(by, it.args[1], it.args[2])?;
    node.edit_existing(it.db, it.keys[0], |set: &mut SortedSet, sizer| {
        set.remove_ranks(bounds.ranks(set), sizer);
    })
}

pub(super) fn store(node: &mut Node, it: &Invocation) -> Option<()> {
    let query = Query::parse(&it.args[2..], None).filter(|query| !query.with_scores)?;
    let result = match node.find_source(it.db, it.keys[1]) {
        Some(place) => {
            let set = node.contents::<SortedSet>(place)?;
            let members = set.at_ranks(query.ranks(&set)).cloned();
            SortedSet::of_members(members, &node.store.memory.shapes.sizer)
        }
        None => SortedSet::new(&node.store.memory.shapes.sizer),
    };
    node.store_result(it.db, it.keys[0], result);
    Some(())
}
