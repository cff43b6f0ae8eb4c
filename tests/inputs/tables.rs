//! CSV, key lists, and Twitter's and Meta's traces.

use serde_json::json;
use sim::command::{Command, Presence, Read, Ttl, Value};
use sim::units::{MILLISECOND, SECOND};

use crate::support::*;

const TABLE: &str = "time,op,key,size,ttl\n10,set,a b,200,60\n10,get,a b,,\n11.5,del,c,,\n";

fn refilled(size: u32, ttl: Ttl) -> Command {
    Command::Get(Read::refilling(Value::text(size), ttl))
}

#[test]
fn columns_are_found_by_name() {
    let (read, description) = read(TABLE).unwrap();
    let rows: Vec<_> = read.iter().map(|it| (it.at / MILLISECOND, it.key, it.command)).collect();
    let write = Command::set(Value::text(200), Ttl::In(60_000));
    assert_eq!(
        rows,
        [(0, key("a b"), write), (500, key("a b"), Command::GET), (1500, key("c"), Command::Del)]
    );
    assert_says(description, &["time=1,op=2,key=3,size=4,ttl=5", "--refill never"]);
}

#[test]
fn a_table_reads_alike_however_it_was_saved() {
    let quoted: String =
        TABLE.lines().map(|row| format!("\"{}\"\n", row.replace(',', "\",\""))).collect();
    let dated =
        TABLE.replace("10,", "2024-05-01T14:00:10+02:00,").replace("11.5", "2024-05-01 12:00:11.5");
    let copies = [
        TABLE.replace('\n', "\r\n"),
        TABLE.replace('\n', "\r"),
        TABLE.replace(',', "\t"),
        TABLE.replace(',', ", "),
        TABLE.replace(',', ";").replace('.', ","),
        TABLE.replace('\n', ",,\n,,,,,,\n"),
        TABLE.trim_end().to_owned(),
        TABLE
            .replace("time,op,key,size,ttl", "Timestamp,Command,Key,Value Size,TTL (s)")
            .replace("set", "SET"),
        TABLE.replace("ttl", "ttl_ms").replace(",60", ",60000"),
        TABLE.replace(",200,60", ",2e2,1m"),
        TABLE.replace("\n11", "\ntime,op,key,size,ttl\n11"),
        format!("\u{feff}sep=,\nCache key log\n\n{TABLE}"),
        quoted,
        dated,
    ];
    for copy in copies {
        assert_eq!(requests(&copy), requests(TABLE), "{copy}");
    }
    assert_eq!(requests(utf16(TABLE)), requests(TABLE));
}

#[test]
fn columns_can_be_given_by_number_or_title() {
    let by = |trace: &str, columns| read_with(trace, json!({ "columns": columns })).unwrap().0;
    let rows = "10,512,cart:41\n11,96,\"a,\"\"b\"\n";
    let read = by(rows, "time=1,key=3,size=2");
    assert_eq!(
        (read[1].at, read[1].key, read[1].command),
        (SECOND, key("a,\"b"), refilled(96, Ttl::Clear))
    );
    let titled = format!("moment,weight,thing\n{rows}");
    assert_eq!(by(&titled, "time-col=1,obj-id-col=3,obj-size-col=2"), read);
    assert_eq!(by(&titled, "time=moment,key=Thing,size=weight"), read);
}

#[test]
fn a_list_of_keys_arrives_at_the_rate_and_is_refilled() {
    let read = requests("a\n\nb\na\n");
    let rows: Vec<_> = read.iter().map(|it| (it.at, it.key)).collect();
    assert_eq!(rows, [(0, key("a")), (SECOND / 10_000, key("b")), (SECOND / 5000, key("a"))]);
    assert_eq!(read[0].command, refilled(100, Ttl::Clear));
    assert_eq!(read_with("a\nb\n", json!({ "rate": 4 })).unwrap().0[1].at, SECOND / 4);
}

