//! Refuses key groups and traffic that make no sense, or that are beyond the simulator's limits.

use super::fault::{Checked, Within, require};
use crate::engine::Setup;
use crate::server::Settings;
use crate::units::{DAY, HOUR, MILLISECOND, Nanos};
use crate::workload::spec::{
    Condition, Count, Cycle, KeyGroup, KeyType, Lifetime, OnMiss, Op, Pick, Preload, Span, Target,
    Text, Traffic, Verb,
};
use crate::workload::synthetic::Synthetic;
use crate::{Error, Result};

const MOST_KEYS: u64 = 100_000_000_000;
const MOST_ELEMENTS: u64 = 1_000_000_000;
const LARGEST_VALUE: u64 = 512 << 20;
const HIGHEST_RATE: f64 = 1e12;
const MOST_AT_ONCE: u64 = 1_000_000;
const MOST_RATE_CHANGES: u64 = 10_000_000;

pub(super) fn check_name(name: &str) -> Checked<()> {
    require!(!name.trim().is_empty(), "", "a name cannot be empty");
    require!(!name.contains(char::is_control), "", "a name cannot hold control characters");
    Ok(())
}

/// Says whether the strategies that some settings name exist.
pub(super) type SettingsCheck<'a> = &'a dyn Fn(&Settings) -> Result<()>;

/// The checks, for one set of servers.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub setup: &'a Setup,
    pub strategies: SettingsCheck<'a>,
}

