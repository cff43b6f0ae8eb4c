use std::collections::HashSet;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::command::saved::Saved;
use crate::command::{COMMANDS, Key, KeyHasher, float, integer, matches_pattern};
use crate::values::HyperLogLog;
use crate::workload::Keying;
use crate::workload::dump::value_of_payload;

const NOW: UnixMillis = 1_700_000_000_000;
const TIMES: RangeInclusive<UnixMillis> = NOW..=NOW + 30_000;

fn pseudonyms(names: Names) -> Pseudonyms {
    Pseudonyms::salted(Salt([7; 16]), names, TIMES)
}

fn plain() -> Pseudonyms {
    pseudonyms(Names::default())
}

fn capture_of(commands: &[impl AsRef<str>]) -> String {
    let line = |command: &str| {
        format!("1700000000.000001 [3 10.0.0.5:50112] \"{}\"\n", command.replace(' ', "\" \""))
    };
    commands.iter().map(|it| line(it.as_ref())).collect()
}

fn rewritten(capture: &str) -> String {
    let (mut names, mut output) = (Names::default(), Vec::new());
    names.add_capture(capture.as_bytes()).unwrap();
    pseudonyms(names).capture(capture.as_bytes(), &mut output).unwrap();
    String::from_utf8(output).unwrap()
}

fn words_of(capture: &str) -> Vec<Vec<Vec<u8>>> {
    let mut commands = Vec::new();
    let keep = |line: crate::workload::trace::CapturedCommand| {
        commands.push(line.words.iter().map(|word| word.to_vec()).collect());
        Ok(())
    };
    each_command(capture.as_bytes(), keep).unwrap();
    commands
}

/// Names with windows of ten seconds, with hash tags, in two scripts, and one of no pattern.
fn real_names() -> (Vec<String>, Pseudonyms) {
    let rates = (0..90).map(|key| format!("rate:{}:{}", key / 3, 170_000_000 + key % 3));
    let others = (0..40).flat_map(|id| [format!("cart:{{{id}}}"), format!("größe:{id}")]);
    let all = Vec::from_iter(rates.chain(others).chain(["lonely".to_owned()]));
    let mut names = Names::default();
    all.iter().for_each(|name| names.add(name.as_bytes()));
    (all, pseudonyms(names))
}

#[test]
fn a_pseudonym_has_the_size_slot_group_and_window_of_its_name() {
    let (names, pseudonyms) = real_names();
    let hidden = Vec::from_iter(names.iter().map(|name| pseudonyms.key(name.as_bytes())));
    let mut sample = NameSample::default();
    hidden.iter().for_each(|name| sample.add(name));
    let patterns = Arc::new(Patterns::find(&[&sample], &[]));
    assert_eq!(patterns.group_names(), ["cart:{*}", "größe:*", "rate:*:*", "other"]);

    let (hasher, other) = (KeyHasher::new(1, true), KeyHasher::new(2, true));
    let keying = Keying::by_patterns(hasher, 0, &patterns, 1);
    assert_eq!([0, 2].map(|it| keying.window(it)), [None, Some(10 * crate::units::SECOND)]);
    let real = Keying::by_patterns(hasher, 0, &Arc::new(pseudonyms.patterns), 1);
    let by_prefix = Keying::new(other, 0, &["cart".into(), "größe:".into(), "r".into()], 1);
    let facts = |key: Key| (key.size, key.slot(), key.group);
    for (name, hidden) in names.iter().zip(&hidden) {
        assert!(hidden.is_ascii() && !hidden.starts_with(name.as_bytes()));
        let key = keying.named(hidden);
        assert_eq!(facts(key), facts(real.named(name.as_bytes())), "{name}");
        assert_eq!(by_prefix.named(hidden), other.rehashed(key, &hasher));
    }
    let distinct: HashSet<_> = hidden.iter().map(|name| keying.named(name).hash).collect();
    assert_eq!(distinct.len(), names.len());
    let stem = |at: usize| keying.named(&hidden[at]).in_window(170_000_000 + at as u64 % 3);
    assert_eq!(stem(0).in_slot(0), stem(2).in_slot(0));
    assert_ne!(stem(0).in_slot(0), stem(3).in_slot(0));
}

#[test]
fn a_label_from_a_file_stays_text() {
    let mut sample = NameSample::default();
    sample.add(b"=<b>%1b*~0123456789abcdef.5.5~key~");
    assert_eq!(Patterns::find(&[&sample], &[]).group_names(), ["??b??*", "other"]);
}

#[test]
fn two_folders_share_no_pseudonyms() {
    let key = || Pseudonyms::new(Names::default(), TIMES).unwrap().key(b"a");
    assert_ne!(key(), key());
}

