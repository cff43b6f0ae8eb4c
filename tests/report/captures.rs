//! What the results say of a capture of collections.

use crate::common::User;

/// A user with `capture.log`, which has these commands a millisecond apart.
fn with_capture(commands: impl IntoIterator<Item = String>) -> User {
    let line = |(at, command): (u64, String)| {
        let (seconds, micros) = (1_700_000_000 + at / 1000, at % 1000 * 1000);
        format!("{seconds}.{micros:06} [0 client] \"{}\"\n", command.replace(' ', "\" \""))
    };
    let user = User::new();
    user.write("capture.log", &(0..).zip(commands).map(line).collect::<String>());
    user
}

fn figures(user: &User, file: &str, column: &str) -> Vec<f64> {
    user.column(file, column).iter().map(|cell| cell.parse().unwrap()).collect()
}

#[test]
fn commands_that_are_not_modelled_open_the_result() {
    let user = with_capture(["SET a 1", "JSON.SET secret $ {}"].map(String::from));
    let printed = user.sim("--trace capture.log --out out");
    let place = |text: &str, part| text.find(part).unwrap_or_else(|| panic!("{part}: {text}"));
    assert!(place(&printed, "Commands not modelled. 50") < place(&printed, "Peak"));
    let report = user.read("out/report.md");
    assert!(place(&report, "JSON.SET (1)") < place(&report, "## Results"));
    assert!(!printed.contains("secret") && !report.contains("secret"));

    let json = user.sim("--trace capture.log --out json --no-charts --json");
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["findings"][0]["title"], "Commands not modelled");
}

#[test]
fn data_bytes_are_what_a_flush_frees_and_the_groups_share_them() {
    let writes =
        || (0..300).flat_map(|id| [format!("SET a:{id} text"), format!("HSET b:{id} f 1")]);
    let run = |user: &User| user.sim("--trace capture.log --group-by a:,b: --out out --no-charts");
    let (kept, flushed) =
        (with_capture(writes()), with_capture(writes().chain(["FLUSHALL SYNC".into()])));
    for user in [&kept, &flushed] {
        run(user);
    }
    let total = |user, column| figures(user, "out/summary.csv", column)[0];
    let data = total(&kept, "data_bytes_end");
    // Two keys of 72 bytes at the least.
    assert!(data > 300.0 * 144.0);
    assert_eq!(total(&flushed, "data_bytes_peak"), total(&kept, "data_bytes_peak"));
    assert_eq!(total(&flushed, "data_bytes_end"), 0.0);
    let of_groups: f64 = figures(&kept, "out/groups.csv", "data_bytes_end").iter().sum();
    assert_eq!(of_groups, data);
}

#[test]
fn an_inferred_scenario_does_not_grow_what_the_capture_only_rewrites() {
    let rewrite =
        |turn: u64| format!("HSET user:{} field{} {}", turn % 50, turn / 50 % 4, "v".repeat(30));
    let user = with_capture((0..4000).map(rewrite));
    user.sim("init --from capture.log inferred.json");
    assert!(
        user.read("inferred.json").contains(r#""elements": 4"#),
        "{}",
        user.read("inferred.json")
    );
}

#[test]
fn a_sample_keeps_the_keys_of_one_command_together() {
    let commands = (0..30_000).flat_map(|id| {
        [format!("RPUSH from:{id} a b"), format!("LMOVE from:{id} to:{id} LEFT LEFT")]
    });
    let user = with_capture(commands);
    user.sim("--trace capture.log --scale 1/4 --out out --no-charts");
    let keys = figures(&user, "out/summary.csv", "keys_end")[0];
    assert!((keys / 60_000.0 - 1.0).abs() < 0.02, "{keys}");
}

#[test]
fn a_what_if_reaches_the_commands_that_keep_their_words() {
    let commands = ["SET a 1 IFNE EX", "MSETEX 2 b 1 c 1 NX EX 500", "HSET h f 1", "PING"];
    let user = with_capture(commands.map(String::from));
    let figure = |options: &str, column| {
        let version = "--set version=8.8 --set duration=10s";
        user.sim(&format!("--trace capture.log {version} {options} --out out --no-charts"));
        figures(&user, "out/summary.csv", column)[0]
    };
    assert_eq!(figure("", "expired_keys"), 0.0);
    assert_eq!(figure("--ttl 1s", "expired_keys"), 4.0);
    assert!(figure("--key-size 1000", "data_bytes_end") > 4000.0);
}
