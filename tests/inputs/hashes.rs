//! TTLs on hash fields, in captures and scenarios. The expected figures are real servers'.

use crate::common::User;

/// A column's values, a tick apart, when `commands` are sent at their times in milliseconds.
fn replay(commands: &[(u64, String)], fields: &str, columns: &[&str]) -> Vec<Vec<u64>> {
    let line = |(at, command): &(u64, String)| {
        let words = command.replace(' ', "\" \"");
        format!(
            "{}.{:03}000 [0 127.0.0.1:5000] \"{words}\"\n",
            1_800_000_000 + at / 1000,
            at % 1000
        )
    };
    let user = User::with(&format!(
        r#"{{ "trace_file": "a.monitor", "duration": "2s", "sample_every": "100ms", {fields} }}"#
    ));
    user.write("a.monitor", &commands.iter().map(line).collect::<String>());
    user.run("--no-charts --out out");
    let column = |name| user.column("out/timeseries.csv", name);
    columns.iter().map(|name| column(name).iter().map(|it| it.parse().unwrap()).collect()).collect()
}

fn largest_step(column: &[u64]) -> u64 {
    column.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
}

#[test]
fn redis_removes_a_quota_of_fields_for_each_database() {
    let fields =
        |first: u64| (first..first + 1000).map(|it| format!(" f{it} v")).collect::<String>();
    let write =
        |it: u64| (0, format!("HSETEX h PXAT 1800000000500 FIELDS 1000{}", fields(it * 1000)));
    let commands: Vec<_> = (0..20).map(write).collect();
    for (databases, per_tick) in [(16, 16_000), (1, 1000)] {
        let server = format!(r#""server": {{ "version": "8.8", "databases": {databases} }}"#);
        assert_eq!(largest_step(&replay(&commands, &server, &["expired_fields"])[0]), per_tick);
    }
}

#[test]
fn a_newer_cluster_serves_one_slot_a_tick() {
    let write = |it| [format!("HSET h{it} f v"), format!("HPEXPIRE h{it} 50 FIELDS 1 f")];
    let commands: Vec<_> = (0..300).flat_map(write).map(|command| (0, command)).collect();
    let run = |version| {
        let fields = format!(r#""nodes": 3, "server": {{ "version": "{version}" }}"#);
        replay(&commands, &fields, &["expired_fields", "keys", "expired_keys", "stale_bytes"])
    };
    assert_eq!(largest_step(&run("8.8")[0]), 3);
    for version in ["7.4", "9.1"] {
        let at_end: Vec<_> = run(version).iter().map(|column| *column.last().unwrap()).collect();
        assert_eq!(at_end, [300, 0, 0, 0], "{version}");
    }
}

#[test]
fn only_redis_removes_the_stale_field_that_a_read_meets() {
    let commands = [
        (0, "HSET h a 1 b 2 c 3"),
        (0, "HPEXPIRE h 250 FIELDS 2 a b"),
        (10, "HINCRBY h a 1"),
        (450, "HGETALL h"),
        (650, "HGET h a"),
        (850, "HSET h b 5"),
    ];
    let commands = commands.map(|(at, command)| (at, command.to_owned()));
    // A field of a listpack takes 3 + 2 + 10 bytes here, and one of Valkey's 8 + 5 + 5, rounded up.
    for (version, expired, stale) in
        [("7.4", [0, 0, 1, 1], [0, 30, 15, 0]), ("9.1", [0, 0, 0, 1], [0, 48, 48, 24])]
    {
        let server = format!(r#""server": {{ "version": "{version}", "expiration": "lazy" }}"#);
        let columns = replay(&commands, &server, &["expired_fields", "stale_bytes"]);
        let picked = |column: &[u64]| [2, 5, 7, 9].map(|sample| column[sample]);
        assert_eq!((picked(&columns[0]), picked(&columns[1])), (expired, stale), "{version}");
    }
}

const GROUP: &str = r#"{
    "duration": "10s", "server": { "version": "7.4" },
    "keys": { "h": { "count": 500, "type": "hash", "elements": 10, "field_ttl": "20s", "preload": "steady" } }
}"#;

#[test]
fn half_of_a_steady_groups_fields_expire_in_half_of_their_ttl() {
    let user = User::with(GROUP);
    user.run("--no-charts --out out");
    let expired: u64 = user.column("out/summary.csv", "expired_fields")[0].parse().unwrap();
    assert!(expired.abs_diff(2500) < 150, "{expired}");
}

#[test]
fn field_ttl_is_refused_where_no_server_has_it() {
    for (from, to, why) in [
        ("7.4", "7.2", "redis-7.2 has no `field_ttl`"),
        ("hash", "set", "only a hash has fields"),
        ("20s", "keep", "no TTL to keep"),
    ] {
        User::with(&GROUP.replace(from, to)).is_refused("--scenario mine.json", 2, why);
    }
}