#[test]
fn a_scan_selects_the_same_keys_unless_its_pattern_is_private() {
    let (names, pseudonyms) = real_names();
    for (glob, count) in [("rate:*", 90), ("grö*", 40), ("*", 171), ("rate:17:*", 0)] {
        let (capture, mut output) = (capture_of(&[format!("SCAN 0 MATCH {glob}")]), Vec::new());
        pseudonyms.capture(capture.as_bytes(), &mut output).unwrap();
        let glob = &words_of(str::from_utf8(&output).unwrap())[0][3];
        let matches = |name: &&String| matches_pattern(glob, &pseudonyms.key(name.as_bytes()));
        assert_eq!(names.iter().filter(matches).count(), count);
        assert!(!glob.starts_with(b"rate:17"));
    }
}

#[test]
fn short_words_and_integers_stay_distinct() {
    let pseudonyms = plain();
    let mut words = HashSet::<Vec<u8>>::from_iter((0..=u8::MAX).map(|byte| vec![byte]));
    words.extend((0..=u16::MAX).map(|pair| pair.to_be_bytes().to_vec()));
    words.extend((-5000..12_000).map(|it| it.to_string().into_bytes()));
    words.extend((0..1000).flat_map(|it| [format!("{it:03}").into(), format!("1.{it}").into()]));
    let hidden: HashSet<_> = words.iter().map(|word| pseudonyms.word(word)).collect();
    assert_eq!(hidden.len(), words.len());
    let unchanged = words.iter().filter(|word| pseudonyms.word(word) == **word).count();
    assert!(unchanged < words.len() / 100, "{unchanged}");
}

/// Its bytes in a listpack and in an intset, and whether a ziplist or a shared object holds it.
fn widths(number: i64) -> ([bool; 5], bool, bool, bool) {
    let fits = |bits: u32| (-1 << (bits - 1)..1 << (bits - 1)).contains(&number);
    let below = |end| (0..end).contains(&number);
    ([8, 13, 16, 24, 32].map(fits), below(13), below(128), below(10_000))
}

#[test]
fn an_integer_at_the_end_of_its_size_class_stays_in_it() {
    let pseudonyms = plain();
    let ends = (0..63).flat_map(|bits| [1 << bits, -1 << bits]).flat_map(|it| it - 1..=it + 1);
    for number in ends.chain([12, 13, 9999, 10_000, i64::MIN, i64::MAX]) {
        let word = pseudonyms.word(number.to_string().as_bytes());
        assert_eq!(word.len(), number.to_string().len());
        assert_eq!(widths(integer(&word).unwrap()), widths(number), "{number}");
    }
}

#[test]
fn a_hyperloglog_keeps_only_its_length_and_encoding() {
    for (encoding, length) in [(1, 16), (1, 18), (1, 21), (1, 900), (1, 40_000), (0, 12_304)] {
        let mut text = [&b"HYLL"[..], &[encoding], &b"secret".repeat(7000)].concat();
        text.truncate(length);
        let word = plain().word(&text);
        assert!(HyperLogLog::is_one(&word) && word.len() == length && word[4] == encoding);
        assert!(memchr::memmem::find(&word, b"secret").is_none());
    }
}

#[test]
fn a_payload_holds_the_pseudonyms_of_its_members() {
    let pseudonyms = plain();
    let payload = pseudonyms.payload(b"\x02\x02\x05alice\x03bob\x09\x0012345678");
    let Some((_, Some(Saved::Set(set)))) = value_of_payload(&payload) else { panic!() };
    assert!(set.members.iter().eq([&pseudonyms.word(b"alice")[..], &pseudonyms.word(b"bob")]));
    let payload = pseudonyms.payload(b"\x00\x06secret\x09\x0012345678");
    assert_eq!(payload, b"\x00\x06______\x09\0\0\0\0\0\0\0\0\0");
}

