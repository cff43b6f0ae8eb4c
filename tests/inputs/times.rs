//! Time in a trace: order, stray times, deadlines, and the end of the run.

use proptest::prelude::*;
use serde_json::json;
use sim::command::{Command, Read, Ttl, Value};

use crate::common::User;
use crate::damage::settings;
use crate::support::*;
use crate::traces::records;

const START: u32 = 1_700_000_000;

/// A capture, a table and a file of records, with a read of its own key at each of these seconds.
fn in_every_format(seconds: &[u32]) -> [Vec<u8>; 3] {
    let lines = |line: fn(&u32) -> String| seconds.iter().map(line).collect::<String>();
    [
        lines(|at| format!("{at}.000000 [0 a:1] \"GET\" \"k{at}\"\n")).into(),
        format!("key,time\n{}", lines(|at| format!("k{at},{at}\n"))).into(),
        records(&seconds.iter().map(|&at| (at, at.into(), 10)).collect::<Vec<_>>()),
    ]
}

fn assert_read_as_sorted(seconds: &[u32]) {
    let mut sorted = seconds.to_vec();
    sorted.sort_unstable();
    for (trace, sorted) in in_every_format(seconds).into_iter().zip(in_every_format(&sorted)) {
        assert!(requests(trace) == requests(sorted));
    }
}

proptest! {
    #![proptest_config(settings(50))]

    #[test]
    fn a_short_trace_may_be_in_any_order(seconds in prop::collection::vec(START..START + 40, 1..80)) {
        assert_read_as_sorted(&seconds);
    }
}

#[test]
fn a_long_trace_may_be_a_little_out_of_order() {
    let seconds: Vec<_> = (0..130_000).map(|row| START + row / 100 + row * 7 % 31).collect();
    assert_read_as_sorted(&seconds);
}

#[test]
fn a_table_with_its_newest_row_first_is_played_from_the_bottom() {
    let rows = ["1,set,a,5\n", "1,get,a,\n", "2,get,a,\n", "9.5,get,a,\n"];
    let play = |rows: String| {
        read_with(format!("time,op,key,ttl\n{rows}"), json!({ "refill": "always" })).unwrap().0
    };
    let reversed = play(rows.into_iter().rev().collect());
    assert_eq!(reversed, play(rows.concat()));
    assert_eq!(reversed[3].command, Command::Get(Read::refilling(Value::text(100), Ttl::In(5000))));
}

#[test]
fn joined_captures_are_played_side_by_side() {
    let node = |seconds: &[u32]| [b"OK\n", &in_every_format(seconds)[0][..]].concat();
    let joined = [node(&[START + 1, START + 3]), node(&[START, START + 2])].concat();
    assert_says(read(&joined).unwrap().1, &["4 rows over 3"]);
    assert_eq!(requests(joined), requests(node(&[START, START + 1, START + 2, START + 3])));
}

#[test]
fn long_joined_traces_are_refused_with_a_command_that_sorts_them() {
    let node = (0..70_000).map(|row| START + row / 1000);
    let mut seconds: Vec<_> = node.clone().chain(node).collect();
    let joined = in_every_format(&seconds);
    seconds.sort_unstable();
    let places = ["line 70001:", "line 70002:", "record 70001:"];
    for ((trace, sorted), place) in joined.into_iter().zip(in_every_format(&seconds)).zip(places) {
        let error = read(&trace).unwrap_err().to_string();
        assert_says(&error, &[place, "joined"]);
        let user = User::new();
        std::fs::write(user.path("FILE"), trace).unwrap();
        let mut shell = std::process::Command::new("sh");
        shell.current_dir(user.path("")).args(["-c", error.lines().last().unwrap()]);
        assert!(shell.status().unwrap().success());
        assert!(std::fs::read(user.path("sorted")).unwrap() == sorted, "{error}");
    }
}

#[test]
fn a_stray_time_is_refused_by_its_row() {
    let month = 30 * 86_400;
    let far = [0, START - month, START + month, u32::MAX];
    let strays = far.into_iter().flat_map(|time| [0, 100, 199].map(|row| (time, row)));
    for (time, row) in strays.chain([(START - 7200, 100), (START + 7200, 100)]) {
        let mut seconds: Vec<_> = (0..200).map(|row| START + row / 20).collect();
        seconds[row] = time;
        for (trace, number) in in_every_format(&seconds).into_iter().zip([1, 2, 1]) {
            assert_says(read(trace).unwrap_err(), &[&format!(" {}: its time is", row + number)]);
        }
    }
    let table = "time,key,ttl\n0,a,10\n1700000000,b,10\n1700000001,b,10\n";
    assert_says(read(table).unwrap_err(), &["line 2:", "--rate"]);
    assert!(read_with(table, json!({ "rate": 10 })).is_ok());
    assert!(read("time,key\n0,a\n1,a\n2592000,a\n").is_ok());
}

#[test]
fn deadlines_in_the_ttl_column_are_counted_from_their_rows() {
    let table = |ttl: &str| format!("time,key,expiry\n1700000000.3,a,{ttl}\n");
    for deadline in ["1700000010.3", "1700000010300", "2023-11-14 22:13:30.3"] {
        assert_eq!(requests(table(deadline)), requests(table("10")), "{deadline}");
    }
    assert_eq!(requests(table("1699999000")), requests(table("1ms")));
    let forever = Read::refilling(Value::text(100), Ttl::In(999_999_999_000));
    assert_eq!(requests(table("999999999"))[0].command, Command::Get(forever));
    assert_says(read("time,key,ttl\n3,a,1700000010\n").unwrap_err(), &["line 2", "expire time"]);
}

#[test]
fn a_trace_that_is_cut_describes_what_was_played() {
    let user = User::new();
    let row = |row| format!("{},{},k\n", row / 5000, if row < 7500 { "get" } else { "del" });
    user.write("t.csv", &format!("time,op,key\n{}", (0..20_000).map(row).collect::<String>()));
    for jobs in [1, 2] {
        let told = user.sees(&format!("--trace t.csv --set duration=1500ms --jobs {jobs}"), 0);
        assert_says(&told, &["7500 rows over 1.50 s", "cut at 1.5", "line 7502 on", "GET 100"]);
    }
}

#[test]
fn refills_forget_only_keys_that_went_long_ago() {
    let passing: String =
        (0..700_000).map(|key| format!("{},set,{key},7,1\n", key / 1000)).collect();
    let reads = "701,get,kept,,\n701,get,699999,,\n701,get,0,,\n";
    let table = format!("time,op,key,size,ttl\n0,set,kept,9,\n{passing}{reads}");
    let (read, _) = read_with(table, json!({ "refill": "always" })).unwrap();
    let refills = [(9, Ttl::Clear), (7, Ttl::In(1000)), (100, Ttl::Clear)];
    for (request, (size, ttl)) in read[read.len() - 3..].iter().zip(refills) {
        assert_eq!(request.command, Command::Get(Read::refilling(Value::text(size), ttl)));
    }
}
