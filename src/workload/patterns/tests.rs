use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use xxhash_rust::xxh3::xxh3_64;

use super::*;
use crate::units::SECOND;

/// 2027-01-02T13:49:56Z.
const NOW: u64 = 1_798_897_796;
const BASE64: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const HEX: &str = "0123456789abcdef";

/// The `nth` random number of a key.
fn random(key: u64, nth: u64) -> u64 {
    xxh3_64(&[key.to_le_bytes(), nth.to_le_bytes()].concat())
}

fn text(key: u64, alphabet: &str, length: u64) -> String {
    let pick = |nth| char::from(alphabet.as_bytes()[random(key, nth) as usize % alphabet.len()]);
    (0..length).map(pick).collect()
}

fn uuid(key: u64) -> String {
    let hex = text(key, HEX, 32);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// A made-up word that can be pronounced.
fn word(key: u64) -> String {
    let syllable = |nth| text(random(key, nth), "bdgklmnprst", 1) + &text(key + nth, "aeiou", 1);
    (0..3).map(syllable).collect()
}

fn names<T: Into<Vec<u8>>>(count: u64, name: impl Fn(u64) -> T) -> Vec<Vec<u8>> {
    (0..count).map(|key| name(key).into()).collect()
}

fn find(kinds: &[Vec<Vec<u8>>]) -> Patterns {
    let mut sample = NameSample::default();
    kinds.iter().flatten().for_each(|name| sample.add(name));
    Patterns::find(&[&sample], &[NOW as i64 * 1000..=(NOW as i64 + 40) * 1000])
}

fn label<'a>(patterns: &'a Patterns, name: &[u8]) -> &'a str {
    patterns.classify(name).map_or("other", |it| &patterns.list()[it.pattern].label)
}

/// Holds that every name of each kind gets that kind's label, and that there are no other labels.
#[track_caller]
fn assert_labels<const N: usize>(kinds: [(&str, Vec<Vec<u8>>); N]) {
    let (mut labels, kinds): (Vec<_>, Vec<_>) = kinds.into_iter().unzip();
    let patterns = find(&kinds);
    for (expected, kind) in labels.iter().zip(&kinds) {
        for name in kind {
            let groups = || patterns.group_names();
            assert_eq!(
                label(&patterns, name),
                *expected,
                "{} in {:?}",
                name.escape_ascii(),
                groups()
            );
        }
    }
    labels.retain(|label| *label != "other");
    labels.sort_unstable();
    labels.dedup();
    assert_eq!(Vec::from_iter(patterns.list().iter().map(|it| &it.label)), labels);
}

/// Ways to write an ID.
const IDS: [fn(u64) -> Vec<u8>; 16] = [
    |key| key.to_string().into(),
    |key| format!("{key:x}").into(),
    |key| text(key, HEX, 32).into(),
    |key| uuid(key).into(),
    |key| text(key, BASE64, 22).into(),
    |key| text(key, &BASE64[..62], 6).into(),
    |key| (text(key, &BASE64.replace("-_", "+/"), 22) + "==").into(),
    |key| word(key).into(),
    |key| format!("{}{}", word(key % 90), key / 90).into(),
    |key| Vec::from_iter((0..2 + key % 4).map(|nth| word(random(key, nth) % 200))).join("-").into(),
    |key| format!("{}.{}@{}.com", word(key), word(key % 7), word(key % 3)).into(),
    |key| format!("10.0.{}.{}", key / 256, key % 256).into(),
    |key| format!("2001:db8::{:x}:{:x}", key % 300, random(key, 0) as u16).into(),
    |key| {
        (0..1 + key % 4)
            .fold(String::new(), |path, nth| path + "/" + &word(random(key, nth) % (3 + 500 * nth)))
            .into()
    },
    |key| format!("https://shop.example.com/{}/{key}?page={}", word(key % 3), key % 5).into(),
    |key| [random(key, 0).to_le_bytes(), random(key, 1).to_le_bytes()].concat(),
];

#[test]
fn ids_of_any_form_do_not_split_a_kind_and_the_words_around_them_do() {
    for id in IDS {
        let kind = |before: &str, after: &str| {
            names(1500, |key| [before.as_bytes(), &id(key), after.as_bytes()].concat())
        };
        assert_labels([
            ("session:*", kind("session:", "")),
            ("user:*:cart", kind("user:", ":cart")),
            ("user:*:profile", kind("user:", ":profile")),
            ("shop:product:*:html", kind("shop:product:", ":html")),
            ("tag:{*}:lock", kind("tag:{", "}:lock")),
        ]);
    }
}

