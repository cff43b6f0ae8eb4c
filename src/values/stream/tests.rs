use super::*;
use crate::server::Settings;

const PAIR: &[&[u8]] = &[b"a", b"b"];

fn sizer(version: &str) -> Sizer {
    Sizer::new(&Settings::new(version.parse().unwrap()), false, false)
}

fn bytes(stream: &Stream, sizer: &Sizer) -> u64 {
    stream.value(sizer).measurement().unwrap().1
}

fn read(stream: &mut Stream, count: usize, sizer: &Sizer) {
    stream.edit_group(b"g", sizer, |group| {
        let owner = group.add_consumer(b"c");
        group.read_new(Some(owner), count, 0);
    });
}

#[test]
fn groups_consumers_and_pending_entries_take_what_they_do_on_real_servers() {
    let steps: [fn(&mut Stream, &Sizer); 4] = [
        |stream, sizer| _ = stream.create_group(b"g", StreamId::MIN, sizer),
        |stream, sizer| _ = stream.create_group(b"h", StreamId::MIN, sizer),
        |stream, sizer| read(stream, 0, sizer),
        |stream, sizer| read(stream, 1, sizer),
    ];
    // The growth of `used_memory` at each step.
    for (version, real) in [
        ("6.2", [152, 120, 88, 104]),
        ("7.4", [160, 128, 96, 104]),
        ("8.8", [208, 168, 104, 296]),
        ("9.1", [184, 144, 104, 104]),
    ] {
        let sizer = sizer(version);
        let mut stream = Stream::new(&sizer);
        stream.add(NewId::Within(2), PAIR, &sizer);
        let growth = steps.map(|step| {
            let before = bytes(&stream, &sizer);
            step(&mut stream, &sizer);
            bytes(&stream, &sizer) - before
        });
        assert_eq!(growth, real, "{version}");
    }
}

#[test]
fn approximate_trimming_leaves_what_it_does_on_a_real_server() {
    let sizer = sizer("8.8");
    let mut stream = Stream::new(&sizer);
    (1..=250).for_each(|ms| _ = stream.add(NewId::Within(ms), PAIR, &sizer));
    for (most, limit, deletion, left) in [
        (120, 99, Deletion::KeepRef, 250),
        (120, 10_000, Deletion::KeepRef, 150),
        (120, 10_000, Deletion::DelRef, 120),
        (20, 10_000, Deletion::KeepRef, 50),
    ] {
        stream.trim(Threshold::MaxLen(most), Some(limit), deletion, &sizer);
        assert_eq!(stream.entries.len(), left);
    }
}

#[test]
fn an_entry_that_was_stamped_a_little_late_is_found_by_its_real_id() {
    let sizer = sizer("7.4");
    for (new, left) in [(NewId::Now(101), 0), (NewId::Within(101), 1), (NewId::Now(200), 1)] {
        let mut stream = Stream::new(&sizer);
        stream.add(new, PAIR, &sizer);
        stream.delete(StreamId::new(100, 0), Deletion::KeepRef, &sizer);
        assert_eq!(stream.entries.len(), left, "{new:?}");
    }
}

#[test]
fn all_memory_comes_back_whatever_was_done_before() {
    let sizer = sizer("8.8");
    let left_after = |steps: u64| {
        let mut stream = Stream::new(&sizer);
        stream.create_group(b"g", StreamId::MIN, &sizer);
        stream.add(NewId::Within(1), PAIR, &sizer);
        read(&mut stream, 1, &sizer);
        for step in 2..steps {
            let bits = xxh3_64(&step.to_le_bytes());
            let id = StreamId::new(step.saturating_sub(bits >> 58), 0);
            match bits % 7 {
                0 => read(&mut stream, 5, &sizer),
                1 => _ = stream.edit_group(b"g", &sizer, |group| group.acknowledge(id)),
                2 => stream.delete(id, Deletion::DelRef, &sizer),
                3 => _ = stream.edit_group(b"g", &sizer, |group| group.release(id, true)),
                _ => _ = stream.add(NewId::Within(step), PAIR, &sizer),
            }
        }
        stream.destroy_group(b"g", &sizer);
        stream.trim(Threshold::MaxLen(0), None, Deletion::KeepRef, &sizer);
        bytes(&stream, &sizer)
    };
    assert_eq!(left_after(3000), left_after(0));
}
