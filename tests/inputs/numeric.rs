//! Tables of numbers without a header: ARC's `.lis`, and `time id size`.

use serde_json::json;
use sim::command::{Command, Read, Ttl, Value};
use sim::units::{MILLISECOND, SECOND};

use crate::support::*;

pub const LIS: &str = "70 3 0 0\n5 1 0 1\n71 2 0 2\n";
pub const TIME_ID_SIZE: &str = "10 7 512\n10 8 96\n12 7 512\n";

fn refilled(size: u32) -> Command {
    Command::Get(Read::refilling(Value::text(size), Ttl::Clear))
}

#[test]
fn each_block_of_an_arc_trace_is_a_read() {
    let (read, description) = read(LIS).unwrap();
    let blocks = [70, 71, 72, 5, 71, 72].map(|block| (0, block, 100));
    let expected = requests(crate::traces::records(&blocks));
    assert!(
        read.iter()
            .map(|it| (it.key, it.command))
            .eq(expected.iter().map(|it| (it.key, it.command)))
    );
    assert_eq!(read[5].at, 5 * SECOND / 10_000);
    assert_says(description, &["ARC block trace (.lis), 3 rows", "--refill always"]);
    // Either of the last two columns is enough to tell the format.
    assert_eq!(requests("70 3 0 0\n5 1 0 0\n71 2 0 0\n"), read);
    assert_eq!(requests("70 3 9 4\n5 1 2 5\n71 2 7 6\n"), read);
}

#[test]
fn three_columns_are_a_time_an_id_and_a_size() {
    let (read, description) = read(TIME_ID_SIZE).unwrap();
    let rows = Vec::from_iter(read.iter().map(|it| (it.at / MILLISECOND, it.key, it.command)));
    let (seven, eight) = (key("7"), key("8"));
    assert_eq!(
        rows,
        [(0, seven, refilled(512)), (500, eight, refilled(96)), (2000, seven, refilled(512))]
    );
    assert_says(description, &["trace of time, id and size, 3 rows"]);
    assert_eq!(requests("time size id\n10 512 7\n10 96 8\n12 512 7\n"), read);
}

#[test]
fn they_read_alike_however_they_were_saved() {
    for (table, format) in [(LIS, "lis"), (TIME_ID_SIZE, "time-id-size")] {
        let expected = requests(table);
        for copy in [
            table.replace('\n', "\r\n"),
            table.replace(' ', "\t"),
            table.replace(' ', "   "),
            table.replacen(' ', " \t", 3),
            table.replace('\n', " \n\n  "),
            table.trim_end().to_owned(),
            format!("\u{feff}{table}"),
            format!("Trace 3 of the disk\n\n{table}"),
            format!("# from the disk\n{table}# the end\n"),
        ] {
            assert_eq!(requests(&copy), expected, "{copy}");
        }
        assert_eq!(requests(utf16(table)), expected);
        for copy in [table.to_owned(), table.replace(' ', ","), table.replace('\n', " 1\n")] {
            assert_eq!(
                read_with(&copy, json!({ "format": format })).unwrap().0,
                expected,
                "{copy}"
            );
        }
    }
}

#[test]
fn numbers_that_could_mean_something_else_are_refused() {
    for table in [
        "9 1 50\n3 2 50\n7 3 50\n1 4 50\n",
        "1 7 512 1\n2 8 96 0\n3 7 512 1\n",
        "1 get 7\n2 set 7\n",
        "1,512,7\n2,96,8\n",
    ] {
        assert_says(
            read(table).unwrap_err(),
            &["line 1", "no header", "--columns", "time-id-size"],
        );
    }
    assert_says(read_with("a\nb\n", json!({ "format": "lis" })).unwrap_err(), &["not rows of"]);
}

#[test]
fn a_malformed_row_is_named() {
    for (table, row, cause) in [
        (LIS, "9 1000001 0 3", "count in column 2 is not a whole number from 0 to 1000000"),
        (LIS, "9 -1 0 3", "count in column 2"),
        (LIS, "x 1 0 3", "key in column 1"),
        (LIS, "9", "1 of 4 cells, and no count"),
        (TIME_ID_SIZE, "13  7", "2 of 3 cells, and no size"),
        (TIME_ID_SIZE, "13 7 1 1", "4 cells in place of 3"),
    ] {
        assert_says(read(format!("{table}{row}\n")).unwrap_err(), &["line 4", cause]);
    }
    assert_says(read(format!("{TIME_ID_SIZE}13 7")).unwrap().1, &["cut off in line 4"]);
}
