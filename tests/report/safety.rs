//! No output lands on an input, and no failure leaves half a file.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use assert_cmd::assert::{Assert, OutputAssertExt};

use crate::SMALL;
use crate::common::User;

const TRACE: &str = "time,op,key\n0,set,a\n1,get,a\n";
const CHECKED: &str = r#"{ "trace_file": "clean.csv", "expect": ["hit_rate >= 1%"] }"#;

/// Runs a shell script in which `sim` is the program, with the user's `tmp` for temporary files.
fn shell(user: &User, script: &str) -> Assert {
    fs::create_dir_all(user.path("tmp")).unwrap();
    let script = format!("sim() {{ \"$0\" \"$@\"; }}; {script}");
    let mut command = Command::new("bash");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_sim")]);
    command.current_dir(user.path("")).env("TMPDIR", user.path("tmp")).assert()
}

#[track_caller]
fn changes_nothing(user: &User, script: &str, status: i32, why: &str) {
    let before = user.files("");
    let done = shell(user, script).code(status);
    let message = String::from_utf8_lossy(&done.get_output().stderr);
    assert!(message.contains(why), "{script}: {message}");
    assert!(user.files("") == before, "{script}: {:?}", user.files("").keys());
}

#[test]
fn a_check_spares_its_inputs_however_they_are_named() {
    let user = User::with(CHECKED);
    user.write("clean.csv", TRACE);
    user.write("redis.conf", "include more.conf\n");
    user.write("more.conf", "hz 20\n");
    symlink("clean.csv", user.path("soft")).unwrap();
    symlink("absent", user.path("dangling")).unwrap();
    fs::hard_link(user.path("clean.csv"), user.path("hard")).unwrap();
    user.sim("check --scenario mine.json --baseline base.json --update");
    for arguments in [
        "--junit clean.csv",
        "--markdown soft",
        "--junit hard",
        "--junit new/../clean.csv",
        "--junit mine.json",
        "--config redis.conf --junit more.conf",
        "--baseline base.json --markdown ./base.json",
        "--baseline new.json --update --junit ./new.json",
        "--junit absent --markdown dangling",
        "--trace - --junit clean.csv < hard",
        "--trace /dev/stdin --junit clean.csv < clean.csv",
    ] {
        let script = format!("sim check --scenario mine.json {arguments}");
        changes_nothing(&user, &script, 2, "another use");
    }
    changes_nothing(&user, "sim --trace clean.csv >> hard", 2, "standard output");
    assert!(user.sim("check --scenario mine.json --junit /dev/stdout").contains("<testsuites"));
}

#[test]
fn a_rerun_of_run_json_goes_to_a_folder_of_its_own() {
    let user = User::with(SMALL);
    user.run("--no-charts");
    let before = user.files("results/mine");
    user.sim("--scenario results/mine/run.json --no-charts");
    assert_eq!(user.files("results/mine"), before);
    assert_eq!(user.read("results/mine-rerun/summary.csv"), user.read("results/mine/summary.csv"));
}

#[test]
fn a_results_folder_spares_an_input_that_it_would_replace_or_remove() {
    let user = User::with(SMALL);
    user.run("--out out --no-charts --notifications");
    changes_nothing(&user, "sim --scenario out/run.json --out out --seed 2", 2, "another use");
    // The rerun has no log of its own, so it would remove this one.
    user.write("out/notifications.csv", TRACE);
    changes_nothing(&user, "sim --trace - --out out < out/notifications.csv", 2, "another use");
    // It is refused before it is read, or the fault would be that it is no dump.
    changes_nothing(&user, "sim --dump out/summary.csv --out new/../out", 2, "another use");

    let tune = "tune --scenario mine.json --vary hz=1..2 --goal 'hit_rate>=0%' --no-charts --out t";
    user.sim(tune);
    user.write("t/tune.json", "hz 20\n");
    changes_nothing(&user, &format!("sim {tune} --config t/tune.json"), 2, "another use");
}

#[test]
fn a_write_that_fails_leaves_no_half_file() {
    let user = User::with(CHECKED);
    user.write("clean.csv", TRACE);
    user.write("old.xml", "earlier");
    for arguments in [
        "check --scenario mine.json --junit old.xml",
        "check --scenario mine.json --markdown new.md",
        "check --scenario mine.json --baseline base.json --update",
        "init new.json",
        "--scenario mine.json --out out",
    ] {
        changes_nothing(&user, &format!("ulimit -f 0; sim {arguments}"), 3, "cannot write");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_trace_that_outgrows_the_memory_is_refused_with_the_remedy() {
    let user = User::new();
    // With -v an allocation fails. With -m, as in a container, none does.
    for limit in ["-v 150000", "-m 100000"] {
        for arguments in ["--trace - --out out", "--trace - --repeats 2 --out out", "init --from -"]
        {
            let script = format!("ulimit {limit}; seq 1 5000000 | sim {arguments}");
            changes_nothing(&user, &script, 2, "--scale");
            assert!(!user.path("out").exists());
        }
        let advised = "sim --trace - --scale 1/100 --no-charts --out sampled";
        shell(&user, &format!("ulimit {limit}; seq 1 5000000 | {advised}")).success();
    }
}
