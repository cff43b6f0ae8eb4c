//! What a report opens with, and what it folds away.

use crate::SMALL;
use crate::common::User;

/// The part of the Markdown that shows before anything is unfolded.
fn unfolded(user: &User) -> String {
    user.read("out/report.md").split("<details>").next().unwrap().to_owned()
}

fn leading_charts(user: &User) -> Vec<String> {
    let name = |link: &str| link.split_once(".png").unwrap().0.to_owned();
    unfolded(user).split("](charts/").skip(1).map(name).collect()
}

#[test]
fn a_report_opens_with_the_answer_and_what_to_change() {
    let user = User::with(
        r#"{ "duration": "6s", "keys": { "a": { "count": 200000, "ttl": "1s", "preload": true },
          "b": { "count": 10, "preload": true } } }"#,
    );
    let json: serde_json::Value =
        serde_json::from_str(&user.run("--json --notifications --set hz=9 --out out")).unwrap();
    let opening = unfolded(&user);
    let (answer, rest) = opening.split_once("## Recommendation").unwrap();
    assert!(answer.contains(json["answer"][0].as_str().unwrap()), "{answer}");
    let (advice, _) = rest.split_once("## Results").unwrap();
    assert!(advice.contains("Raise hz to 100"), "{advice}");
    assert!(advice.contains("\nsim advise --scenario mine.json --set hz=9\n"), "{advice}");
    let page = user.read("out/report.html");
    assert!(!page.contains('`') && page.contains("<code>a</code>"));
}

#[test]
fn a_healthy_server_is_told_that_nothing_needs_to_change() {
    let user =
        User::with(r#"{ "duration": "4s", "keys": { "a": { "count": 99, "preload": true } } }"#);
    user.run("--out out");
    assert!(unfolded(&user).contains("Nothing needs to change"));
}

#[test]
fn the_leading_charts_are_those_of_the_metrics_that_answer_the_question() {
    let asking = |metrics: &str, sweep: &str| {
        let user = User::with(&SMALL.replacen('{', &format!(r#"{{ "metrics": {metrics},"#), 1));
        user.run(&format!("--sweep {sweep} --out out"));
        let charts = leading_charts(&user);
        assert!(charts.iter().all(|name| user.path(&format!("out/charts/{name}.png")).exists()));
        charts
    };
    let stale = r#"["stale_bytes_mean", "stale_bytes_peak", "expire_cpu_pct"]"#;
    assert_eq!(asking(stale, "hz=1,10,100"), ["stale_bytes_mean", "expire_cpu_pct"]);
    assert_eq!(
        asking(stale, "expiration=lazy,combined"),
        ["stale_bytes_over_time", "stale_memory_against_cpu"]
    );
    assert_eq!(asking(r#"["keys_end"]"#, "expiration=lazy,timer"), ["keys_over_time", "keys_end"]);
}

#[test]
fn a_users_keys_are_drawn_by_pattern_with_the_biggest_first() {
    let user = User::new();
    let row = |it| format!("0,set,cart:{it},100,\n0,set,page:{it},2000,1\n");
    let rows = String::from_iter((0..200).map(row));
    user.write("mine.csv", &format!("time,op,key,size,ttl\n{rows}3,get,cart:1,,\n"));
    user.sim("--trace mine.csv --set expiration=lazy --out out");
    assert_eq!(leading_charts(&user)[0], "memory_by_key_pattern");
    let chart = user.read("out/charts/memory_by_key_pattern.svg");
    assert!(chart.find("page:").unwrap() < chart.find("cart:").unwrap());
    // Every page expires unread, and no cart does.
    let shares = chart.lines().filter_map(|line| line.strip_suffix("% stale")?.rsplit(' ').next());
    let shares = Vec::from_iter(shares.map(|it| it.parse::<u32>().unwrap()));
    assert!(matches!(shares[..], [95..=100]), "{shares:?}");
}
