//! A run in a folder that already has files, and runs that cannot finish.

use std::process::{Command, Stdio};

use assert_cmd::assert::OutputAssertExt;

use crate::SMALL;
use crate::common::User;

#[test]
fn a_rerun_leaves_the_users_files_and_none_of_the_earlier_runs() {
    let user = User::with(SMALL);
    user.run("--sweep hz=1,10,100 --out out");
    user.sim("plot out --metric keys");
    user.write("out/nodes.csv", "mine");
    user.write("out/charts/sketch.svg", "mine");
    user.run("--out out --no-charts");
    user.run("--out fresh --no-charts");
    let mut expected = user.files("fresh");
    expected.extend(["nodes.csv", "charts/sketch.svg"].map(|name| (name.into(), b"mine".into())));
    assert!(user.files("out") == expected, "{:?}", user.files("out").keys());
}

#[test]
fn a_users_file_of_the_same_name_stops_the_run() {
    for name in ["summary.csv", "report.html", "charts/stale_bytes_over_time.png", "charts"] {
        let user = User::with(SMALL);
        user.write(&format!("out/{name}"), "mine");
        user.is_refused("--scenario mine.json --out out", 2, "sim did not write it");
        assert_eq!(user.files("out"), [(name.into(), b"mine".into())].into());
    }
}

#[test]
fn a_result_that_the_user_has_edited_is_kept() {
    let user = User::with(SMALL);
    user.run("--out out");
    user.write("out/report.md", "my remarks");
    user.run("--out out");
    assert_eq!(user.read("out/report.edited-1.md"), "my remarks");
    assert!(user.read("out/report.md").contains("A small cache"));
}

#[test]
fn a_folder_that_cannot_be_made_fails_before_a_run_of_years() {
    let user = User::with(SMALL);
    let years = "--set duration=900d --set sample_every=1d";
    user.is_refused(
        &format!("--scenario mine.json {years} --out mine.json/out"),
        3,
        "cannot write",
    );
}

#[test]
fn a_write_that_fails_leaves_the_earlier_results_whole() {
    let user = User::with(SMALL);
    user.run("--out out");
    let before = user.files("out");
    // A limit on the size of files stands in for a full disk. The CSV files fit; a PNG does not.
    let script = "ulimit -f 60; exec \"$0\" --scenario mine.json --seed 2 --out out";
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_sim")]).current_dir(user.path(""));
    limited.assert().code(3);
    assert!(user.files("out") == before);
}

#[test]
fn what_a_killed_run_left_behind_is_cleared_away() {
    let user = User::with(SMALL);
    user.write("out/.sim-staging/summary.csv", "half a fi");
    user.run("--out out --no-charts");
    assert!(!user.path("out/.sim-staging").exists());
}

#[test]
fn a_closed_pipe_is_no_error_and_the_files_are_still_written() {
    let user = User::with(SMALL);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = user.command("--scenario mine.json --out out --no-charts");
    command.stdout(writer).stderr(Stdio::piped()).assert().success().stderr("");
    assert!(user.path("out/summary.csv").exists());
}
