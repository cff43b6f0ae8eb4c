//! `--ttl` and `--jitter` on a dump, a capture and INFO, for all keys and by key pattern.

use crate::common::User;

const WRITTEN: u64 = 1_700_000_000;

/// A user whose `dump.rdb` has 1,000 pages that expire after 10 s, 20 pages that have expired, and
/// 100 sessions, which are hashes without a TTL.
fn with_dump() -> User {
    with_pages(|_| 10_000)
}

/// The same, with the milliseconds that each page has left.
fn with_pages(left: impl Fn(u64) -> u64) -> User {
    let head = b"REDIS0009\xfa\x09redis-ver\x056.2.6\xfa\x05ctime\x0a1700000000\xfe\x00";
    let mut dump = head.to_vec();
    let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    for page in 0..1020 {
        let expires = if page < 1000 { WRITTEN * 1000 + left(page) } else { (WRITTEN - 5) * 1000 };
        dump.push(0xfc);
        dump.extend(expires.to_le_bytes());
        dump.extend([vec![0], text(&format!("page:{page}")), text("x")].concat());
    }
    for session in 0..100 {
        let name = text(&format!("session:{session}"));
        dump.extend([vec![4], name, vec![1], text("f"), text("x")].concat());
    }
    dump.push(0xff);
    dump.extend([0; 8]);
    let user = User::new();
    std::fs::write(user.path("dump.rdb"), dump).unwrap();
    user
}

/// Writes `capture.log`, with each command at its second after the dump.
fn capture(user: &User, commands: impl IntoIterator<Item = (u64, String)>) {
    let line = |(second, command): (u64, String)| {
        format!("{}.000000 [0 c] \"{}\"\n", WRITTEN + second, command.replace(' ', "\" \""))
    };
    user.write("capture.log", &commands.into_iter().map(line).collect::<String>());
}

/// The keys of a group at the end of a run in which each key goes as soon as it expires.
fn keys_left(user: &User, arguments: &str, group: &str) -> u64 {
    user.sim(&format!("{arguments} --set expiration=timer --out out --no-charts"));
    let row = user.column("out/groups.csv", "group").iter().position(|it| it == group).unwrap();
    user.column("out/groups.csv", "keys_end")[row].parse().unwrap()
}

#[test]
fn jitter_adds_to_the_expire_times_of_a_dump() {
    let user = with_dump();
    let pages = |options: &str| keys_left(&user, &format!("--dump dump.rdb {options}"), "page:*");
    assert_eq!(pages("--set duration=11s"), 0);
    assert_eq!(pages("--set duration=11s --jitter 'session:*=100s'"), 0);
    // The keys that had expired stay so.
    assert_eq!(pages("--set duration=9s --jitter 100s"), 1000);
    // 25 s into a spread of 100 s, 750 are left, with a standard deviation of 14.
    let left = pages("--set duration=35s --jitter 'page:*=100s'");
    assert!(left.abs_diff(750) < 50, "{left}");
    assert_eq!(pages("--set duration=111s --jitter page:=100s"), 0);
    // The dump's own wave is not the run's.
    let names_wave = |options| {
        user.sim(&format!("--dump dump.rdb --no-charts --set duration=1m {options}"))
            .contains("orst expiry wave")
    };
    assert_eq!(["", "--jitter 30s"].map(names_wave), [true, false]);
}

#[test]
fn a_ttl_counts_from_the_time_of_the_dump() {
    let user = with_dump();
    let left = |options: &str| {
        let options = format!("--dump dump.rdb {options}");
        ["page:*", "session:*"].map(|group| keys_left(&user, &options, group))
    };
    assert_eq!(left("--set duration=59s --ttl 1m"), [1000, 100]);
    assert_eq!(left("--set duration=61s --ttl 1m"), [0, 0]);
    assert_eq!(left("--set duration=6s --ttl 'session:*=5s'"), [1000, 0]);
    assert_eq!(left("--set duration=61s --ttl 'page:*=none,1m'"), [1000, 0]);
    let by_prefix = "--dump dump.rdb --group-by sess --set duration=6s --ttl 'sess*=5s'";
    assert_eq!(keys_left(&user, by_prefix, "sess"), 0);
}

