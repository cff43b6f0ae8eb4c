//! The dumps, captures and INFOs of several nodes.

use serde_json::{Value, json};
use sim::command::slot_of_name;

use crate::common::User;
use crate::support::assert_says;

const T0: u64 = 1_800_000_000;
const DUMPS: &str = "--dump 0.rdb --dump 1.rdb --dump 2.rdb --no-charts --out out";
const TRACES: &str = "--trace 2.log --trace 0.log --trace 1.log";
const INFOS: &str = "--info 1b --info 2a --info 0b --info 0a --info 2b --info 1a";
const KEYS: u64 = 6000;

/// The second node has most slots.
fn node_of(name: &str) -> usize {
    match slot_of_name(name.as_bytes()) {
        0..2000 => 0,
        2000..12_000 => 1,
        _ => 2,
    }
}

fn pages(node: usize) -> Vec<String> {
    (0..KEYS).map(|key| format!("page:{key}")).filter(|name| node_of(name) == node).collect()
}

fn used_memory(node: usize) -> u64 {
    [5_000_000, 9_000_000, 7_000_000][node]
}

fn dump(names: &[String], written: u64, used: u64) -> Vec<u8> {
    let string = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let mut dump = b"REDIS0011".to_vec();
    let (written, used) = (written.to_string(), used.to_string());
    for (name, value) in [("redis-ver", "7.2.4"), ("ctime", &written), ("used-mem", &used)] {
        dump.extend([vec![250], string(name), string(value)].concat());
    }
    for name in names {
        dump.extend([vec![0], string(name), string(&"x".repeat(40))].concat());
    }
    [&dump[..], &[255], &[0; 8]].concat()
}

/// A node's INFO, `at` seconds after time zero. Its limit is 10 MB more than it uses.
fn info(node: usize, at: u64) -> String {
    format!(
        "redis_version:7.2.4\nrun_id:node{node}\nserver_time_usec:{}000000\nuptime_in_seconds:{}\n\
         used_memory:{}\nmaxmemory:{}\nmaxmemory_policy:allkeys-lru\nevicted_keys:0\nexpired_keys:0\n\
         keyspace_hits:{}\nkeyspace_misses:0\nrole:master\nmaster_replid:history{node}\n\
         cluster_enabled:1\n# Keyspace\ndb0:keys={},expires=0,avg_ttl=0\n",
        T0 + at,
        100 + at,
        used_memory(node),
        used_memory(node) + 10_000_000,
        at * 100,
        pages(node).len()
    )
}

/// The captures of commands that are spread over 20 s, each with the key that decides its node.
fn write_captures(user: &User, commands: &[(String, String)]) {
    let mut captures = [0; 3].map(|_| "OK\n".to_owned());
    for ((key, command), nth) in commands.iter().zip(0..) {
        let micros = 3_000_000 + nth * 20_000_000 / commands.len() as u64;
        let time = format!("{}.{:06}", T0 + micros / 1_000_000, micros % 1_000_000);
        captures[node_of(key)] += &format!("{time} [0 10.0.0.9:5000] {command}\n");
    }
    captures.iter().zip(0..).for_each(|(text, node)| user.write(&format!("{node}.log"), text));
}

