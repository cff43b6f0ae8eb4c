//! Refuses sequences of commands that cannot go to one key, or whose options have no use.

use super::{LARGEST_VALUE, MOST_ELEMENTS};
use crate::scenario::fault::{Checked, require};
use crate::workload::spec::{Condition, Elements, Step, Verb};

pub(super) fn check_step(step: &Step) -> Checked<()> {
    use Verb::*;
    let (name, verb) = (step.op.name, step.op.verb);
    require!(
        verb.has_key() && !matches!(verb, GetMany | SetMany | Lock),
        "",
        "a sequence goes to one key, so `{name}` needs a stream of its own"
    );
    if let Some(elements) = &step.elements {
        let has_elements = matches!(verb, Add | Update | Remove | Trim | Set | Restore);
        require!(has_elements, "", "`{name}` has no `elements`");
        if let Elements::Count(count) = elements {
            let fits = count.least() > 0 && count.most() <= MOST_ELEMENTS;
            require!(fits, "", "give `{name}` 1 to {MOST_ELEMENTS} `elements`");
        }
    }
    require!(
        step.new.is_none() || matches!(verb, Add | Update),
        "",
        "`new` belongs to writes of elements, and `{name}` is none"
    );
    if let Some(size) = &step.value_size {
        require!(verb.creates() && verb != Incr, "", "`{name}` has no `value_size`");
        require!(size.most() <= LARGEST_VALUE, "", "a server takes values of at most 512mb");
    }
    require!(
        step.ttl.is_none() || verb.needs_ttl() || matches!(verb, Set | Restore),
        "",
        "`{name}` gives no TTL; follow it with {{ \"op\": \"expire\", \"ttl\": ... }}"
    );
    if let Some(condition) = step.only_if {
        require!(has_option(verb, condition), "", "`{name}` has no option `{}`", condition.word());
    }
    Ok(())
}

pub(super) fn has_option(verb: Verb, condition: Condition) -> bool {
    match verb {
        Verb::Expire | Verb::ExpireAt => true,
        Verb::Set => matches!(condition, Condition::Nx | Condition::Xx),
        Verb::Copy | Verb::Restore => condition == Condition::Nx,
        _ => false,
    }
}
