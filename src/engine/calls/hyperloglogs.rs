//! The commands on HyperLogLogs (hyperloglog.c).

use super::contents::Shared;
use super::{Handler, Invocation};
use crate::engine::node::Node;
use crate::values::HyperLogLog;

pub(super) const HANDLERS: &[(&str, Handler)] =
    &[("PFADD", add), ("PFCOUNT", count), ("PFMERGE", merge)];

fn add(node: &mut Node, call: &Invocation) -> Option<()> {
    node.edit_or_create(call.db, call.keys[0], |sketch: &mut HyperLogLog, sizer| {
        call.args[1..].iter().for_each(|element| sketch.add(element, sizer));
    })
}

fn count(node: &mut Node, call: &Invocation) -> Option<()> {
    match call.keys {
        &[key] if !node.store.profile.strings.pfcount_counts_as_read => {
            node.find_for_write(call.db, key).map(drop)
        }
        _ => read_all(node, call).filter(|found| !found.is_empty()).map(drop),
    }
}

fn merge(node: &mut Node, call: &Invocation) -> Option<()> {
    let sources = read_all(node, call)?;
    node.edit_or_create(call.db, call.keys[0], |sketch: &mut HyperLogLog, sizer| {
        sketch.merge(sources.iter().map(|source| &**source), sizer);
    })
}

/// Those of the keys that exist. None at the first that is something else.
fn read_all(node: &mut Node, call: &Invocation) -> Option<Vec<Shared<HyperLogLog>>> {
    let read = |&key| node.read(call.db, key).map(|place| node.contents(place));
    call.keys.iter().filter_map(read).collect()
}
