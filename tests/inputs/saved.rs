//! Captures as people save them, and what is never shown of a trace.

use crate::common::User;
use crate::support::*;

const CAPTURE: &str = r#"OK
1700000000.002932 [0 10.0.0.1:5000] "SET" "a:5" "1700000009.000000 [0 x] " "PX" "900"
1700000000.023370 [0 10.0.0.1:5000] "GET" "a:5"
"#;

fn around_each_line(before: &str, after: &str) -> String {
    CAPTURE.lines().map(|line| format!("{before}{line}{after}\n")).collect()
}

#[test]
fn what_tools_add_to_a_capture_is_passed_over_and_counted() {
    let kubectl = "Defaulted container \"redis\" out of: redis, metrics";
    let script = "Script started on 2024-05-01 12:00:00+00:00 [COMMAND=\"redis-cli monitor\"]";
    let terminal = around_each_line("\x1b]0;title\x07\x1b[32m", "\x1b[0m\r");
    for (copy, passed_over) in [
        (format!("{kubectl}\n{CAPTURE}command terminated with exit code 124\n"), "2 lines"),
        (format!("{script}\n{terminal}\nScript done on 2024-05-01\n"), "2 lines"),
        (format!("nohup: ignoring input\n{CAPTURE}"), "1 line"),
        (CAPTURE.replace("900\"\n", "900\"\nError: Connection reset by peer\nOK\n"), "1 line"),
        (CAPTURE.replace("900\"\n", "900\"\n1700000000.003000 [0 a:1] \"GET\" \"aOK\n"), "1 line"),
        (around_each_line("[pod/cache-0/redis] ", ""), ""),
        (around_each_line("\x1b[36mredis-1  | \x1b[0m2024-05-01T12:00:00.123456Z ", ""), ""),
        (around_each_line("12:00:00.123456 [7 main] ", ""), ""),
    ] {
        let (read, description) = read(&copy).unwrap();
        assert_eq!(read, requests(CAPTURE), "{copy}");
        assert_eq!(description.contains("skipped"), !passed_over.is_empty(), "{copy}");
        assert_says(description, &[passed_over]);
    }
}

#[test]
fn a_client_s_message_may_follow_a_line_that_was_cut() {
    let cut = format!("{CAPTURE}1700000001.000000 [0 a:1] \"GET\" \"acommand terminated\nbye\n");
    let (read, description) = read(cut).unwrap();
    assert_eq!(read, requests(CAPTURE));
    assert_says(description, &["cut off in line 4"]);
}

#[test]
fn an_unknown_format_gets_its_first_line_that_does_not_fit() {
    for (text, why) in [
        ("\nsecret\nsecret words\n", "line 3 has spaces"),
        ("1,secret\n2,secret\n", "line 1 has 2 cells"),
        ("{\"secret\": 1}\n", "line 1 looks like JSON"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(why) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn keys_in_the_column_of_ops_are_refused_and_not_shown() {
    let user = User::new();
    for (rows, remedy) in [("1,secret_1,get\n", "op=3,key=2"), ("1,secret_1,a\n", "op=N")] {
        user.write("t.csv", &format!("time,op,key\n{rows}"));
        let told = user.sees("--trace t.csv", 2);
        assert_says(&told, &["line 2", remedy]);
        assert!(!told.to_lowercase().contains("secret"), "{told}");
    }
}

#[test]
fn only_the_names_of_known_commands_are_shown() {
    let line = |name| format!("1700000001.000000 [0 a:1] \"{name}\" \"k\"\n");
    let capture = ["xadd", "json.set", "secret"].map(line).concat();
    let table = "op,key,secret\nxadd,a,1\nget,a,1\nsecret.x,a,1\n".to_owned();
    for (trace, shown) in [(capture, "JSON.SET (1)"), (table, "not used: column 3")] {
        let description = read(trace).unwrap().1;
        assert_says(&description, &[shown, "XADD (1)", "others (1)"]);
        assert!(!description.to_lowercase().contains("secret"), "{description}");
    }
}

#[test]
fn a_cluster_refuses_keys_in_different_slots_unless_clients_split_the_command() {
    let user = User::new();
    let play = |commands: &str, status| {
        let line = |command: &str| {
            let (client, command) = command.split_once('>').unwrap_or(("a:1", command));
            format!("1700000000.000000 [0 {client}] \"{}\"\n", command.replace(' ', "\" \""))
        };
        user.write("t.log", &commands.split(';').map(line).collect::<String>());
        user.sees("--trace t.log --set nodes=3", status)
    };
    let refused = [
        ("SET k1 v;RENAME k1 k2", "line 2: a cluster refuses RENAME"),
        ("MSETNX k1 v k2 v", "MSETNX"),
        ("ZUNIONSTORE k1 1 k2 WEIGHTS 2", "ZUNIONSTORE"),
        ("BLPOP k1 k2 0", "BLPOP"),
        ("XREAD STREAMS k1 k2 0 0", "XREAD"),
        ("EVAL s 2 k1 k2 v", "EVAL"),
        ("EVAL s 1 k1;lua>GET k2", "line 2: a cluster refuses a script"),
        ("MULTI;SET k1 v;b:2>GET other;DEL k2;EXEC", "line 4: a cluster refuses a transaction"),
    ];
    for (commands, cause) in refused {
        assert_says(play(commands, 2), &[cause, "hash tag"]);
    }
    let tagged = refused.map(|(commands, _)| commands).join(";").replace(" k", " {k}");
    play(&format!("{tagged};MSET k1 v k2 v;MGET k1 k2;DEL k1 k2"), 0);
}