#[test]
fn each_write_of_a_collection_gives_it_the_ttl() {
    let user = with_dump();
    // At 20 s, ten of the dump's sessions and five new ones are written.
    capture(&user, (90..105).map(|session| (20, format!("HSET session:{session} g 1"))));
    let sessions = |seconds: u64| {
        let files = "--dump dump.rdb --trace capture.log --after-trace stop";
        let options = format!("{files} --ttl 'session:*=30s' --set duration={seconds}s");
        keys_left(&user, &options, "session:*")
    };
    assert_eq!([29, 31, 49, 52].map(sessions), [105, 15, 15, 0]);
    assert_eq!(user.column("out/summary.csv", "requests"), ["15"]);
}

#[test]
fn a_ttl_that_the_application_sets_once_is_not_renewed() {
    let user = User::new();
    let commands = [(0, "INCR a"), (0, "EXPIRE a 100"), (8, "INCR a"), (8, "INCR b")];
    capture(&user, commands.map(|(second, command)| (second, command.to_owned())));
    let left = |seconds: u64| {
        let options = "--trace capture.log --after-trace stop --group-by none --ttl 10s";
        keys_left(&user, &format!("{options} --set duration={seconds}s"), "all")
    };
    assert_eq!([9, 12, 20].map(left), [2, 1, 0]);
}

#[test]
fn a_forecast_goes_on_with_the_new_ttl() {
    let user = with_dump();
    // Ten new carts a second, so a TTL of 20 s keeps 200 of them.
    capture(&user, (0..400).map(|cart| (cart / 10, format!("HSET cart:{cart} f x"))));
    let files = "--dump dump.rdb --trace capture.log --set duration=200s";
    let left =
        ["", "--ttl 'cart:*=20s'"].map(|it| keys_left(&user, &format!("{files} {it}"), "cart:*"));
    assert!(left[0].abs_diff(2000) < 100 && left[1].abs_diff(200) < 20, "{left:?}");
}

#[test]
fn the_traffic_that_is_estimated_from_info_gets_the_ttl() {
    let user = with_pages(|page| 10 * (page + 1));
    user.write(
        "info.txt",
        "# Server\nredis_version:6.2.6\nuptime_in_seconds:1000\n# Memory\nused_memory:1200000\n\
         # Stats\nexpired_keys:100000\nevicted_keys:0\nkeyspace_hits:0\nkeyspace_misses:0\n\
         # Keyspace\ndb0:keys=1100,expires=1000,avg_ttl=5000\n",
    );
    // 100 keys expire each second, so as many are written, and a TTL of 30 s keeps 3,000.
    let total = |options: &str| {
        user.sim(&format!(
            "{options} --set duration=2m --set expiration=timer --out out --no-charts"
        ));
        user.column("out/summary.csv", "keys_end")[0].parse::<u64>().unwrap()
    };
    let left = total("--info info.txt --ttl 30s");
    assert!(left.abs_diff(3000) < 200, "{left}");
    // Beside a dump, the new keys go by the name of the pattern that they are like.
    let beside = "--info info.txt --dump dump.rdb";
    assert!(total(beside).abs_diff(100 + 1000) < 150);
    let left = total(&format!("{beside} --ttl 'page:*=30s'"));
    assert!(left.abs_diff(100 + 3000) < 200, "{left}");
}

#[test]
fn the_jitter_of_a_dump_can_be_swept_and_tuned() {
    let user = with_dump();
    let run = "--dump dump.rdb --set duration=3m";
    user.sim(&format!("{run} --sweep 'trace.jitter=0s,page:*=100s' --out out --no-charts"));
    let waves = user.column("out/summary.csv", "wave_keys");
    assert!(waves[0] == "1000" && waves[1].parse().unwrap_or(0) < 50, "{waves:?}");
    user.sim(&format!("tune {run} --vary trace.jitter=0s..1m --goal 'wave_keys<=100'"));
}

#[test]
fn an_unknown_pattern_is_refused_with_those_there_are() {
    let user = with_dump();
    let unknown = "unknown key pattern `cart:*`; the patterns are: page:*, session:*";
    user.is_told("--dump dump.rdb --ttl 'cart:*=1h'", 2, unknown);
    user.is_told("--dump dump.rdb --jitter 'page:*=1s,cart:*=1s'", 2, unknown);
    user.is_told("--dump dump.rdb --jitter '=1s'", 2, "write a key pattern");
    user.is_told("--dump dump.rdb --speed 2", 2, "there is no trace");
    user.is_told("--scenario mass_expiry --jitter 1s", 2, "keys.NAME.jitter");
}