impl Rules<'_> {
    /// Checks the two strategies one at a time, so that a fault has the right place.
    pub fn check_strategies(self) -> Checked<()> {
        let settings = &self.setup.settings;
        let expiration = settings.expiration.clone();
        (self.strategies)(&Settings { expiration, ..Settings::new(settings.version) })
            .within(&["server", "expiration"])?;
        (self.strategies)(settings).within(&["server", "maxmemory-policy"])
    }

    pub fn check_group(self, group: &KeyGroup) -> Checked<()> {
        require!(group.size() <= MOST_KEYS, "count", "a group holds at most {MOST_KEYS} keys");
        require!(
            group.count.is_some() || group.preload == Preload::No,
            "preload",
            "it needs the group's `count`"
        );
        let names_fit = group.key_size.least() > 0 && group.key_size.most() <= u16::MAX.into();
        require!(names_fit, "key_size", "a key's name has 1 to {} bytes", u16::MAX);
        require!(
            group.value_size.most() <= LARGEST_VALUE,
            "value_size",
            "a server takes at most 512mb"
        );
        let kind = group.kind.word();
        match &group.elements {
            None => require!(!group.kind.is_collection(), "type", "a {kind} needs `elements`"),
            Some(elements) => {
                require!(
                    group.kind.is_collection(),
                    "elements",
                    "it needs a `type` of hash, set, zset or list"
                );
                let fits = elements.least() > 0 && elements.most() <= MOST_ELEMENTS;
                require!(fits, "elements", "a {kind} has 1 to {MOST_ELEMENTS} elements");
            }
        }
        if let Some(size) = group.field_size {
            require!(group.kind == KeyType::Hash, "field_size", "only a hash has fields");
            require!(size.0 <= LARGEST_VALUE, "field_size", "a server takes at most 512mb");
        }
        require!(group.hash_tags != Some(Count(0)), "hash_tags", "there must be at least one");
        self.check_database(group.db).within(&["db"])
    }

    fn check_database(self, Count(db): Count) -> Checked<()> {
        let databases = self.setup.settings.databases;
        require!(db == 0 || !self.setup.topology.is_cluster(), "", "a cluster has only database 0");
        require!(
            db < databases,
            "",
            "the server has {databases} databases, counted from 0; raise `databases`"
        );
        Ok(())
    }

    /// Checks traffic as it is at `time`.
    pub fn check_traffic(
        self,
        traffic: &Traffic,
        workload: &Synthetic,
        time: Nanos,
    ) -> Checked<()> {
        let group = self.check_commands(traffic, workload, time)?;
        check_pick(traffic, group)?;
        check_reads(traffic)?;
        check_lock(traffic, group)?;
        require!(
            traffic.until.is_none_or(|until| until > traffic.from),
            "until",
            "it must come after `from`"
        );
        match traffic.clients {
            Some(clients) => check_closed_loop(traffic, clients),
            None => check_open_loop(traffic, workload.end),
        }
    }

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
        traffic.op.ops().try_for_each(|op| self.check_op(op, traffic, group))?;
        check_options(traffic)?;
        if let Some(name) = &traffic.to_keys {
            let target = group_named(name, workload).within(&["to_keys"])?;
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
        Op { name, verb, needs }: Op,
        traffic: &Traffic,
        group: &KeyGroup,
    ) -> Checked<()> {
        if let Some(needed) = needs {
            let fits =
                needed == group.kind || (needed == KeyType::String && !group.kind.is_collection());
            let (needed, kind) = (needed.word(), group.kind.word());
            require!(
                fits,
                "op",
                "`{name}` needs keys of type {needed}, and these are of type {kind}"
            );
        }
        let has_ttl = traffic.ttl.is_some() || group.ttl.is_some() || group.expire_at.is_some();
        require!(
            has_ttl || !verb.needs_ttl(),
            "op",
            "`{name}` needs a `ttl`, here or on the key group"
        );
        require!(has_ttl || !traffic.slides(), "sliding_ttl", "the key group has no `ttl`");
        if traffic.to == Target::Replica {
            require!(
                self.setup.topology.replicas > 0,
                "to",
                "there is no replica; add \"replicas\": 1"
            );
            require!(verb.is_read_only(), "to", "a replica refuses `{name}`, which writes");
            require!(!traffic.slides(), "sliding_ttl", "a replica cannot renew a TTL");
        }
        let has_target = traffic.to_keys.is_some() || !writes_elsewhere(verb);
        require!(has_target, "op", "`{name}` needs `to_keys`, the group that it writes to");
        require!(traffic.to_db.is_some() || verb != Verb::Move, "op", "`move` needs `to_db`");
        Ok(())
    }

    fn check_target(self, traffic: &Traffic, group: &KeyGroup, target: &KeyGroup) -> Checked<()> {
        let renames = traffic.op.any(|verb| matches!(verb, Verb::Rename | Verb::RenameNx));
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
        traffic.to_keys.is_none() || traffic.op.any(writes_elsewhere),
        "to_keys",
        "only RENAME and COPY have a target"
    );
    require!(
        traffic.to_db.is_none() || any_of(&[Move]),
        "to_db",
        "only MOVE has a target database"
    );
    if let Some(Count(batch)) = traffic.batch {
        let is_used = any_of(&[Scan, GetMany, SetMany, Add, Update, Remove]);
        require!(is_used, "batch", "only SCAN, MGET, MSET and writes to collections have one");
        require!((1..=MOST_AT_ONCE).contains(&batch), "batch", "give 1 to {MOST_AT_ONCE}");
    }
    if let Some(condition) = traffic.only_if {
        let is_used = any_of(&[Expire, ExpireAt])
            || (matches!(condition, Condition::Nx | Condition::Xx) && any_of(&[Set]))
            || (condition == Condition::Nx && any_of(&[Copy, Restore]));
        require!(is_used, "only_if", "none of the commands has the option `{}`", condition.word());
    }
    Ok(())
}

fn check_pick(traffic: &Traffic, group: &KeyGroup) -> Checked<()> {
    let follows_new = matches!(traffic.pick, Pick::New | Pick::Recent(_));
    require!(
        follows_new || group.size() > 0 || !traffic.op.any(Verb::has_key),
        "pick",
        "the key group has no `count` to pick from; give it one, or write \"pick\": \"new\""
    );
    require!(
        !follows_new || traffic.drift.is_none(),
        "drift",
        "new and recent keys move on by themselves"
    );
    require!(traffic.pick != Pick::Recent(0), "pick", "`recent` needs at least one key");
    require!(
        !matches!(traffic.pick, Pick::Zipf(alpha) if alpha > 20.0),
        "pick",
        "Zipf's exponent is usually near 1, and at most 20"
    );
    Ok(())
}

