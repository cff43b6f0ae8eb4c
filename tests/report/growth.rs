//! The table of groups, and the findings that name a group of a user's files.

use std::fmt::Write;

use crate::common::User;

const WRITTEN_S: u64 = 1_700_000_000;
const GROUPS: &str = "--group-by leak:,page:,log:";

/// An RDB with no checksum, of keys with their deadlines in milliseconds from its writing.
fn dump(keys: impl IntoIterator<Item = (String, i64)>) -> User {
    let mut dump = format!("REDIS0009_\x05ctime\x0a{WRITTEN_S}").into_bytes();
    dump[9] = 0xfa;
    dump.extend(b"\xfe\x00");
    for (name, due) in keys {
        dump.push(0xfc);
        dump.extend((WRITTEN_S * 1000).saturating_add_signed(due).to_le_bytes());
        dump.extend([0, name.len() as u8].iter().chain(name.as_bytes()).chain(b"\x01v"));
    }
    dump.extend(b"\xff\0\0\0\0\0\0\0\0");
    let user = User::new();
    std::fs::write(user.path("dump.rdb"), dump).unwrap();
    user
}

/// Keys whose deadlines are spread evenly over these milliseconds.
fn spread(prefix: &str, keys: i64, from: i64, span: i64) -> Vec<(String, i64)> {
    (0..keys).map(|key| (format!("{prefix}{key}"), from + key * span / keys)).collect()
}

/// What is printed for 100 s in which a cache turns over, and `commands` come 50 times a second.
fn replay(commands: impl Fn(u64) -> Vec<String>, arguments: &str) -> String {
    let user = dump(spread("page:old", 250, 0, 5000));
    let mut capture = String::new();
    for step in 0..5000 {
        let page = format!("SET page:{step} VALUE EX 5");
        for command in [page].into_iter().chain(commands(step)) {
            let words = command.replace(' ', "\" \"").replace("VALUE", &"v".repeat(1000));
            let (second, micros) = (WRITTEN_S + step / 50, step % 50 * 20_000);
            writeln!(capture, "{second}.{micros:06} [0 127.0.0.1:1] \"{words}\"").unwrap();
        }
    }
    user.write("monitor.log", &capture);
    printed(&user, &format!("--trace monitor.log {GROUPS} {arguments}"))
}

/// The output on one line, with single spaces.
fn printed(user: &User, arguments: &str) -> String {
    let printed = user.sim(&format!("--dump dump.rdb --no-charts {arguments}"));
    printed.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn leak(options: &'static str) -> impl Fn(u64) -> Vec<String> {
    move |step| vec![format!("SET leak:{step} VALUE{options}")]
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase}: {text}"));
}

#[test]
fn keys_that_pile_up_without_a_ttl() {
    // 50 keys a second are 180,000 an hour.
    let text = replay(leak(""), "");
    assert_says(&text, &["! Keys pile up without a TTL. `leak:` gains 180k keys"]);
    assert_eq!(text.matches("! ").count(), 1, "{text}");
    let text = replay(leak(" EX 10"), "--set maxmemory=1gb");
    assert!(!text.contains("! ") && !text.contains(" +"), "{text}");
}

#[test]
fn keys_that_pile_up_under_a_long_ttl_stop_at_a_level() {
    // 50 keys a second for 86,400 s.
    let text = replay(leak(" EX 86400"), "--set maxmemory=10gb");
    assert_says(&text, &["! Keys pile up under a long TTL. `leak:`", "about 4.3"]);
    // They then hold under 5 GiB.
    assert_eq!(text.matches("! ").count(), 1, "{text}");
    assert_says(&replay(leak(" EX 86400"), "--set maxmemory=2gb"), &["! Memory will fill"]);
}

#[test]
fn collections_that_grow_under_a_sliding_ttl() {
    let push = |step: u64| {
        vec![format!("RPUSH log:{} VALUE", step % 10), format!("EXPIRE log:{} 30", step % 10)]
    };
    let text = replay(push, "");
    assert_says(&text, &["! Collections keep growing. `log:`", "same 10 keys", "writes renew it"]);
    assert_eq!(text.matches("! ").count(), 1, "{text}");
    let trimmed = |step| [push(step), vec![format!("LTRIM log:{} -200 -1", step % 10)]].concat();
    assert!(!replay(trimmed, "--set maxmemory=1gb").contains("! "));
}

#[test]
fn when_the_limit_is_reached() {
    // A key takes about 1,100 bytes, so 200 MiB last about 3,800 s.
    let text = replay(leak(""), "--set maxmemory=200mb");
    assert_says(
        &text,
        &["! Memory will fill", "about 1.0", " h after", "`leak:` accounts for 100%"],
    );
    let text = replay(leak(""), "--set maxmemory=4mb");
    assert_says(&text, &["! Memory fills", "`leak:` grows most", "have no TTL"]);
    assert!(!text.contains("will fill"), "{text}");
}