#[test]
fn the_names_of_common_libraries_are_told_apart() {
    let single = ["wait", "active", "meta", "id", "events", "stalled-check", "failed"];
    let page = |key| format!("{}.{}.en-us.UTC", text(key, HEX, 32), text(0, HEX, 32));
    assert_labels([
        ("bull:mail:*", names(500, |key| format!("bull:mail:{key}"))),
        ("bull:mail:*:lock", names(30, |key| format!("bull:mail:{key}:lock"))),
        ("other", names(7, |key| format!("bull:mail:{}", single[key as usize]))),
        ("celery-task-meta-*", names(900, |key| format!("celery-task-meta-{}", uuid(key)))),
        ("item*", names(900, |key| format!("item{key}"))),
        ("order_*_lines", names(900, |key| format!("order_{key}_lines"))),
        ("rate:*:*", names(900, |key| format!("rate:{}:{}", word(key), key % 7))),
        ("{user:*}:feed", names(900, |key| format!("{{user:{key}}}:feed"))),
        ("会话:*", names(50, |key| format!("会话:{key}"))),
        (
            "*:views.decorators.cache.cache_page.*",
            names(900, |key| format!(":1:views.decorators.cache.cache_page..GET.{}", page(key))),
        ),
    ]);
}

#[test]
fn a_few_keys_among_very_many_are_a_pattern_wherever_they_come() {
    assert_labels([
        ("user:*:profile", names(150_000, |key| format!("user:{}:profile", word(key)))),
        ("other", names(50_000, |key| text(key, HEX, 16))),
        ("events:*", names(20, |key| format!("events:{key}"))),
        ("user:*:ban", names(20, |key| format!("user:{}:ban", word(key)))),
        ("other", names(FEWEST_KEYS as u64 - 1, |key| format!("secret:{key}"))),
    ]);
}

#[test]
fn numbers_and_hashes_have_no_pattern() {
    IDS.iter().for_each(|id| assert_labels([("other", names(3000, id))]));
    assert_labels([("other", names(3000, |key| format!("{}:{key}", key % 9)))]);
}

#[test]
fn the_largest_patterns_are_kept_if_there_are_too_many() {
    let kind =
        |kind: u64| names(20 + kind, |key| format!("{}:{key}:{}", word(kind / 4), word(kind % 4)));
    let kinds = Vec::from_iter((0..100).map(kind));
    let patterns = find(&kinds);
    assert!((25..=MOST_PATTERNS).contains(&patterns.list().len()));
    assert_ne!(label(&patterns, &kinds[99][0]), "other");
}

#[test]
fn the_sample_is_bounded_and_knows_how_many_names_it_stands_for() {
    let mut sample = NameSample::default();
    (0..400_000)
        .for_each(|key| sample.add(format!("{}:{}", word(key % 50), key % 200_000).as_bytes()));
    let names = sample::merge(&[&sample]);
    let keys: f64 = names.iter().map(|name| name.weight).sum();
    assert!(names.len() <= 100_000 && (keys / 200_000.0 - 1.0).abs() < 0.02, "{keys}");
}

/// The window of names that have these tokens, and the number that the first token gets.
fn window(tokens: &[String]) -> Option<(u64, u64)> {
    let name =
        |key| format!("rate:{}:{}:n", random(key, 0) % 300, tokens[key as usize % tokens.len()]);
    let kind = names(tokens.len().max(600) as u64, name);
    let patterns = find(std::slice::from_ref(&kind));
    assert_eq!(patterns.group_names(), ["rate:*:*:n", "other"]);
    let (token, number) = patterns.classify(&kind[0])?.window?;
    assert_eq!(&kind[0][token], tokens[0].as_bytes());
    Some((patterns.list()[0].window()? / SECOND, number))
}

#[test]
fn a_clock_is_recognised_with_the_length_of_its_window() {
    for length in [1, 10, 60, 300, 3600, 86_400] {
        let windows = || NOW / length..=(NOW + 40) / length;
        for factor in [1, length, length * 1000] {
            let tokens = Vec::from_iter(windows().map(|it| (it * factor).to_string()));
            assert_eq!(window(&tokens), Some((length, NOW / length)), "{tokens:?}");
        }
    }
    let dated: [(&[&str], u64); 8] = [
        (&["20270102"], 86_400),
        (&["2027-01-02", "2026-12-31"], 86_400),
        (&["2027010213"], 3600),
        (&["2027-01-02T13", "2027-01-02T12"], 3600),
        (&["202701021349", "202701021350"], 60),
        (&["2027-01-02 13:49", "2027-01-02 13:50"], 60),
        (&["2027-01-02-13-45", "2027-01-02-13-50"], 300),
        // In India.
        (&["202701021919", "202701021920"], 60),
    ];
    for (tokens, length) in dated {
        let tokens = Vec::from_iter(tokens.iter().map(|it| it.to_string()));
        assert_eq!(window(&tokens), Some((length, NOW / length)), "{tokens:?}");
    }
}