/// Dumps that were written a second apart, then one read of each key, and INFO around that.
fn operator() -> User {
    let user = User::new();
    for node in 0..3 {
        let bytes = dump(&pages(node), T0 + node as u64, used_memory(node));
        std::fs::write(user.path(&format!("{node}.rdb")), bytes).unwrap();
        user.write(&format!("{node}a"), &info(node, 2));
        user.write(&format!("{node}b"), &info(node, 23));
    }
    let read = |key| (format!("page:{key}"), format!(r#""GET" "page:{key}""#));
    write_captures(&user, &Vec::from_iter((0..KEYS).map(read)));
    user
}

fn of_nodes(user: &User, metric: &str) -> Vec<u64> {
    user.column("out/nodes.csv", metric).iter().map(|cell| cell.parse().unwrap()).collect()
}

fn keys_by_node() -> Vec<u64> {
    (0..3).map(|node| pages(node).len() as u64).collect()
}

#[test]
fn each_node_has_its_own_keys_requests_and_info() {
    let user = operator();
    let all = format!("{DUMPS} {TRACES} {INFOS}");
    let output: Value = serde_json::from_str(&user.sim(&format!("{all} --json"))).unwrap();
    assert_eq!(of_nodes(&user, "keys_end"), keys_by_node());
    assert_eq!(of_nodes(&user, "keyspace_hits"), keys_by_node());
    assert_eq!(output["runs"][0]["hot_node"], "primary-2");
    assert_eq!(output["start"]["departures"], json!([]));
    for node in 0..3 {
        let memory = &output["start"]["nodes"][node][0];
        assert_eq!(memory["real"], used_memory(node) as f64);
        let end = of_nodes(&user, "used_memory_end")[node];
        assert!(end.abs_diff(used_memory(node)) < 50_000, "{end}");
    }
    let series = user.column("out/nodes_timeseries.csv", "node");
    assert_eq!(series.len(), 3 * user.column("out/timeseries.csv", "time_s").len());
    assert_says(
        user.sees(&format!("{all} --verbose"), 0),
        &["The hot node is primary-2", "On primary-3"],
    );

    user.sim("--scenario out/run.json --no-charts --out again");
    assert_eq!(user.read("again/nodes.csv"), user.read("out/nodes.csv"));
}

#[test]
fn slots_come_from_the_scenario_the_dumps_or_the_captures() {
    let user = operator();
    user.sim(&format!("{TRACES} --refill never --no-charts --out out"));
    let own = keys_by_node();
    assert_eq!(of_nodes(&user, "requests"), [own[2], own[0], own[1]]);

    let slots = r#"--set 'slots=["2000-11999", "0-999,1000-1999", "12000-16383"]'"#;
    user.is_told(&format!("{DUMPS} {slots}"), 0, "other slots");
    assert_eq!(of_nodes(&user, "keys_end"), [own[1], own[0], own[2]]);

    user.is_told(&format!("{DUMPS} --set nodes=2"), 0, "2 primaries in place of 3");
    let is_low = |key: &u64| slot_of_name(format!("page:{key}").as_bytes()) < 8192;
    let low = (0..KEYS).filter(is_low).count() as u64;
    assert_eq!(of_nodes(&user, "keys_end"), [low, KEYS - low]);

    user.sim(&format!("{DUMPS} {TRACES} {INFOS} --set nodes=1"));
    assert_eq!(user.column("out/summary.csv", "keyspace_hits"), [KEYS.to_string()]);
}

#[test]
fn each_node_keeps_its_limit_until_one_is_given_for_all() {
    let user = operator();
    for name in ["0a", "0b"] {
        user.write(name, &user.read(name).replace("maxmemory:15000000", "maxmemory:4990000"));
    }
    user.write("redis.conf", "maxmemory 19000000\n");
    let all = format!("{DUMPS} {TRACES} {INFOS} --config redis.conf");
    let evicts = |more: &str| {
        user.sim(&format!("{all} {more}"));
        Vec::from_iter(of_nodes(&user, "evicted_keys").into_iter().map(|keys| keys > 0))
    };
    assert_eq!(evicts(""), [true, false, false]);
    assert_eq!(evicts("--set maxmemory=8990000"), [false, true, false]);
    let event = r#"--set 'events=[{"at": "10s", "set": {"maxmemory": 8990000}}]'"#;
    assert_eq!(evicts(event), [true, true, false]);
}

#[test]
fn a_backlog_that_the_dump_started_fills() {
    let user = operator();
    let write = |key| (format!("page:{key}"), format!(r#""SET" "page:{key}" "{:x<40}""#, ""));
    write_captures(&user, &Vec::from_iter((0..KEYS).map(write)));
    let all = format!("{DUMPS} {TRACES} {INFOS}");
    user.sim(&all);
    let before = of_nodes(&user, "used_memory_end");
    let backlog =
        "repl_backlog_active:1\nrepl_backlog_size:150000\nmem_replication_backlog:50000\n";
    ["1a", "1b"].into_iter().for_each(|name| user.write(name, &(user.read(name) + backlog)));
    user.sim(&all);
    let after = of_nodes(&user, "used_memory_end");
    assert_eq!((after[0], after[2]), (before[0], before[2]));
    assert!((100_000..101_000).contains(&(after[1] - before[1])), "{before:?} {after:?}");
}

#[test]
fn unseen_and_new_keys_fall_where_the_seen_ones_do() {
    let user = operator();
    let tag = (0..).map(|nth| format!("{{t{nth}}}")).find(|tag| node_of(tag) == 0).unwrap();
    let mut commands = Vec::new();
    for nth in 0..3000_u64 {
        let id = (nth * nth * 7919 + nth / 3) % 20_011;
        let window = (T0 + 3 + nth * 20 / 3000) / 5;
        let names = [
            format!("cart:{tag}:{id}"),
            format!("job:{tag}:{nth}"),
            format!("rate:{tag}:{}:{window}", id % 50),
        ];
        commands.extend(names.map(|name| (name.clone(), format!(r#""SET" "{name}" "v""#))));
    }
    write_captures(&user, &commands);
    user.sim(&format!("{DUMPS} {TRACES} --set duration=2m"));
    let (keys, dumped) = (of_nodes(&user, "keys_end"), keys_by_node());
    assert_eq!(keys[1..], dumped[1..]);
    assert!(keys[0] > dumped[0] + 20_000, "{keys:?}");
}

#[test]
fn one_nodes_transaction_and_script_take_in_no_line_of_another() {
    let user = User::new();
    let capture = |first: u32, key: &str| {
        let (eval, push) =
            (format!(r#""EVAL" "s" "1" "{key}""#), format!(r#""RPUSH" "{key}" "v""#));
        let lines = [("c:1", r#""MULTI""#), ("c:1", &eval), ("lua", &push), ("c:1", r#""EXEC""#)];
        let line =
            |((client, words), nth)| format!("{T0}.{:06} [0 {client}] {words}\n", first + 2 * nth);
        String::from_iter(lines.into_iter().zip(0_u32..).map(line))
    };
    user.write("a.log", &capture(0, "foo"));
    user.write("b.log", &capture(1, "bar"));
    let both = "--trace a.log --trace b.log --no-charts --out out";
    user.sim(both);
    assert_eq!(of_nodes(&user, "keys_end"), [1, 1]);

    user.write("b.log", &capture(1, "bar").replace(r#""v""#, r#""v"#));
    user.is_refused(both, 2, "b.log: line 3: an argument has no closing quote");
}

#[test]
fn files_that_are_not_of_one_cluster_are_refused() {
    let user = operator();
    let write = |name, bytes| std::fs::write(user.path(name), bytes).unwrap();
    write("replica.rdb", dump(&pages(1)[5..], T0, 1));
    write("old.rdb", dump(&pages(1), T0 - 7200, 1));
    user.write("replica.log", &user.read("1.log"));
    user.write("later.log", &user.read("1.log").replace("\n18000000", "\n18000001"));
    user.write("table.csv", "time,key\n1,a\n");
    user.write("restarted", &info(0, 23).replace("seconds:123", "seconds:4"));
    for (arguments, why) in [
        ("--dump 0.rdb --dump 0.rdb", "0.rdb is given twice"),
        ("--dump 1.rdb --dump 0.rdb --dump replica.rdb", "replica.rdb have keys in the same slots"),
        ("--trace 1.log --trace replica.log", "replica.log have keys in the same slots"),
        ("--dump 0.rdb --dump old.rdb", "within an hour"),
        ("--trace 2.log --trace later.log", "at the same time"),
        ("--trace 0.log --trace table.csv", "table.csv: it is not the output of MONITOR"),
        ("--dump 0.rdb --dump 1.rdb --info 0a", "of every primary"),
        ("--dump 0.rdb --info 0a --info 1a", "of every primary"),
        ("--dump 0.rdb --info 0a --info restarted", "restarted"),
        (r#"--dump 0.rdb --set 'slots=["0-9", "9-20"]'"#, "slot 9 is given to two"),
        (r#"--dump 0.rdb --set 'slots=["0-16384"]'"#, "within 0-16383"),
    ] {
        user.is_told(&format!("{arguments} --no-charts --out out"), 2, why);
    }
}

#[test]
fn one_node_and_a_replica_say_what_they_are() {
    let user = operator();
    let said = "is of one node of a cluster";
    let memory = |arguments: &str| {
        let printed =
            user.sees(&format!("{arguments} --set other-memory=0 --no-charts --out out"), 0);
        let bytes: u64 = user.column("out/summary.csv", "used_memory_end")[0].parse().unwrap();
        (printed.contains(said), bytes)
    };
    user.write("alone", &info(1, 0).replace("cluster_enabled:1", "cluster_enabled:0"));
    let (by_dump, alone) = (memory("--dump 1.rdb"), memory("--dump 1.rdb --info alone"));
    assert!(by_dump.0 && !alone.0 && by_dump.1 > alone.1, "{by_dump:?} {alone:?}");
    assert_eq!(memory("--dump 1.rdb --info 1a"), by_dump);
    let whole = Vec::from_iter((0..3).flat_map(pages).take(KEYS as usize));
    let mixed = Vec::from_iter((0..KEYS as usize).map(|nth| whole[nth * 7 % whole.len()].clone()));
    std::fs::write(user.path("whole.rdb"), dump(&mixed, T0, 1)).unwrap();
    assert!(!memory("--dump whole.rdb").0);

    user.write(
        "replica",
        &info(1, 2).replace("role:master", "role:slave").replace("node1", "copy"),
    );
    user.is_told("--dump 1.rdb --info replica --no-charts --out out", 0, "INFO of a replica");
    user.is_told(&format!("{DUMPS} {INFOS} --info replica"), 0, "it is left out");
    assert_eq!(of_nodes(&user, "keys_end"), keys_by_node());
}