#[test]
fn growth_that_levels_off_is_not_extrapolated() {
    // After n draws, 1 - exp(-n / 60,000) of the keys are there: the growth slows by 15% in half
    // of the run, and ends at about 65 MiB.
    let scenario = r#"{ "duration": "100s", "server": { "maxmemory": "100mb" },
      "keys": { "cache": { "count": 60000, "value_size": 1000 } },
      "traffic": { "writes": { "op": "set", "rate": 200, "pick": "uniform" } } }"#;
    let run = |arguments: &str| User::with(scenario).run(&format!("--no-charts {arguments}"));
    assert!(!run("").contains("will fill"));
    assert!(run("--set maxmemory=30mb").contains("will fill"));
    let text = run("--set traffic.writes.rate=2000");
    assert!(!text.contains("will fill") && !text.contains("pile up"), "{text}");
}

#[test]
fn a_leak_is_not_called_unsettled_and_a_ttl_cures_it() {
    let scenario = r#"{ "duration": "3h", "keys": { "a": { "value_size": 1000 } },
      "traffic": { "writes": { "op": "set", "rate": 5, "pick": "new" } } }"#;
    for nodes in [1, 3] {
        let text = User::with(scenario).run(&format!("--no-charts --set nodes={nodes}"));
        assert!(text.contains("without a TTL") && !text.contains("Not settled"), "{text}");
    }
    assert!(!User::with(scenario).run("--no-charts --set keys.a.ttl=1h").contains("! "));
}

#[test]
fn a_mostly_stale_dump_says_so_first() {
    let keys = |stale| [spread("leak:", stale, -90_000, 60_000), spread("page:", 9000, 0, 600_000)];
    for duration in ["100ms", "1h"] {
        let text =
            printed(&dump(keys(27_000).concat()), &format!("{GROUPS} --set duration={duration}"));
        assert_says(&text, &["27.0k of its 36.0k keys (75.0%)", "most of them in `leak:`"]);
        assert!(text.find("! The dump is mostly stale") < text.find("──"), "{text}");
        assert!(!text.contains("Big values") && !text.contains("wave"), "{text}");
    }
    let user = dump(keys(27_000).concat());
    user.sim("--dump dump.rdb --set duration=1s --out out");
    for report in ["out/report.md", "out/report.html"].map(|name| user.read(name)) {
        assert!(report.find("mostly stale").unwrap() < report.find("Findings").unwrap());
    }
    assert!(!printed(&dump(keys(3000).concat()), "--set duration=1m").contains("mostly stale"));
}

#[test]
fn turnover_is_no_wave_and_a_wave_has_an_owner() {
    for (keys, ttl) in [(200_000, 8000), (50_000, 300_000), (40, 300_000)] {
        let user = dump(spread("page:", keys, 0, ttl));
        user.write("reads.csv", "time,op,key\n0,get,page:1\n1,get,page:2\n");
        for traffic in ["", "--trace reads.csv"] {
            let text = printed(&user, &format!("--set duration=10m {traffic}"));
            assert!(!text.contains("wave") && !text.contains("Shared deadline"), "{text}");
        }
    }
    let user =
        dump([spread("page:", 60_000, 0, 60_000), spread("log:", 49_000, 30_100, 1)].concat());
    let text = printed(&user, &format!("{GROUPS} --set duration=2m"));
    assert_says(
        &text,
        &["worst expiry wave: 50000 keys", "mostly `log:`", "98.0% of them in `log:`"],
    );
    let text = printed(&user, &format!("{GROUPS} --set duration=2m --set nodes=2"));
    assert_says(&text, &["98.0% of them in `log:`"]);
}

#[test]
fn the_biggest_groups_come_first_and_the_smallest_share_a_row() {
    let prefixes: Vec<String> = (1..=14).map(|group| format!("g{group}:")).collect();
    let keys = (1..).zip(&prefixes).flat_map(|(size, it)| spread(it, 10 * size, 9_000_000, 1));
    let text =
        printed(&dump(keys), &format!("--group-by {} --set duration=1m", prefixes.join(",")));
    // The five smallest have 10, 20, 30, 40 and 50 keys.
    let rows = ["g14: 140 ", "g13: 130 ", "g6: 60 ", "5 smaller ones 150 "];
    let places = rows.map(|row| text.find(row).unwrap_or_else(|| panic!("{row}: {text}")));
    assert!(places.is_sorted() && !text.contains("g5: "), "{text}");
}