#[test]
fn only_what_steers_a_command_is_kept() {
    // Words that end in `?` must be replaced, and all others kept.
    let commands = [
        "SET key? 48213? EX 300 NX",
        "SET key? KEEPTTL? IFEQ KEEPTTL?",
        "MSETEX 2 one? KEEPTTL? two? 48213? PX 500",
        "HSETEX key? EX 60 FIELDS 2 PERSIST? 48213? KEEPTTL? 59324?",
        "HINCRBY key? 48213? -59324?",
        "INCRBY key? 1",
        "LREM key? -2 48213?",
        "BLMPOP 0.5 2 one? two? LEFT COUNT 3",
        "ZADD key? GT 1700000000123 48213? 59324.75? member?",
        "ZADD key? INCR 48213? member?",
        "ZRANGE key? (48213? 1700000009 BYSCORE LIMIT 0 10",
        "ZRANGE key? 0 48213",
        "ZRANGEBYLEX key? [alice? +",
        "ZUNIONSTORE key? 2 one? two? WEIGHTS 1 48213? AGGREGATE MAX",
        "GEOADD key? 13.361389? 38.115556? Palermo?",
        "GEOSEARCH key? FROMLONLAT 15? 37? BYRADIUS 48213? KM COUNT 5",
        "SETBIT key? 4821359? 1",
        "XADD key? MAXLEN ~ 1000 * LIMIT? 48213?",
        "XADD key? MINID 5-0 17-* 48213? 59324?",
        "XREADGROUP GROUP 48213? 59324? COUNT 5 BLOCK 100 STREAMS one? two? > 0-1",
        "XGROUP CREATE key? 48213? $ MKSTREAM",
        "XCLAIM key? 48213? 59324? 1000 5-1 6-1 JUSTID",
        "EVALSHA 48213? 1 key? 59324?",
        "PUBLISH 48213? 59324?",
        "JSON.SET key? 48213?",
        "renamed? 48213?",
    ];
    for command in commands {
        let hidden = words_of(&rewritten(&capture_of(&[command.replace('?', "")]))).remove(0);
        assert_eq!(hidden.len(), command.split(' ').count(), "{command}");
        for (word, hidden) in command.split(' ').zip(hidden) {
            let is_kept = word.trim_end_matches('?').as_bytes() == hidden;
            assert_eq!(is_kept, !word.ends_with('?'), "{word} in {command}");
        }
    }
}

#[test]
fn addresses_passwords_scripts_and_broken_lines_are_left_out() {
    let capture = "OK\n\
        1700000000.000001 [0 10.0.0.5:1] \"auth\" \"user\" \"password\"\n\
        1700000000.000002 [2 10.0.0.5:1] \"EVAL\" \"if secret then redis.call() end\" \"0\"\n\
        1700000000.000003 [2 lua] \"PING\"\n\
        1700000000.000004 [0 10.0.0.5:2] \"PING\"\n\
        1700000000.000005 [0 10.0.0.5:2] \"GET\" \"secr";
    let output = rewritten(capture);
    let lines = Vec::from_iter(output.lines().map(|line| line.split_once("] ").unwrap()));
    let client = |at: usize| lines[at].0.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert!(lines.len() == 4 && client(0) == client(1) && client(0) != client(3));
    assert_eq!((lines[0].1, lines[2].0), ("\"AUTH\"", "1700000000.000003 [2 lua"));
    assert!(lines[1].1.starts_with("\"EVAL\" \"if ") && !output.contains("secr"));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_marker_survives_in_any_command(
        words in prop::collection::vec(
            "[(\\[#-]?(zq|zqzq|zqzqzqzqzq)MARK[*]?|[0-3]|[*~]|MATCH|EX|FIELDS|STREAMS|GROUP|BY|GET|\
             BYSCORE|BYLEX|MAXLEN|CREATE|STORE|KEYS|WEIGHTS|FROMLONLAT",
            1..10,
        ),
    ) {
        let names = COMMANDS.iter().map(|spec| spec.name).chain(["JSON.SET", "MARK"]);
        let commands = Vec::from_iter(names.map(|name| format!("{name} {}", words.join(" "))));
        let output = rewritten(&capture_of(&commands));
        prop_assert_eq!(words_of(&output).len(), commands.len());
        prop_assert_eq!(output.lines().find(|it| it.contains("MARK") || it.contains("10.0.0")), None);
    }

    #[test]
    fn a_word_keeps_its_length_and_kind(text in "-?[0-9]{1,24}|-?[0-9]{1,12}\\.[0-9]{1,12}(e-07)?|\\PC{0,30}") {
        let (text, word) = (text.as_bytes(), plain().word(text.as_bytes()));
        prop_assert_eq!(word.len(), text.len());
        prop_assert_eq!(integer(&word).map(widths), integer(text).map(widths));
        prop_assert_eq!(float(&word).is_some(), float(text).is_some());
        prop_assert!(text.len() < 6 || word != text);
    }

    #[test]
    fn scores_keep_their_order_and_integers_their_width(
        mut scores in prop::collection::vec(
            prop_oneof![
                (-300..300).prop_map(f64::from),
                (-99_999..99_999).prop_map(|it| f64::from(it) / 100.0),
                (1_600_000_000..1_800_000_000).prop_map(f64::from),
                0.0..1.0,
                prop::num::f64::NORMAL,
            ],
            1..200,
        ),
    ) {
        let mut names = Names::default();
        scores.iter().for_each(|&score| names.add_score(score));
        let pseudonyms = pseudonyms(names);
        scores.sort_by(f64::total_cmp);
        scores.dedup();
        prop_assert!(scores.iter().map(|&it| pseudonyms.score(it)).is_sorted_by(|one, next| one < next));
        let width = |score: f64| (score.fract() == 0.0).then(|| widths(score as i64));
        for score in scores.into_iter().filter(|it| (0.0..1e12).contains(it)) {
            prop_assert_eq!(width(pseudonyms.score(score)), width(score), "{}", score);
        }
    }
}
