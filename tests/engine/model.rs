//! Random commands on the engine and on a plain map, for every version and strategy.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sim::command::{Command, Presence, Reply, Request, Ttl, TtlCondition, Value};
use sim::engine::{Action, Setup, Strategies, Topology};
use sim::memory::key_bytes;
use sim::server::Version;

use crate::rig::*;

const KEYS: u64 = 60;

#[derive(Debug, Clone, Copy)]
enum Step {
    Get,
    Set(u32, Option<i64>),
    SetIfAbsent,
    Expire(i64),
    Persist,
    Del,
    Rename(u64),
}

/// Milliseconds since the step before, the key, and what is done to it.
fn steps() -> impl Strategy<Value = Vec<(u64, u64, Step)>> {
    let step = prop_oneof![
        4 => Just(Step::Get),
        6 => (1..300u32, prop::option::weighted(0.8, 1..900i64)).prop_map(|(size, ttl)| Step::Set(size, ttl)),
        1 => Just(Step::SetIfAbsent),
        2 => (-20..400i64).prop_map(Step::Expire),
        1 => Just(Step::Persist),
        1 => Just(Step::Del),
        1 => (0..KEYS).prop_map(Step::Rename),
    ];
    prop::collection::vec((0..8u64, 0..KEYS, step), 1..500)
}

fn command(step: Step, rig: &Rig) -> Command {
    let expire = |ttl| Command::Expire { ttl, only_if: TtlCondition::default() };
    match step {
        Step::Get => Command::GET,
        Step::Set(size, ttl) => Command::set(Value::text(size), ttl.map_or(Ttl::Clear, Ttl::In)),
        Step::SetIfAbsent => Command::Set {
            value: VALUE,
            ttl: Ttl::Clear,
            only_if: Presence::Absent,
            get: false,
            digest: Default::default(),
        },
        Step::Expire(ttl) => expire(Ttl::In(ttl)),
        Step::Persist => expire(Ttl::Clear),
        Step::Del => Command::Del,
        Step::Rename(to) => Command::Rename { to: rig.key(to), replace: true },
    }
}

/// The live keys, each with its size and deadline.
#[derive(Default)]
struct Map(BTreeMap<u64, (u32, Option<i64>)>);

impl Map {
    fn run(&mut self, now: i64, key: u64, step: Step) -> bool {
        self.0.retain(|_, (_, deadline)| deadline.is_none_or(|deadline| now <= deadline));
        match (step, self.0.get(&key).copied()) {
            (Step::Set(size, ttl), _) => self.0.insert(key, (size, ttl.map(|ttl| now + ttl))),
            (Step::SetIfAbsent, None) => self.0.insert(key, (VALUE.size, None)),
            (_, None) | (Step::SetIfAbsent, _) | (Step::Persist, Some((_, None))) => return false,
            (Step::Get, _) => None,
            (Step::Del | Step::Expire(..=0), _) => self.0.remove(&key),
            (Step::Expire(ttl), Some((size, _))) => self.0.insert(key, (size, Some(now + ttl))),
            (Step::Persist, Some((size, _))) => self.0.insert(key, (size, None)),
            (Step::Rename(to), _) => self.0.remove(&key).and_then(|moved| self.0.insert(to, moved)),
        };
        true
    }
}

