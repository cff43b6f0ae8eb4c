use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::*;
use crate::command::{KeyHasher, slot_of_name};
use crate::engine::StoredKey;
use crate::memory::{Sizer, key_bytes};
use crate::random::{Purpose, Random};
use crate::server::Settings;
use crate::units::UnixMillis;
use crate::values::Contents;
use crate::workload::dump::Dump;
use crate::workload::pseudonyms::{Names, Pseudonyms};
use crate::workload::{Input, Keying};

const NOW: UnixMillis = 1_700_000_000_000;
const HOUR: UnixMillis = 3_600_000;

fn surveyed(bytes: &[u8]) -> crate::Result<(Dump, tempfile::NamedTempFile)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Ok((Dump::survey(&Input::new(file.path())?)?, file))
}

/// Its keys, with the memory of those that have members.
fn keys_of(dump: &Dump, clustered: bool) -> Vec<StoredKey> {
    let sizer = Sizer::new(&Settings::new(dump.version.unwrap()), false, false);
    let (keying, mut all) = (Keying::new(KeyHasher::new(1, clustered), 0, &[], 16), Vec::new());
    let loaded = dump.load(&keying, true, |keys, saved| {
        all.extend(keys);
        let value = |saved| Contents::load(saved, &sizer).value(&sizer);
        all.extend(saved.iter().map(|it| StoredKey { value: value(&it.saved), ..it.stored }));
    });
    loaded.map(|()| all).unwrap()
}

fn text(number: u64, length: u64, deadline: Option<UnixMillis>) -> SampledKey {
    SampledKey {
        name: format!("key:{number:012}").into_bytes(),
        kind: "string".into(),
        encoding: "raw".into(),
        length: Some(length),
        deadline,
        ..SampledKey::default()
    }
}

fn written(used_memory: u64, databases: Vec<SampledDatabase>) -> Vec<u8> {
    let sample = Sample { version: "7.2".parse().ok(), taken: NOW, used_memory, databases };
    let mut bytes = Vec::new();
    write_sample(&sample, &<[u8]>::to_vec, &mut bytes).unwrap();
    bytes
}

fn copies_of(used_memory: u64, database: SampledDatabase) -> Vec<StoredKey> {
    let (dump, _file) = surveyed(&written(used_memory, vec![database])).unwrap();
    keys_of(&dump, true)
}

fn all_with_ttl(keys: u64, stale_met: u64, sampled: Vec<SampledKey>) -> SampledDatabase {
    SampledDatabase { db: 0, keys, keys_with_ttl: keys, stale_met, sampled, patterns: Vec::new() }
}

fn memory(keys: impl Iterator<Item = StoredKey>) -> f64 {
    let settings = Settings::default();
    keys.map(|it| key_bytes(&settings, it.key.size, it.value, it.deadline.is_some()) as f64).sum()
}

#[test]
fn a_list_has_what_its_dump_has_but_for_names() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs/data");
    for server in ["redis-6.2", "redis-7.4", "redis-8.8", "valkey-9.1"] {
        let input = Input::new(&folder.join(format!("every-type-{server}.rdb.zst"))).unwrap();
        let (mut names, mut bytes) = (Names::default(), Vec::new());
        let mut note = |name: &[u8], scores: &[f64]| {
            names.add(name);
            scores.iter().for_each(|&score| names.add_score(score));
        };
        names_in(input.open().unwrap(), &mut note).unwrap();
        let other = Pseudonyms::new(names, NOW..=NOW).unwrap();
        let (name, word) = (|it: &[u8]| other.key(it), |it: &[u8]| other.word(it));
        write_dump(input.open().unwrap(), &name, &word, &|it| other.score(it), &mut bytes).unwrap();

        let (dump, (list, _file)) = (Dump::survey(&input).unwrap(), surveyed(&bytes).unwrap());
        let header = |it: &Dump| (it.version, it.written, it.used_memory, it.databases.clone());
        assert_eq!(header(&list), header(&dump));
        let (real, listed) = (keys_of(&dump, true), keys_of(&list, true));
        let error = memory(listed.iter().copied()) / memory(real.iter().copied()) - 1.0;
        assert!(error.abs() < 0.002, "{server}: {error}");
        for (real, listed) in real.into_iter().zip(listed) {
            let kept = |it: StoredKey| {
                (it.key.size, it.key.slot(), it.deadline, it.idle_seconds, it.value.kind)
            };
            assert_eq!(kept(listed), kept(real), "{server}");
            assert_ne!({ listed.key.hash }, { real.key.hash });
            assert_eq!({ listed.value.elements }, { real.value.elements });
        }
    }
}