#[test]
fn ids_and_times_of_creation_are_no_clock() {
    let tokens =
        |numbers: &mut dyn Iterator<Item = u64>| Vec::from_iter(numbers.map(|it| it.to_string()));
    assert_eq!(window(&tokens(&mut (0..900).map(|key| NOW * 1000 + key * 37))), None);
    assert_eq!(window(&tokens(&mut (0..900).map(|key| NOW - key * 37))), None);
    assert_eq!(window(&tokens(&mut (1..=NOW / 86_400))), None);
    assert_eq!(window(&tokens(&mut (0..4).map(|key| (NOW - 86_400) / 10 + key))), None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_id_that_many_keys_share_is_not_shown(
        id in prop_oneof![
            "[0-9]{1,12}",
            "[0-9a-f]{16,40}",
            // A token that begins or ends with a word by chance cannot be told from `word-token`.
            any::<u64>().prop_map(|key| format!("7{}7", text(key, BASE64, 22 + key % 20))),
            any::<u64>().prop_map(|key| format!("7{}7==", text(key, &BASE64.replace("-_", "+/"), 28))),
            "[a-z]{3,8}([._][a-z]{3,8})?@[a-z]{3,8}\\.[a-z]{2,5}",
            "[a-z]{3,8}\\.[a-z]{3,8}\\.(com|org|de)",
            "[0-9]{1,3}(\\.[0-9]{1,3}){3}",
            "fd[a-f]{2}(:[a-f]{4}){7}",
            "[a-f]{8}(-[a-f]{4}){3}-[a-f]{12}",
        ],
    ) {
        let before = names(200, |key| format!("to:{id}:{key}"));
        let after = names(200, |key| format!("by:{key}:{id}"));
        for label in find(&[before, after]).list().iter().map(|it| &it.label) {
            prop_assert!(!label[3..].contains(char::is_alphanumeric), "{label}");
        }
    }

    #[test]
    fn user_names_are_not_shown_however_many_keys_each_has(users in 20..100u64, seed: u32) {
        let user = |rank: u64| word(u64::from(seed) + rank * 7);
        let of = |rank| names(2000 / (rank + 1), |key| format!("inbox:{}:{key}", user(rank)));
        let patterns = find(&Vec::from_iter((0..users).map(of)));
        prop_assert_eq!(patterns.group_names(), ["inbox:*:*", "other"]);

        let of = |rank| names(40, |key| format!("doc:{}:{}", user(rank), word(random(rank, key))));
        let patterns = find(&Vec::from_iter((0..users).map(of)));
        prop_assert_eq!(patterns.group_names(), ["doc:*:*", "other"]);
    }

    #[test]
    fn labels_are_distinct_safe_text_whatever_the_names(
        forms in prop::collection::vec(
            prop::collection::vec(prop_oneof![
                "[ -~]{0,3}".prop_map(String::into_bytes),
                "[a-z]{1,4}".prop_map(String::into_bytes),
                "[\\PC\u{202e}\u{85}]".prop_map(String::into_bytes),
                prop::collection::vec(any::<u8>(), 0..3),
            ], 2..9),
            1..8,
        ),
    ) {
        let kind = |form: &Vec<Vec<u8>>| {
            let (before, after) = form.split_at(form.len() / 2);
            names(40, |key| [before.concat(), format!(":{key}:").into(), after.concat()].concat())
        };
        let patterns = find(&Vec::from_iter(forms.iter().map(kind)));
        for (place, pattern) in patterns.list().iter().enumerate() {
            let is_safe = |it: char| it.is_alphanumeric() || (' '..='~').contains(&it);
            prop_assert!(pattern.label.chars().all(is_safe), "{pattern:?}");
            prop_assert!(!pattern.label.contains(['<', '>', '&', '"', '\'', ',', '\\', '`', '$']));
            prop_assert!(!pattern.label.starts_with(['=', '+', '-', '@', ' ']));
            prop_assert!(patterns.list()[..place].iter().all(|it| it.label != pattern.label));
            prop_assert_eq!(label(&patterns, &pattern.example), &pattern.label);
        }
    }
}
