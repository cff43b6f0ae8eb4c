//! The runs of a sweep share one reading of a trace, and come out as they do alone.

use std::fmt::Write;
use std::num::NonZeroUsize;

use sim::engine::Strategies;
use sim::scenario::Scenario;
use sim::study::Runner;
use tempfile::NamedTempFile;

/// A zstd capture of 80,000 commands over 8 s.
fn capture() -> NamedTempFile {
    let mut text = String::new();
    for line in 0..80_000_u64 {
        let (seconds, micros) = (1_700_000_000 + line / 10_000, line % 10_000 * 100);
        let key = (line / 2).pow(2) % 39_989;
        let command = match line % 2 {
            0 => format!(r#""GET" "k{key}""#),
            _ => format!(r#""SET" "k{key}" "v" "EX" "3""#),
        };
        writeln!(text, "{seconds}.{micros:06} [0 127.0.0.1:5] {command}").unwrap();
    }
    let file = NamedTempFile::new().unwrap();
    zstd::stream::copy_encode(text.as_bytes(), &file, 1).unwrap();
    file
}

/// How often a study with these fields reads its trace. Each run must equal that run made alone.
fn readings(fields: &str) -> u64 {
    let (file, strategies) = (capture(), Strategies::default());
    let text = format!(r#"{{ "trace_file": {:?}, {fields} }}"#, file.path());
    let scenario = Scenario::parse("test", &text).unwrap();
    let runner = |jobs| Runner::new(&scenario, &strategies).unwrap().jobs(NonZeroUsize::new(jobs));
    let input = runner(1).points()[0].recorded.trace_input().unwrap();
    let numbers = 1..=runner(1).run_count();
    let alone: Vec<_> = numbers.flat_map(|it| runner(1).only([it]).run().unwrap().runs).collect();
    let [one_thread, three_threads] = [1, 3].map(|jobs| {
        let before = input.bytes_read();
        assert!(runner(jobs).run().unwrap().runs == alone, "{fields} on {jobs} threads");
        (input.bytes_read() - before).div_ceil(input.size().unwrap())
    });
    assert_eq!(one_thread, three_threads);
    one_thread
}

#[test]
fn runs_that_differ_only_in_their_servers_read_the_trace_once() {
    assert_eq!(readings(r#""sweep": { "hz": [1, 10, 50, 100], "maxkeys": [0, 500] }"#), 1);
    let with_traffic = r#""duration": "9s", "keys": { "a": { "count": 3000, "preload": true } },
        "traffic": { "t": { "rate": 500 }, "c": { "clients": 2, "round_trip": "20ms" } },
        "sweep": { "hz": [1, 10, 50] }"#;
    assert_eq!(readings(with_traffic), 1);
}

#[test]
fn a_sample_reads_it_once_more() {
    assert_eq!(readings(r#""scale": "1/2", "sweep": { "hz": [10, 20, 50] }"#), 2);
}

#[test]
fn runs_with_other_requests_have_their_own_reading() {
    assert_eq!(readings(r#""repeats": 3, "sweep": { "hz": [1, 10] }"#), 3);
    assert_eq!(readings(r#""sweep": { "nodes": [1, 3, 4] }"#), 2);
    assert_eq!(readings(r#""sweep": { "trace.ttl": ["1s", "2s"], "hz": [1, 10] }"#), 2);
    assert_eq!(readings(r#""sweep": { "duration": ["7900ms", "9s"], "hz": [1, 10] }"#), 2);
}
