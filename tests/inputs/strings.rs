//! Commands on strings and whole databases, and scripts, as a capture plays them.

use crate::support::*;

/// Plays lines of `client command words`, a millisecond apart, and gives these totals.
fn totals<const N: usize>(lines: &[String], settings: &[&str], names: [&str; N]) -> [u64; N] {
    let line = |(ms, line): (usize, &String)| {
        let (client, words) = line.split_once(' ').unwrap();
        let words = words.replace(' ', "\" \"");
        format!("{}.{:03}000 [0 {client}] \"{words}\"\n", 1_700_000_000 + ms / 1000, ms % 1000)
    };
    let capture: String = lines.iter().enumerate().map(line).collect();
    let settings = settings.iter().flat_map(|&setting| ["--set", setting]);
    let arguments: Vec<_> = ["--trace", "-"].into_iter().chain(settings).collect();
    let run = Run::new(&arguments, capture.as_bytes());
    names.map(|name| run.column("summary.csv", name)[0] as u64)
}

/// Whether the key `k` exists after these commands.
fn leaves_k(commands: &str) -> bool {
    let hits = |commands: &str| {
        let lines: Vec<_> = commands.split("; ").map(|command| format!("c {command}")).collect();
        totals(&lines, &["version=redis-8.8"], ["keyspace_hits"])[0]
    };
    hits(&format!("{commands}; EXISTS k")) > hits(commands)
}

#[test]
fn conditions_are_held_against_the_value() {
    for (commands, exists) in [
        ("SET k v IFNE x", true),
        ("SET k v IFEQ v", false),
        ("SET k ann; DELEX k IFEQ bob", true),
        ("SET k ann; SET k bob IFEQ eve; DELEX k IFEQ ann", false),
        ("SET j ann; RENAME j k; DELIFEQ k bob", true),
        // What DIGEST answers for `abc`.
        ("SET k abc; DELEX k IFDEQ 78af5f94892f3950", false),
        ("SET k abd; DELEX k IFDEQ 78af5f94892f3950", true),
        ("SET k 7; DECRBY k 9; INCR k; DELEX k IFNE -1", true),
        ("INCRBYFLOAT k 0.1; INCRBYFLOAT k 0.2; DELEX k IFEQ 0.3", false),
        ("INCREX k BYINT 9 UBOUND 7", false),
        ("INCREX k BYINT 9 UBOUND 7 SATURATE; DELEX k IFNE 7", true),
        ("SET j 1; MSETNX k 1 j 2", false),
        ("SET j 1; MSETEX 2 k 1 j 2 XX", false),
        ("SET k 1; BITOP OR k a b", false),
        ("BITFIELD k GET u8 0", false),
        ("BITFIELD k GET u8 0 INCRBY i5 #9 1", true),
        ("SET k 1; SWAPDB 0 1", false),
        ("SET k 1; SWAPDB 0 1; SWAPDB 1 0", true),
    ] {
        assert_eq!(leaves_k(commands), exists, "{commands}");
    }
}

#[test]
fn a_scan_expires_only_the_keys_that_it_would_return() {
    for (server, filter, expired) in [
        ("redis-7.2", "MATCH a:*", 30),
        ("redis-7.2", "MATCH none", 0),
        ("redis-8.8", "TYPE hash", 60),
        ("valkey-9.1", "TYPE hash", 0),
    ] {
        let set = |n: usize| format!("c SET {}:{n} v PX 1", ["a", "b"][n % 2]);
        let mut lines: Vec<_> = (0..60).map(set).collect();
        lines.extend(
            ["PING", "PING", &format!("SCAN 0 {filter} COUNT 999")].map(|it| format!("c {it}")),
        );
        let settings = [&format!("version={server}"), "expiration=lazy"];
        assert_eq!(totals(&lines, &settings, ["expired_keys"]), [expired], "{server} {filter}");
    }
}

#[test]
fn a_full_server_refuses_a_script_only_before_its_first_write() {
    let rejected = |script: &[&str]| {
        let fill = ["c SET a 1", "c SET b 1", "c EVAL text 0"].map(String::from);
        let lines =
            Vec::from_iter(fill.into_iter().chain(script.iter().map(|it| format!("lua {it}"))));
        totals(&lines, &["maxkeys=1"], ["rejected_writes", "keyspace_hits"])
    };
    assert_eq!(rejected(&["GET a", "SET c 1", "SET d 1", "GET a"]), [1, 1]);
    assert_eq!(rejected(&["DEL none", "SET c 1", "PFADD d 1", "GET c"]), [0, 1]);
}

#[test]
fn a_write_that_the_captured_server_refused_in_a_script_is_played() {
    let hits = |script: &str| {
        let mut lines = Vec::new();
        for n in 0..20 {
            lines.push(format!("c EVAL {script} 1 k{n} v{n}"));
            let commands = [format!("lua set k{n} v{n}"), format!("lua rename k{n} v{n}")];
            lines.extend(commands.into_iter().filter(|_| n < 10));
        }
        lines.extend((0..20).map(|n| format!("c GET v{n}")));
        totals(&lines, &[], ["keyspace_hits"])
    };
    assert_eq!(hits("redis.call('set',...);redis.call('rename',...)"), [20]);
    assert_eq!(hits("if(ARGV[1]<'w')then;redis.call('set',...);redis.call('rename',...)end"), [10]);
}
