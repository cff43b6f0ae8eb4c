//! The commands on streams (t_stream.c).

mod entries;
mod groups;
mod reads;

use super::Handler;
use crate::command::{integer, is_option};
use crate::values::{Deletion, StreamId};

pub(super) const HANDLERS: &[(&str, Handler)] = &[
    ("XADD", entries::add),
    ("XTRIM", entries::trim),
    ("XDEL", entries::delete),
    ("XDELEX", entries::delete_with_options),
    ("XSETID", entries::set_id),
    ("XCFGSET", entries::configure),
    ("XIDMPRECORD", entries::record_message),
    ("XGROUP", groups::manage),
    ("XACK", groups::acknowledge),
    ("XACKDEL", groups::acknowledge_and_delete),
    ("XNACK", groups::release),
    ("XCLAIM", groups::claim),
    ("XAUTOCLAIM", groups::claim_automatically),
    ("XREAD", reads::read),
    ("XREADGROUP", reads::read_in_group),
    ("XPENDING", |node, it| node.read(it.db, it.keys[0]).map(drop)),
    ("XINFO", |node, it| node.read(it.db, it.keys[0]).map(drop)),
];

type Args<'a> = &'a [&'a [u8]];

fn count(word: &[u8]) -> Option<u64> {
    integer(word)?.try_into().ok()
}

/// None unless every word is an ID.
fn ids(words: Args) -> Option<Vec<StreamId>> {
    words.iter().map(|word| StreamId::parse(word)).collect()
}

fn deletion(word: &[u8]) -> Option<Deletion> {
    use Deletion::*;
    let all = [("KEEPREF", KeepRef), ("DELREF", DelRef), ("ACKED", Acked)];
    all.into_iter().find(|it| is_option(word, it.0)).map(|it| it.1)
}

/// Those of `IDS count id...`, and the words before and after.
fn counted_ids(words: Args<'_>) -> Option<(Vec<StreamId>, Vec<&[u8]>)> {
    let at = words.iter().position(|word| is_option(word, "IDS"))?;
    let (number, rest) = words[at + 1..].split_first()?;
    let (listed, after) = rest.split_at_checked(count(number).filter(|&it| it > 0)? as usize)?;
    Some((ids(listed)?, [&words[..at], after].concat()))
}

/// The arguments that XDELEX and XACKDEL end with.
fn ids_and_deletion(words: Args) -> Option<(Vec<StreamId>, Deletion)> {
    let (ids, options) = counted_ids(words)?;
    match options[..] {
        [] => Some((ids, Deletion::KeepRef)),
        [option] => Some((ids, deletion(option)?)),
        _ => None,
    }
}