fn check_reads(traffic: &Traffic) -> Checked<()> {
    let refills = traffic.on_miss == OnMiss::Set;
    let follow_ups = [
        ("on_miss", refills),
        ("sliding_ttl", traffic.slides()),
        ("refresh_ahead", traffic.refresh_ahead.is_some()),
    ];
    for (field, is_set) in follow_ups {
        require!(
            !is_set || traffic.op.any(Verb::is_read),
            field,
            "it follows a read, and `op` has none"
        );
    }
    let ahead = traffic.refresh_ahead.map_or(0, |span| span.0);
    require!(
        ahead == 0 || !traffic.slides(),
        "refresh_ahead",
        "a sliding TTL is renewed at every hit already"
    );
    require!(ahead <= 30 * DAY, "refresh_ahead", "it can be at most 30d");
    if let Some(delay) = &traffic.backend_delay {
        let is_used = refills || traffic.refresh_ahead.is_some();
        require!(is_used, "backend_delay", "it delays a refill; add \"on_miss\": \"set\"");
        require!(delay.most() <= HOUR, "backend_delay", "it can be at most 1h");
    }
    Ok(())
}

fn check_lock(traffic: &Traffic, group: &KeyGroup) -> Checked<()> {
    let Some(lock) = &traffic.lock else {
        require!(
            !traffic.op.any(|verb| verb == Verb::Lock),
            "op",
            "`lock` needs a field such as \"lock\": {{ \"hold\": \"2s\" }}"
        );
        return Ok(());
    };
    require!(
        !traffic.op.any(|verb| verb != Verb::Lock),
        "lock",
        "it goes with \"op\": \"lock\" alone"
    );
    require!(traffic.clients.is_none(), "clients", "attempts on locks come at a `rate`");
    let ttl = traffic.ttl.as_ref().or(group.ttl.as_ref().filter(|_| group.expire_at.is_none()));
    require!(
        ttl.is_some_and(|ttl| ttl.most() < Lifetime::KEEP),
        "lock",
        "a lock needs a `ttl` that is a span"
    );
    require!(lock.abandon.0 <= 1.0, "lock.abandon", "give a share from 0 to 1");
    require!(
        lock.renew_every.is_none_or(|span| span.0 >= MILLISECOND),
        "lock.renew_every",
        "it must be at least 1ms"
    );
    Ok(())
}

fn check_closed_loop(traffic: &Traffic, Count(clients): Count) -> Checked<()> {
    let paced = [
        ("rate", traffic.rate.is_some()),
        ("cycle", traffic.cycle.is_some()),
        ("bursts", traffic.bursts.is_some()),
    ];
    for (field, is_set) in paced {
        require!(
            !is_set,
            field,
            "`clients` send as fast as the server answers; give one or the other"
        );
    }
    require!((1..=MOST_AT_ONCE).contains(&clients), "clients", "give 1 to {MOST_AT_ONCE}");
    let at_once =
        traffic.op.ops().map(|op| traffic.keys_of(op.verb).saturating_mul(traffic.depth()));
    require!(
        (1..=MOST_AT_ONCE).contains(&at_once.max().unwrap_or(1)),
        "pipeline",
        "a pipeline holds 1 to {MOST_AT_ONCE} keys"
    );
    require!(
        !matches!(traffic.pick, Pick::Recent(_)),
        "pick",
        "`recent` needs traffic with a `rate`"
    );
    Ok(())
}

fn check_open_loop(traffic: &Traffic, end: Nanos) -> Checked<()> {
    require!(
        traffic.rate.is_some(),
        "",
        "`rate` is missing; give requests per second, or `clients` for a closed loop"
    );
    require!(traffic.pipeline.is_none(), "pipeline", "it belongs to closed-loop `clients`");
    require!(traffic.round_trip.is_none(), "round_trip", "it belongs to closed-loop `clients`");
    let few_enough =
        |Span(period), steps: u64| period > 0 && end / period <= MOST_RATE_CHANGES / steps;
    let too_short = format!(
        "it must be above 0, and change the rate at most {MOST_RATE_CHANGES} times in the run"
    );
    if let Some(cycle) = traffic.cycle {
        require!(cycle.swing.0 <= 1.0, "cycle.swing", "give a share of the rate from 0 to 1");
        require!(few_enough(cycle.period, Cycle::STEPS), "cycle.period", "{too_short}");
    }
    if let Some(bursts) = traffic.bursts {
        require!(few_enough(bursts.every, 2), "bursts.every", "{too_short}");
        require!(
            bursts.length <= bursts.every,
            "bursts.for",
            "a burst cannot be longer than `every`"
        );
        require!(bursts.factor.0 <= 1e6, "bursts.factor", "it can be at most 1e6");
    }
    Ok(())
}
