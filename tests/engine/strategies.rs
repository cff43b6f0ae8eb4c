//! Strategies that keep state of their own, through the public hooks.

use std::sync::Mutex;

use sim::command::{Command, Ttl, TtlCondition};
use sim::engine::{Action, Servers, Strategies};
use sim::eviction::Eviction;
use sim::server::{Costs, Registered};
use sim::strategy::{Candidate, Context, Hooks, KeyId, Needs};
use sim::units::UnixMillis;

use crate::rig::*;

static HEARD: Mutex<Vec<(&str, u64)>> = Mutex::new(Vec::new());

/// Numbers the keys in their words, and notes each call with the key's number. Each takes 1 ms.
struct Listener(u64);

fn note(cx: &mut Context, what: &'static str, number: u64) {
    HEARD.lock().unwrap().push((what, number));
    cx.spend(ms(1));
}

impl Eviction for Listener {
    fn hooks(&mut self) -> Option<&mut dyn Hooks> {
        Some(self)
    }

    fn choose(&mut self, _: &mut Context) -> Option<KeyId> {
        None
    }
}

impl Hooks for Listener {
    fn needs(&self, _: &Costs) -> Needs {
        let (inserts, hits, deadline_changes, removals) = (true, true, true, true);
        Needs { inserts, hits, deadline_changes, removals, bytes_per_key: 8, bytes_per_deadline: 2 }
    }

    fn on_insert(&mut self, cx: &mut Context, key: &Candidate) {
        self.0 += 1;
        cx.set_word(key.id, self.0);
        note(cx, "insert", self.0);
    }

    fn on_hit(&mut self, cx: &mut Context, key: &Candidate) {
        note(cx, "hit", key.word);
    }

    fn on_deadline_change(&mut self, cx: &mut Context, key: &Candidate, _: Option<UnixMillis>) {
        note(cx, "deadline", key.word);
    }

    fn on_remove(&mut self, cx: &mut Context, key: &Candidate) {
        note(cx, "remove", key.word);
    }
}

#[test]
fn a_policy_from_outside_hears_of_every_change_and_pays_for_its_state() {
    let listener = Registered::<dyn Eviction>::new("listener", "", || Box::new(Listener(0)));
    let mut rig = Rig::new("", 200);
    let strategies = Strategies::default().with_eviction(listener);
    rig.servers = Servers::new(setup("", 200), &strategies).unwrap();
    rig.set(0, 0, Ttl::Clear);
    rig.apply(5, Action::Configure(Box::new(settings("maxmemory-policy=listener"))));
    rig.set(10, 1, Ttl::Clear);
    rig.send(20, 0, Command::Expire { ttl: Ttl::In(5), only_if: TtlCondition::default() });
    rig.send(40, 1, Command::Del);
    let run = rig.finish();
    let heard =
        [("insert", 1), ("insert", 2), ("hit", 1), ("deadline", 1), ("remove", 2), ("remove", 1)];
    assert_eq!(*HEARD.lock().unwrap(), heard);
    assert_eq!(total(&run, "stale_bytes_peak"), TTL_KEY_BYTES + 10.0);
    // The first call is free, and the last is part of the cycle that expires the key.
    assert_eq!(values(&run.summary, ["evict_cpu_ms", "expire_cpu_ms"]), [4.0, 1.0]);
}

#[test]
fn rounds_among_live_keys_cost_what_they_do_while_one_key_is_stale() {
    for version in ["5.0", "6.2", "7.2", "9.1"] {
        let cpu = |stale_keys: u64| {
            let costs = "key_check_ns=100, bucket_check_ns=50, hz=1, cycle-keys=20";
            let rig = Rig::new(&format!("version={version}, {costs}"), 300_000);
            let rig =
                rig.load(0..100_000, Some(1 << 30)).load(100_000..100_000 + stale_keys, Some(1));
            total(&rig.finish(), "expire_cpu_ms")
        };
        assert_near(cpu(0) / cpu(20), 1.0, 0.03);
    }
}