#[test]
fn a_sample_gives_the_servers_counts_in_the_slots_of_its_keys() {
    let sampled = Vec::from_iter((0..100).map(|it| text(it, 50, (it < 30).then_some(NOW + HOUR))));
    let slots: HashSet<_> = sampled.iter().map(|it| usize::from(slot_of_name(&it.name))).collect();
    let databases = vec![
        SampledDatabase { keys_with_ttl: 20_000, ..all_with_ttl(50_000, 10, sampled) },
        SampledDatabase { db: 3, keys: 7, keys_with_ttl: 2, ..SampledDatabase::default() },
    ];
    let (dump, _file) = surveyed(&written(9_000_000, databases)).unwrap();
    assert_eq!(dump.databases, [(0, 50_000), (3, 7)]);
    let keys = keys_of(&dump, true);
    assert_eq!(HashSet::<u64>::from_iter(keys.iter().map(|it| it.key.hash)).len(), 50_007);
    assert!(keys.iter().all(|it| slots.contains(&it.key.slot())));
    let deadlines = keys.iter().filter_map(|it| it.deadline);
    // 10 of the 40 keys with a TTL that were drawn.
    assert_eq!(
        (deadlines.clone().count(), deadlines.filter(|&it| it < NOW).count()),
        (20_002, 5000)
    );
    let lines = dump.describe().join("\n");
    assert!(lines.contains("sample of 100 keys") && lines.contains("10.0% ± 5."), "{lines}");
}

#[test]
fn copies_make_no_wave_and_keep_a_real_one() {
    for (seed, in_wave) in (0..8).zip([0, 20].into_iter().cycle()) {
        let mut random = Random::new(seed, Purpose::Event, 0);
        let mut deadline = |nth| match nth < in_wave {
            true => NOW + 600_000 + random.below(1000) as i64,
            false => NOW + 1 + random.below(HOUR as u64) as i64,
        };
        let sampled = (0..1000).map(|nth| text(nth, 50, Some(deadline(nth)))).collect();
        let mut seconds = BTreeMap::<_, u64>::new();
        for key in copies_of(0, all_with_ttl(180_000, 0, sampled)) {
            *seconds.entry((key.deadline.unwrap() - NOW) / 1000).or_default() += 1;
        }
        // 50 keys a second, and 180 for each sampled key of the wave. Its edges are not known.
        let peak = seconds[&600] as f64 / (50.0 + 180.0 * in_wave as f64);
        assert!((0.75..1.1).contains(&peak), "{seed}: {peak}");
        seconds.retain(|second, _| !(595..605).contains(second));
        assert!(seconds.values().all(|&keys| keys < 100), "{seed}");
    }
}

#[test]
fn stale_keys_of_an_unseen_kind_take_the_memory_that_is_left() {
    // 60,000 live keys of 176 bytes and 40,000 stale ones of 1,368, with dicts of 1 and 0.5 MiB.
    let used = 1_100_000 + (3 << 19) + 60_000 * 176 + 40_000 * 1368;
    let sampled = (0..600).map(|nth| text(nth, 100, None)).collect();
    let database = SampledDatabase { keys_with_ttl: 40_000, ..all_with_ttl(100_000, 400, sampled) };
    let stale = copies_of(used, database).into_iter().filter(|it| it.deadline.is_some());
    assert!(stale.clone().all(|it| it.deadline < Some(NOW)));
    assert!((memory(stale) / (40_000.0 * 1368.0) - 1.0).abs() < 0.02);
}

#[test]
fn a_few_stale_keys_are_not_blamed_for_large_buffers() {
    let sampled = (0..950).map(|nth| text(nth, 100, Some(NOW + 1 + 60 * nth as i64))).collect();
    let keys = copies_of(500_000_000, all_with_ttl(100_000, 50, sampled));
    let stale = keys.into_iter().filter(|it| it.deadline < Some(NOW));
    assert!((memory(stale) / (5000.0 * 200.0) - 1.0).abs() < 0.05);
}

#[test]
fn a_damaged_list_is_refused_with_its_line() {
    let packed = written(0, vec![all_with_ttl(9, 0, vec![text(1, 5, Some(NOW + 1))])]);
    let whole = String::from_utf8(zstd::decode_all(&packed[..]).unwrap()).unwrap();
    assert!(surveyed(whole.as_bytes()).is_ok());
    for (old, new, why) in [
        ("list\":1", "list\":2,\"new\":0", "in format 2, and this release of sim reads format 1"),
        ("\"keys\":9", "\"keys\":8", "line 1: a database comes twice, or has more TTLs"),
        ("\"keys\":9", "\"keys\":9000000000", "the limit is 1000000000"),
        ("\"length\":5", "\"length\":\"secret\"", "line 2: a key has a field that is missing"),
        ("\"length\":5", "\"db\":4", "line 2: the header has no database 4"),
        ("keys\":1}", "keys\":2}", "line 3: it has 1 key, not 2"),
        ("{\"end_after_keys\":1}\n", "", "line 3: it ends before its last line"),
    ] {
        let error = surveyed(whole.replace(old, new).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(why) && !error.contains("secret"), "{error}");
    }
    assert!((0..packed.len()).all(|length| surveyed(&packed[..length]).is_err()));
}
