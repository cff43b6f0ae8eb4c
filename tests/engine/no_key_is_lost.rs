//! `wheel` and `guided` look only where their own records point. Whatever has happened to a
//! server, they must still find every stale key soon.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sim::command::{Command, Request, Ttl, TtlCondition};
use sim::engine::{Action, Setup, Topology};

use crate::rig::*;

#[derive(Debug, Clone)]
enum Step {
    /// A command for each of some keys, with TTLs spread below the one given.
    Write {
        db: u16,
        first: u64,
        count: u64,
        ttl: i64,
        kind: u8,
    },
    Jump(i64),
    Restart,
    Failover,
    Snapshot,
    SwitchAndBack,
}

fn steps() -> impl Strategy<Value = Vec<(u64, Step)>> {
    let ttl = prop_oneof![1..3000i64, 1..200_000i64, 1..2_000_000_000i64];
    let write = (0..3u16, 0..1500u64, 1..900u64, ttl, 0..6u8)
        .prop_map(|(db, first, count, ttl, kind)| Step::Write { db, first, count, ttl, kind });
    let step = prop_oneof![
        12 => write,
        2 => prop_oneof![-90_000..90_000i64, -900_000_000..900_000_000i64].prop_map(Step::Jump),
        1 => Just(Step::Restart),
        1 => Just(Step::Failover),
        1 => Just(Step::Snapshot),
        1 => Just(Step::SwitchAndBack),
    ];
    prop::collection::vec((prop_oneof![0..200u64, 0..20_000u64], step), 1..25)
}

fn command(kind: u8, ttl: i64) -> Command {
    let expire = |ttl| Command::Expire { ttl, only_if: TtlCondition::default() };
    match kind {
        0 => Command::Del,
        1 => expire(Ttl::Clear),
        2 => expire(Ttl::In(ttl)),
        _ => Command::set(VALUE, Ttl::In(ttl)),
    }
}

/// The keys that have been stale for too long, `rest` ms after the last step.
fn overdue_keys(
    steps: Vec<(u64, Step)>,
    (strategy, version): (&str, &str),
    cluster_enabled: bool,
    rest: u64,
) -> usize {
    let server = format!("version={version}, appendonly=yes, key_delete_ns=50000");
    let pairs = format!("{server}, expiration={strategy}");
    let end = steps.iter().map(|step| step.0).sum::<u64>() + rest;
    let topology = Topology { replicas: 1, cluster_enabled, ..Topology::default() };
    let mut rig =
        Rig::with(Setup { topology, sample_every: None, restarts: true, ..setup(&pairs, end) });
    let (mut now, mut origin) = (0, Setup::MIDNIGHT);
    for (gap, step) in steps {
        now += gap;
        match step {
            Step::Write { db, first, count, ttl, kind } => {
                for nth in 0..count {
                    let command = command(kind, 1 + ttl * nth as i64 / count as i64);
                    let request = Request::new(ms(now), rig.key(first + nth), command);
                    rig.servers
                        .execute(&Request { db: if cluster_enabled { 0 } else { db }, ..request });
                }
            }
            Step::Jump(millis) => {
                origin += millis;
                rig.apply(now, Action::JumpClock(millis));
            }
            Step::Restart => rig.apply(now, Action::Restart(None)),
            Step::Failover => rig.apply(now, Action::Failover(None)),
            Step::Snapshot => rig.apply(now, Action::Snapshot(None)),
            Step::SwitchAndBack => {
                for pairs in [&server, &pairs] {
                    rig.apply(now, Action::Configure(Box::new(settings(pairs))));
                }
            }
        }
    }
    rig.hits(end, 999_999);
    // A step of the wheel, a tick, and the time to work.
    let overdue = origin + end as i64 - 1500;
    let keys = (0..3).flat_map(|db| (0..2400).map(move |index| (db, index)));
    let deadlines = keys.filter_map(|(db, index)| rig.servers.stored(db, rig.key(index))?.deadline);
    deadlines.filter(|&deadline| deadline < overdue).count()
}

#[test]
fn without_active_expiry_keys_are_overdue() {
    let write = Step::Write { db: 1, first: 0, count: 50, ttl: 100, kind: 3 };
    assert_eq!(overdue_keys(vec![(0, write)], ("lazy", "7.2"), false, 3000), 50);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 150, ..ProptestConfig::default()
    })]

    #[test]
    fn no_key_stays_stale_for_long(
        steps in steps(),
        strategy in select(&["wheel", "guided"][..]),
        version in select(&["5.0", "6.2", "7.2", "7.4", "8.8", "9.1"][..]),
        cluster_enabled in any::<bool>(),
        rest in 3000..100_000u64,
    ) {
        prop_assert_eq!(overdue_keys(steps, (strategy, version), cluster_enabled, rest), 0);
    }
}
