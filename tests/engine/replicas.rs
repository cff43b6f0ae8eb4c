use sim::command::{Command, Read, Reply, Request, Ttl};
use sim::engine::{Action, Setup, Topology};

use crate::rig::*;

fn replicated(pairs: &str) -> Rig {
    let topology = Topology { replicas: 1, replica_lag: ms(30), ..Topology::default() };
    Rig::with(Setup { topology, ..setup(pairs, 3000) })
}

fn ask_replica(rig: &mut Rig, at_ms: u64, index: u64, command: Command) -> bool {
    let request = Request { to_replica: true, ..Request::new(ms(at_ms), rig.key(index), command) };
    rig.servers.execute(&request).reply == Reply::Done
}

#[test]
fn a_replica_hides_a_stale_key_until_the_primarys_del_arrives() {
    let mut rig = replicated("").load(0..1, Some(20));
    assert!(!ask_replica(&mut rig, 50, 0, Command::GET));
    assert!(rig.stored(0).is_some());
    let run = rig.finish();
    assert_eq!([90, 100].map(|ms| at(&run, ms, "stale_bytes")), [TTL_KEY_BYTES, 0.0]);
    assert_eq!([120, 130].map(|ms| at(&run, ms, "replica_stale_bytes")), [TTL_KEY_BYTES, 0.0]);
    assert_eq!(total(&run, "replicated_dels"), 1.0);
    assert_eq!(values(&run.nodes[1].1, ["expired_keys", "misses_expired"]), [0.0, 1.0]);
}

#[test]
fn a_miss_on_a_replica_is_refilled_through_the_primary() {
    let mut rig = replicated("");
    assert!(!ask_replica(&mut rig, 10, 0, Command::Get(Read::refilling(VALUE, Ttl::Clear))));
    assert!(!ask_replica(&mut rig, 39, 0, Command::GET));
    assert!(ask_replica(&mut rig, 40, 0, Command::GET));
    assert!(ask_replica(&mut rig, 2000, 0, Command::GET));
    assert_eq!(rig.stored(0).unwrap().idle_seconds, 2);
}

#[test]
fn a_failover_hands_over_the_backlog_and_loses_what_was_on_its_way() {
    let mut rig = replicated("").load(0..10, Some(20));
    rig.set(105, 10, Ttl::Clear);
    rig.apply(110, Action::Failover(None));
    assert!(rig.stored(10).is_none());
    let run = rig.finish();
    assert_eq!([100, 110, 200].map(|ms| at(&run, ms, "stale_keys")), [0.0, 10.0, 0.0]);
    assert_eq!(values(&run.nodes[1].1, ["keys_end"]), [0.0]);
}
