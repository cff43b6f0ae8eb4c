//! Refuses commands that do not suit their keys, their options or the servers.

use super::sequences::{check_step, has_option};
use super::{MOST_AT_ONCE, Validator};
use crate::Error;
use crate::scenario::fault::{Checked, Within, require};
use crate::units::Nanos;
use crate::workload::spec::{
    Destination, KeyGroup, KeyType, Op, Step, Text, Traffic, Verb, WholeNumber,
};
use crate::workload::synthetic::Synthetic;

const HIGHEST_RATE: f64 = 1e12;

impl Validator<'_> {
    /// Checks what traffic and an event's `apply` have in common, and gives the key group.
    pub fn check_commands<'a>(
        self,
        traffic: &Traffic,
        workload: &'a Synthetic,
        time: Nanos,
    ) -> Checked<&'a KeyGroup> {
        let only_one = workload.groups.len() == 1 || !traffic.op.any(Verb::has_key);
        require!(
            traffic.keys.is_some() || only_one,
            "",
            "`keys` is missing; name one of the key groups"
        );
        if let Some(name) = &traffic.keys {
            group_named(name, workload).within(&["keys"])?;
        }
        let first = workload.groups.get(usize::from(workload.group_of(traffic)));
        let group =
            first.ok_or_else(|| Error::input("traffic needs a group in `keys`"))?.at(time).0;
        if traffic.op.steps().is_empty() {
            (traffic.op.ops())
                .try_for_each(|op| self.check_op(&Step::plain(op), "op", traffic, group))?;
        }
        let sequences = [
            ("op", traffic.op.steps()),
            ("on_hit", &traffic.on_hit.0),
            ("on_miss", &traffic.on_miss.0),
        ];
        for (field, steps) in sequences {
            // A refill is written to the primary, wherever the read went.
            for step in steps.iter().filter(|_| field == "op" || traffic.is_guarded()) {
                check_step(step).within(&[field])?;
                self.check_op(step, field, traffic, group)?;
            }
        }
        check_options(traffic)?;
        if let Some(name) = &traffic.to_keys {
            let target = group_named(name, workload).within(&["to_keys"])?;
            require!(
                group.field_ttl.is_some() == target.field_ttl.is_some(),
                "to_keys",
                "fields keep their TTLs when they move; give `field_ttl` to both groups or neither"
            );
            self.check_target(traffic, group, target).within(&["to_keys"])?;
        }
        if let Some(db) = traffic.to_db {
            require!(db != group.db, "to_db", "the keys are in database {} already", db.0);
            self.check_database(db).within(&["to_db"])?;
        }
        require!(
            traffic.rate.is_none_or(|rate| rate.0 <= HIGHEST_RATE),
            "rate",
            "it can be at most {HIGHEST_RATE:e}"
        );
        Ok(group)
    }

    fn check_op(
        self,
        step: &Step,
        field: &str,
        traffic: &Traffic,
        group: &KeyGroup,
    ) -> Checked<()> {
        let Op { name, verb, needs } = step.op;
        require!(
            step.elements.is_none() || group.kind.is_collection(),
            field,
            "`elements` needs a key group with a `type` of hash, set, zset or list"
        );
        if let Some(needed) = needs {
            let fits =
                needed == group.kind || (needed == KeyType::String && !group.kind.is_collection());
            let (needed, kind) = (needed.word(), group.kind.word());
            require!(
                fits,
                field,
                "`{name}` needs keys of type {needed}, and these are of type {kind}"
            );
        }
        let has_ttl = traffic.ttl.is_some() || group.ttl.is_some() || group.expire_at.is_some();
        require!(
            has_ttl || step.ttl.is_some() || !verb.needs_ttl(),
            field,
            "`{name}` needs a `ttl`, here or on the key group"
        );
        require!(has_ttl || !traffic.slides(), "sliding_ttl", "the key group has no `ttl`");
        if traffic.to == Destination::Replica {
            require!(
                self.setup.topology.replicas > 0,
                "to",
                "there is no replica; add \"replicas\": 1"
            );
            require!(verb.is_read_only(), "to", "a replica refuses `{name}`, which writes");
            require!(!traffic.slides(), "sliding_ttl", "a replica cannot renew a TTL");
        }
        let has_target = traffic.to_keys.is_some() || !writes_elsewhere(verb);
        require!(has_target, field, "`{name}` needs `to_keys`, the group that it writes to");
        require!(traffic.to_db.is_some() || verb != Verb::Move, field, "`move` needs `to_db`");
        Ok(())
    }

    fn check_target(self, traffic: &Traffic, group: &KeyGroup, target: &KeyGroup) -> Checked<()> {
        let renames = sends(traffic, |verb| matches!(verb, Verb::Rename | Verb::RenameNx));
        require!(!std::ptr::eq(group, target), "", "name another group than `keys`");
        require!(!renames || group.db == target.db, "", "RENAME stays within one database");
        let same_slot = group.hash_tags.is_some() && group.hash_tags == target.hash_tags;
        require!(
            same_slot || !self.setup.topology.is_cluster(),
            "",
            "a cluster refuses a command across slots; give both groups the same `hash_tags`"
        );
        Ok(())
    }
}

fn sends(traffic: &Traffic, test: impl Fn(Verb) -> bool) -> bool {
    traffic.op.any(&test) || traffic.follow_ups().any(|step| test(step.op.verb))
}

fn writes_elsewhere(verb: Verb) -> bool {
    matches!(verb, Verb::Rename | Verb::RenameNx | Verb::Copy)
}

fn group_named<'a>(name: &Text, workload: &'a Synthetic) -> Checked<&'a KeyGroup> {
    let names = workload.groups.iter().map(|group| group.name.as_str());
    let id = workload.id_of(name).ok_or_else(|| Error::unknown("key group", &name.0, names))?;
    Ok(&workload.groups[usize::from(id)].initial)
}

/// Refuses options that none of the commands has.
fn check_options(traffic: &Traffic) -> Checked<()> {
    use Verb::*;
    let any_of = |verbs: &[Verb]| traffic.op.any(|verb| verbs.contains(&verb));
    require!(
        traffic.to_keys.is_none() || sends(traffic, writes_elsewhere),
        "to_keys",
        "only RENAME and COPY have a target"
    );
    require!(
        traffic.to_db.is_none() || sends(traffic, |verb| verb == Move),
        "to_db",
        "only MOVE has a target database"
    );
    if let Some(WholeNumber(batch)) = traffic.batch {
        let is_used = any_of(&[Scan, GetMany, SetMany, Add, Update, Remove]);
        require!(is_used, "batch", "only SCAN, MGET, MSET and writes to collections have one");
        require!((1..=MOST_AT_ONCE).contains(&batch), "batch", "give 1 to {MOST_AT_ONCE}");
    }
    if let Some(condition) = traffic.only_if {
        let is_used = traffic.op.any(|verb| has_option(verb, condition));
        require!(is_used, "only_if", "none of the commands has the option `{}`", condition.word());
    }
    Ok(())
}