#[test]
fn twitter_s_reads_are_refilled_only_if_they_hit_in_production() {
    let read = requests(
        "0,u:1,9,0,4,get,0\n0,u:1,9,180,4,add,3600\n2,u:1,9,189,4,gets,0\n2,l:7,8,13,64,11,incr,0\n",
    );
    let add = Command::Set {
        value: Value::text(180),
        ttl: Ttl::In(3_600_000),
        only_if: Presence::Absent,
        digest: Default::default(),
        get: false,
    };
    let commands: Vec<_> = read.iter().map(|request| request.command).collect();
    assert_eq!(
        commands,
        [
            Command::GET,
            add,
            refilled(189, Ttl::In(3_600_000)),
            Command::Incr { create: false, step: None }
        ]
    );
    assert_eq!(({ read[3].key.hash }, read[3].key.size), (key("l:7,8").hash, 13));
}

#[test]
fn a_row_of_meta_s_stands_for_several_requests() {
    let (read, description) =
        read("key,op,size,op_count,key_size\n77,GET,30,3,40\n77,DELETE,0,1,40\n").unwrap();
    let commands: Vec<_> = read.iter().map(|request| request.command).collect();
    assert_eq!(commands, [vec![refilled(30, Ttl::Clear); 3], vec![Command::Del]].concat());
    assert_says(description, &["Meta kvcache trace, 2 rows", "GET 75.0%"]);
}

#[test]
fn a_malformed_row_is_named_but_not_shown() {
    for (row, cause) in [
        ("12,get", "2 of 5 cells"),
        ("12,get,secret,too,many,cells", "6 cells in place of 5"),
        ("secret,get,a,1,1", "time in column 1"),
        ("12,get,a,secret,1", "size in column 4"),
        ("12,get,a,-1,1", "size in column 4"),
        ("12,get,a,1.024,1", "size in column 4"),
        ("12,set,a,1,\"3,600\"", "ttl in column 5"),
        ("12,secret:1,a,1,1", "op in column 2"),
        ("12,get,,1,1", "key in column 3"),
        ("12,get,\"secret,1,1", "not closed"),
    ] {
        let error = read(format!("{TABLE}{row}\n13,get,a,,\n")).unwrap_err().to_string();
        assert_says(&error, &["line 5", cause]);
        assert!(!error.contains("secret"), "{error}");
    }
}

#[test]
fn rows_out_of_order_are_put_in_order() {
    let (read, description) = read("time,key\n1,a\n5,b\n3,c\n6,d\n").unwrap();
    assert_eq!(
        read.iter().map(|it| it.at / MILLISECOND).collect::<Vec<_>>(),
        [0, 2000, 4000, 5000]
    );
    assert_says(description, &["played in order of time"]);
}

#[test]
fn lines_are_counted_across_blocks() {
    let trace = format!("time,key\r\n{}x,a\r\n", "1,ab\r\n".repeat(100_000));
    assert_says(read(trace).unwrap_err(), &["line 100002:"]);
}

#[test]
fn unix_times_in_milliseconds_are_recognised() {
    let (read, description) = read("time,key\n1700000000000,a\n1700000001500,b\n").unwrap();
    assert_eq!(read[1].at, 1500 * MILLISECOND);
    assert_says(description, &["Unix times in ms"]);
}

#[test]
fn a_table_of_which_no_op_is_understood_is_refused() {
    let table = |ops: [&str; 3]| format!("op,key\n{}", ops.map(|op| format!("{op},a\n")).concat());
    for (ops, seen) in [
        (["POST", "head", "post"], "holds: HEAD, POST."),
        (["hset", "lpush", "secret"], "holds: HSET, LPUSH, unknown words"),
        (["secret", "secret", "secret"], "holds: unknown words"),
        (["28", "2a", "28"], "holds: numbers."),
    ] {
        let error = read(table(ops)).unwrap_err().to_string();
        assert_says(&error, &["column 1", seen, "get, set", "--columns op=none"]);
        assert!(!error.to_lowercase().contains("secret"), "{error}");
        assert_eq!(read_with(table(ops), json!({ "columns": "op=none" })).unwrap().0.len(), 3);
    }
    assert_eq!(requests(table(["hset", "ping", "get"])).len(), 3);
}
