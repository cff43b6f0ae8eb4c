//! `sim verify` and `sim calibrate`, as a user runs them. No case depends on the machine's speed.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::User;
use crate::peer::Real;
use crate::servers;

/// A user's folder, with a temporary folder of its own.
struct Workplace {
    user: User,
    server: PathBuf,
}

impl Workplace {
    fn new(server: impl Into<PathBuf>, scenario: &Value) -> Self {
        let user = User::new();
        fs::create_dir(user.path("tmp")).unwrap();
        user.write("case.json", &scenario.to_string());
        Self { user, server: server.into() }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.user.command("");
        command.args(arguments.split_whitespace()).arg("--server-binary").arg(&self.server);
        command.env("TMPDIR", self.user.path("tmp"));
        command
    }

    /// Checks the exit status and that nothing is left behind, and gives all that was printed.
    fn run(&self, arguments: &str, statuses: &[i32]) -> String {
        let output = self.command(arguments).output().unwrap();
        let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        assert!(statuses.contains(&output.status.code().unwrap()), "{}\n{printed}", output.status);
        assert_eq!(self.server_folders(), [] as [PathBuf; 0]);
        printed
    }

    fn verify(&self, arguments: &str, statuses: &[i32]) -> String {
        self.run(&format!("verify --scenario case.json --out out {arguments}"), statuses)
    }

