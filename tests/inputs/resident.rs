//! Resident memory from a user's files.

use sim::command::Command;

use crate::support::*;

#[test]
fn a_dump_starts_as_fragmented_as_its_info_says() {
    let dump = data("half_memory/dump.rdb.zst");
    let text = std::fs::read_to_string(data("half_memory/info.txt")).unwrap();
    let text = text.replace("allocator_active:33886208", "allocator_active:50000000");
    let info = saved(text.replace("used_memory_rss:44072960", "used_memory_rss:70000000"));
    let (dump, info) = (dump.to_str().unwrap(), info.path().to_str().unwrap());
    let run = Run::new(&["--dump", dump, "--info", info, "--set", "duration=1s"], b"");
    for (name, reported) in [("allocator_active", 50e6), ("used_memory_rss", 70e6)] {
        let start = run.column("timeseries.csv", name)[0];
        assert!((start / reported - 1.0).abs() < 0.03, "{name}: {start}");
    }
}

#[test]
fn of_the_memory_commands_in_a_capture_only_purge_acts() {
    let line = |words| format!("1700000000.000000 [0 127.0.0.1:1] {words}\n");
    let capture = [r#""memory" "purge""#, r#""MEMORY" "STATS""#, r#""GET" "k""#].map(line);
    let requests = requests(capture.concat());
    assert_eq!([requests[0].command, requests[1].command], [Command::Purge, Command::Other]);
}
