//! Clients that block on lists and streams, as a capture shows them.

use crate::common::User;

/// A column's last figure, after commands that are each a client's name and words, 100 ms apart.
fn at_end(column: &str, commands: &[&str]) -> f64 {
    let line = |(at, command): (u64, &&str)| {
        let (client, words) = command.split_once(' ').unwrap();
        let (seconds, words) = (1_700_000_000 + at / 10, words.replace(' ', "\" \""));
        format!("{seconds}.{}00000 [0 {client}] \"{words}\"\n", at % 10)
    };
    let user = User::new();
    user.write("capture.log", &(0..).zip(commands).map(line).collect::<String>());
    user.sim("--trace capture.log --out out --no-charts");
    user.column("out/timeseries.csv", column).last().unwrap().parse().unwrap()
}

#[test]
fn a_later_push_serves_the_clients_that_still_wait() {
    let cases: &[(&[&str], f64)] = &[
        (&["a BRPOP p q 0", "b LPUSH q 1"], 0.0),
        (&["a BRPOP q 0", "c BRPOP q 0", "b LPUSH q 1 2"], 0.0),
        (&["a BRPOP p q 0", "b LPUSH q 1", "b LPUSH p 1"], 1.0),
        (&["a BRPOP q 0.05", "b LPUSH q 1"], 1.0),
        (&["a BRPOP q 0", "a BRPOP p 0", "b LPUSH q 1"], 1.0),
        (&["a MULTI", "a BRPOP q 0", "a EXEC", "b LPUSH q 1"], 1.0),
        (&["a BLMOVE p q LEFT LEFT 0", "c BLPOP q 0", "b LPUSH p 1"], 0.0),
        (&["a BLPOP q 0", "b LPUSH p 1", "b RENAME p q"], 0.0),
        (&["a BLPOP q 0", "b SADD q 1"], 1.0),
        // The transaction takes its own element before the client that waits can.
        (&["a BLPOP q 0", "b MULTI", "b LPUSH q 1", "b RPOPLPUSH q p", "b EXEC"], 1.0),
    ];
    for &(commands, keys) in cases {
        assert_eq!(at_end("keys", commands), keys, "{commands:?}");
    }
}

#[test]
fn an_entry_that_a_blocked_consumer_gets_is_pending_as_if_it_had_come_first() {
    let (create, add) = ("b XGROUP CREATE s g $ MKSTREAM", "b XADD s * field value");
    let read = "a XREADGROUP GROUP g c BLOCK 0 STREAMS s >";
    let blocked = at_end("data_bytes", &[create, read, add]);
    assert_eq!(blocked, at_end("data_bytes", &[create, add, read]));
    // Measured on Redis 7.2.
    assert_eq!(blocked - at_end("data_bytes", &[create, &read.replace('0', "50"), add]), 104.0);
}