    fn server_folders(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.user.path("tmp")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    fn rows(&self, file: &str) -> Vec<HashMap<String, String>> {
        let mut file = csv::Reader::from_path(self.user.path("out").join(file)).unwrap();
        file.deserialize().map(Result::unwrap).collect()
    }

    /// One cell of `comparison.csv`.
    fn compared(&self, metric: &str, column: &str) -> String {
        let row = self.rows("comparison.csv").into_iter().find(|row| row["metric"] == metric);
        row.unwrap_or_else(|| panic!("{metric} was not compared"))[column].clone()
    }

    fn measured_at_end(&self, metric: &str) -> String {
        self.rows("overlay.csv").pop().unwrap()[&format!("{metric}_measured")].clone()
    }
}

/// A few stale keys among many live ones, which the cycle finds at its own slow pace.
fn cold_keys() -> Value {
    json!({
        "duration": "3s",
        "keys": {
            "lasting": { "count": 90000, "ttl": "1h", "preload": true },
            "cold": { "count": 3000, "ttl": "1ms", "preload": true }
        },
        "traffic": { "reads": { "keys": "cold", "rate": 100, "from": "100ms", "until": "2s" } }
    })
}

#[test]
fn a_right_prediction_passes_and_is_written_beside_the_measurement() {
    for server in servers::installed("verifying a prediction") {
        let place = Workplace::new(server, &cold_keys());
        let printed = place.verify("", &[0]);
        assert!(printed.contains("takes about") && printed.contains("Verified"), "{printed}");
        assert_eq!(place.compared("stale_keys", "verdict"), "ok");
        assert_eq!(place.compared("latency_max_ms", "verdict"), "not judged");
        assert_eq!(place.rows("overlay.csv").len(), 31);
        assert!(place.user.path("out/charts/stale_keys.png").exists());

        let printed = place.verify("--json --no-charts", &[0]);
        let record: Value = serde_json::from_str(&printed[printed.find("\n{").unwrap()..]).unwrap();
        assert!(record["remarks"][0].as_str().unwrap().contains("takes about"), "{record}");
        assert_eq!(record["runs"][0]["comparisons"][0]["metric"], "stale_keys");
    }
}

#[test]
fn a_purge_returns_the_pages_of_deleted_keys_on_both_sides() {
    let scenario = json!({
        "duration": "2s",
        "keys": { "pages": { "count": 20000, "value_size": 3000, "preload": true } },
        "events": [
            { "at": "500ms", "apply": { "op": "del", "keys": "pages" } },
            { "at": "1200ms", "do": "purge" }
        ]
    });
    for server in servers::installed("verifying resident memory") {
        let place = Workplace::new(server, &scenario);
        place.verify("--no-charts", &[0, 1]);
        let rows = place.rows("overlay.csv");
        // A build without jemalloc has no such figures.
        if rows[0]["used_memory_rss_measured"].is_empty() {
            continue;
        }
        for side in ["predicted", "measured"] {
            let rss = |row: usize| rows[row][&format!("used_memory_rss_{side}")].parse::<f64>();
            let returned = rss(3).unwrap() - rss(20).unwrap();
            assert!((54e6..68e6).contains(&returned), "{side}: {returned}");
        }
    }
}

#[test]
fn defragmentation_is_played_or_refused_as_the_build_allows() {
    for server in servers::installed("verifying defragmentation") {
        let build = sim::real::ServerBinary::detect(&server).unwrap();
        let place =
            Workplace::new(server, &json!({ "duration": "1s", "keys": { "k": { "count": 1 } } }));
        let arguments = "--no-charts --set activedefrag=yes --set active-defrag-ignore-bytes=1mb";
        if build.allocator() == sim::server::Allocator::Jemalloc {
            place.verify(arguments, &[0, 1]);
        } else {
            assert!(place.verify(arguments, &[2]).contains("activedefrag"));
        }
    }
}

#[test]
fn wrong_costs_fail_on_a_mass_expiry() {
    let Some(server) = servers::any("verifying wrong costs") else { return };
    let wave = json!({
        "duration": "2s",
        "costs": { "key_delete_ns": 200_000 },
        "keys": { "cache": { "count": 50000, "ttl": "100ms", "preload": true } }
    });
    let place = Workplace::new(server, &wave);
    assert!(place.verify("--no-charts", &[1]).contains("Not verified"));
    assert_eq!(place.compared("stale_keys", "verdict"), "miss");
    assert_eq!(place.compared("expire_cycle_cpu_ms", "verdict"), "miss");
}

#[test]
fn what_a_real_server_cannot_play_is_refused() {
    let Some(server) = servers::any("refusing what cannot be played") else { return };
    let place = Workplace::new(server, &cold_keys());
    for (arguments, remedy) in [
        ("--set expiration=timer", "--set expiration=combined"),
        ("--sweep maxmemory-policy=allkeys-lru,exact-lru", "exact-lru"),
        (r#"--set events=[{"at":"1s","set":{"maxkeys":5}}]"#, "maxkeys"),
        (r#"--set events=[{"at":"1s","clock":"+1h"}]"#, "--faketime"),
        (r#"--set traffic.reads={"keys":"cold","clients":5}"#, "`rate`"),
        ("--set version=redis-4.0", "the server is"),
    ] {
        let printed = place.verify(arguments, &[2]);
        assert!(printed.contains(remedy), "{arguments}: {printed}");
    }
}

#[test]
fn a_missing_server_and_another_program_are_told_apart() {
    let missing = Workplace::new("./no-such-server", &cold_keys());
    assert!(missing.verify("", &[3]).contains("cannot start"));
    let other = Workplace::new(env!("CARGO_BIN_EXE_sim"), &cold_keys());
    assert!(other.run("calibrate", &[2]).contains("does not answer as redis-server"));
}

#[test]
fn calibration_replaces_no_file_but_a_cost_file() {
    let Some(server) = servers::any("calibrating onto a scenario") else { return };
    let place = Workplace::new(server, &cold_keys());
    assert!(place.run("calibrate --out case.json", &[2]).contains("is no cost file"));
}

#[test]
fn a_restart_keeps_what_the_aof_holds_and_nothing_without_one() {
    let Some(server) = servers::any("playing a restart") else { return };
    let scenario = json!({
        "duration": "2s",
        "keys": { "saved": { "count": 500, "preload": true } },
        "events": [{ "at": "100ms", "do": "restart" }]
    });
    let place = Workplace::new(server, &scenario);
    for (appendonly, keys) in [("yes", "500"), ("no", "0")] {
        place.verify(&format!("--no-charts --set appendonly={appendonly}"), &[0, 1]);
        assert_eq!(place.measured_at_end("keys"), keys);
    }
}

#[test]
fn keys_outlast_a_failover_and_a_migration() {
    let Some(server) = servers::any("playing a cluster") else { return };
    let scenario = json!({
        "duration": "2s",
        "keys": { "tagged": { "count": 300, "hash_tags": 1, "preload": true } },
        "traffic": { "reads": { "rate": 200, "until": "1s" } }
    });
    let place = Workplace::new(server, &scenario);
    let failover = r#"--set replicas=1 --set events=[{"at":"100ms","do":"failover"}]"#;
    // CLUSTER KEYSLOT gives 13907 for the tag {0}.
    let migration =
        r#"--set nodes=3 --set events=[{"at":"0s","migrate":{"slots":"13907","to":1}}]"#;
    for arguments in [failover, migration] {
        place.verify(&format!("--no-charts {arguments}"), &[0, 1]);
        assert_eq!(place.measured_at_end("keys"), "300");
        assert_eq!(place.measured_at_end("keyspace_misses"), "0");
    }
    assert_eq!(place.compared("migrated_keys", "measured"), "300");
}

fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(Duration::from_millis(10));
    (0..6000).find_map(|_| found().or_else(|| (pause(), None).1)).expect("it never happened")
}

fn is_listening(folder: &Path) -> bool {
    UnixStream::connect(folder.join("socket")).is_ok()
}

#[test]
fn the_server_ends_with_sim_however_that_ends() {
    let Some(server) = servers::any("interrupting a verification") else { return };
    let on_linux = cfg!(target_os = "linux").then_some("KILL");
    for signal in ["INT", "TERM"].into_iter().chain(on_linux) {
        let place =
            Workplace::new(&server, &json!({ "duration": "90s", "keys": { "k": { "count": 1 } } }));
        let mut command = place.command("verify --scenario case.json");
        let mut sim = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut notes = BufReader::new(sim.stderr.take().unwrap()).lines();
        notes.find(|note| note.as_ref().unwrap().contains("takes about")).unwrap().unwrap();
        let folder = eventually(|| place.server_folders().pop().filter(|it| is_listening(it)));
        // This name for the socket outlives the folder.
        fs::hard_link(folder.join("socket"), place.user.path("socket")).unwrap();
        assert!(is_listening(&place.user.path("")));

        let kill = format!("kill -{signal} {}", sim.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(!sim.wait().unwrap().success());
        eventually(|| (!is_listening(&place.user.path(""))).then_some(()));
        assert!(signal == "KILL" || !folder.exists());
    }
}

/// A capture with one command every 200 microseconds. `client` and a space begin each.
fn capture(commands: impl Iterator<Item = String>) -> String {
    let line = |(command, index): (String, u64)| {
        let (client, words) = command.split_once(' ').unwrap();
        let (micros, words) = (200 * index, words.replace(' ', "\" \""));
        let time = format!("{}.{:06}", 1_700_000_000 + micros / 1_000_000, micros % 1_000_000);
        format!("{time} [0 127.0.0.1:{client}] \"{words}\"\n")
    };
    commands.zip(0..).map(line).collect()
}

#[test]
fn a_capture_of_streams_and_blocking_pops_is_played() {
    let round = |n: u64| {
        [
            // Nothing ever serves this one.
            "1 BLPOP secret:never 0".to_owned(),
            format!("2 BRPOP secret:other secret:jobs:{n} 0"),
            format!("3 LPUSH secret:jobs:{n} job"),
            format!("3 XADD secret:log:{} * field {}", n % 50, "x".repeat(100)),
            format!("3 HSET secret:user:{n} name {n}"),
        ]
    };
    for server in servers::installed("verifying a capture") {
        let place = Workplace::new(server, &json!({ "trace_file": "capture.txt" }));
        place.user.write("capture.txt", &capture((0..1000).flat_map(round)));
        assert!(!place.verify("--no-charts", &[0, 1]).contains("secret"));
        // The streams and the hashes are left: each job went to the client that waited.
        assert_eq!(place.measured_at_end("keys"), "1050");
        let end = place.rows("overlay.csv").pop().unwrap();
        let memory = |side| end[&format!("used_memory_{side}")].parse::<f64>().unwrap();
        assert!((memory("predicted") / memory("measured") - 1.0).abs() < 0.05, "{end:?}");
    }
}

#[test]
fn collections_are_built_in_the_encodings_that_they_had() {
    for server in servers::installed("verifying a dump") {
        let mut real = Real::start(&server);
        let members = Vec::from_iter((0..100).map(|n| format!("m{n}"))).join(" ");
        let long = "x".repeat(100);
        for n in 0..500 {
            real.run::<()>(&format!("SADD packed:{n} {members}"));
            real.run::<()>(&format!("HSET shrunk:{n} long {long} {members}"));
            real.run::<()>(&format!("HDEL shrunk:{n} long"));
            real.run::<()>(&format!("XADD stream:{n} * field {long}"));
            real.run::<()>(&format!("XGROUP CREATE stream:{n} group 0"));
            real.run::<()>(&format!("XREADGROUP GROUP group reader STREAMS stream:{n} >"));
        }
        real.run::<()>("SAVE");
        let (_, folder): (String, String) = real.run("CONFIG GET dir");
        let made_up = json!({ "type": "set", "elements": 100, "count": 1000, "value_size": 8, "preload": true });
        let scenario = json!({ "duration": "1s", "dump_file": format!("{folder}/dump.rdb"), "keys": { "sets": made_up } });
        let place = Workplace::new(server, &scenario);
        place.verify("--no-charts", &[0, 1]);
        assert_eq!(place.compared("used_memory", "verdict"), "ok");
    }
}