fn versions() -> impl Strategy<Value = Version> {
    select(Version::modelled().collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..ProptestConfig::default()
    })]

    #[test]
    fn clients_see_a_plain_map_and_stale_keys_add_up(
        steps in steps(),
        version in versions(),
        strategy in select(&["timer", "lazy", "combined", "indexed", "wheel", "guided"][..]),
    ) {
        let end: u64 = steps.iter().map(|step| step.0).sum();
        let pairs = format!("version={version}, expiration={strategy}");
        let (mut rig, mut map, mut now) = (Rig::new(&pairs, end), Map::default(), 0);
        for (gap, key, step) in steps {
            now += gap;
            let reply = rig.send(now, key, command(step, &rig));
            prop_assert_eq!(reply == Reply::Done, map.run(Setup::MIDNIGHT + now as i64, key, step));
        }
        let (mut stale_keys, mut stale_bytes) = (0.0, 0.0);
        for (key, stored) in (0..KEYS).map(|key| (key, rig.stored(key))) {
            let stale = stored.filter(|it| it.deadline.is_some_and(|at| at < Setup::MIDNIGHT + end as i64));
            let live = stored.filter(|_| stale.is_none()).map(|it| (it.value.size, it.deadline));
            prop_assert_eq!(live, map.0.get(&key).copied());
            stale_keys += f64::from(stale.is_some());
            stale_bytes += stale.map_or(0, |it| key_bytes(&settings(&pairs), 20, it.value, true)) as f64;
        }
        let run = rig.finish();
        let last = run.series.last().unwrap();
        prop_assert_eq!(values(last, ["stale_keys", "stale_bytes"]), [stale_keys, stale_bytes]);
        prop_assert_eq!(values(last, ["keys"]), [map.0.len() as f64 + stale_keys]);
        prop_assert!(strategy != "timer" || stale_keys == 0.0);
    }

    #[test]
    fn every_key_created_is_present_expired_evicted_or_deleted(
        steps in steps(),
        version in versions(),
        strategy in select(Strategies::default().expirations().map(|it| it.0).collect::<Vec<_>>()),
        policy in select(Strategies::default().evictions().map(|it| it.0).collect::<Vec<_>>()),
        (primaries, replicas) in (1..4usize, 0..2usize),
        action in select(vec![
            Action::JumpClock(500), Action::JumpClock(-500), Action::Restart(None), Action::Failover(None),
            Action::Migrate { slots: 0..9000, to: 0 },
        ]),
    ) {
        let policy = if version.to_string() == "redis-8.8" { policy.into() } else { policy.replace("lrm", "lru") };
        let pairs = format!("version={version}, expiration={strategy}, maxmemory-policy={policy}, maxmemory=4000, repl-backlog-size=0");
        let topology = Topology { primaries, replicas, replica_lag: ms(20), ..Topology::default() };
        let mut rig = Rig::with(Setup { topology, next_uses: Some(Default::default()), ..setup(&format!("{pairs}, key_delete_ns=40000"), 9000) });
        let (count, mut now) = (steps.len(), 0);
        for (index, (gap, key, step)) in steps.into_iter().enumerate() {
            now += gap;
            if index == count / 4 {
                rig.apply(now, Action::Snapshot(None));
            }
            if index == count / 2 {
                rig.apply(now, action.clone());
            }
            rig.servers.serve(&[Request::new(ms(now), rig.key(key), command(step, &rig))]);
        }
        rig.servers.advance(ms(9000));
        let present = (0..KEYS).filter_map(|key| rig.stored(key)).count() as f64;
        let run = rig.finish();
        let fates = values(&run.summary, ["keys_end", "expired_keys", "evicted_keys", "deleted_keys"]);
        prop_assert_eq!(total(&run, "created_keys"), fates.iter().sum::<f64>());
        prop_assert_eq!(fates[0], present);
    }

    #[test]
    fn exact_lru_agrees_with_a_list(keys in prop::collection::vec(0..KEYS, 1..500), capacity in 1..40usize) {
        let mut rig = Rig::new(&format!("maxkeys={capacity}, maxmemory-policy=exact-lru"), 1);
        let mut recent = Vec::new();
        for key in keys {
            let reply = rig.send(0, key, Command::Get(sim::command::Read::refilling(VALUE, Ttl::Clear)));
            prop_assert_eq!(reply == Reply::Done, recent.contains(&key));
            recent.retain(|&other| other != key);
            recent.insert(0, key);
            recent.truncate(capacity);
        }
    }
}
