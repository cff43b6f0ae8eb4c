//! Refuses a stream whose pace, choice of keys or follow-ups make no sense.

use super::{MOST_AT_ONCE, Validator};
use crate::scenario::fault::{Checked, require};
use crate::units::{DAY, HOUR, MILLISECOND, Nanos};
use crate::workload::spec::{
    KeyGroup, Lifetime, Pick, RateCycle, Span, Traffic, Verb, WholeNumber,
};
use crate::workload::synthetic::Synthetic;

const MOST_RATE_CHANGES: u64 = 10_000_000;

impl Validator<'_> {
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
}

fn check_pick(traffic: &Traffic, group: &KeyGroup) -> Checked<()> {
    let follows_new = traffic.pick == Pick::New || traffic.pick.is_recent();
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
    require!(
        !follows_new || group.window.is_none(),
        "pick",
        "a group with a `window` gets its new keys from that; pick among its `count`"
    );
    if let Pick::Tiers(tiers) = &traffic.pick {
        require!(
            tiers.least() >= 1 && tiers.most() <= group.size(),
            "pick",
            "the ranks of `tiers` run from 1 to the group's `count`, which is {}",
            group.size()
        );
    }
    require!(
        !matches!(&traffic.pick, Pick::RecentTiers(places) if places.least() == 0),
        "pick",
        "the places of `recent` start at 1, for the newest key"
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
    let refills = !traffic.on_miss.is_empty();
    let follow_ups = [
        ("on_miss", refills),
        ("on_hit", !traffic.on_hit.is_empty()),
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
    let removes = |verb| {
        use Verb::*;
        matches!(verb, Del | Unlink | GetDel | Remove | Rename | RenameNx | Move)
    };
    require!(
        !refills || !traffic.on_hit.any(removes),
        "on_hit",
        "a hit that removes the key cannot be told from a miss; remove it in a stream of its own"
    );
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
        require!(
            !traffic.is_guarded(),
            "backend_delay",
            "it works with \"on_miss\": \"set\" and no `on_hit`; sequences follow a read at once"
        );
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

fn check_closed_loop(traffic: &Traffic, WholeNumber(clients): WholeNumber) -> Checked<()> {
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
    require!(!traffic.pick.is_recent(), "pick", "`recent` needs traffic with a `rate`");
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
        require!(few_enough(cycle.period, RateCycle::STEPS), "cycle.period", "{too_short}");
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
