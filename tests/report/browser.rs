//! The report in a real browser, and users' text in every file.

use std::process::Command;

use crate::SMALL;
use crate::common::User;

const AWKWARD: &str = r#"{
  "description": "</title><script>console.error('ran')</script><img src='stray.png'>",
  "duration": "4s",
  "keys": {
    "<script>": { "count": 2000, "ttl": "1s", "preload": true },
    "=1+1": { "count": 2000, "ttl": "2s", "preload": true },
    "会话": { "count": 2000, "ttl": "3s", "preload": true }
  },
  "traffic": { "reads": { "keys": "会话", "op": "get", "rate": 1000 } },
  "sweep": { "keys.<script>.ttl": ["1s", "2s"], "traffic.reads.keys": ["<script>", "=1+1", "会话"] }
}"#;

/// What Chromium made of a page.
struct Visit {
    dom: String,
    console: Vec<String>,
    /// What the page asked for besides itself.
    requests: Vec<String>,
}

/// Opens a page, or says why not. The browser can reach no host.
fn visit(user: &User, page: &str) -> Option<Visit> {
    let names = ["chromium", "chromium-browser", "google-chrome"];
    let is_installed = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let Some(browser) = names.into_iter().find(is_installed) else {
        assert!(std::env::var_os("CI").is_none(), "CI must install chromium");
        // Written past the test harness, which hides what passing tests print.
        let skipped = b"skipped: the report was not opened, as there is no chromium\n";
        std::io::Write::write_all(&mut std::io::stderr(), skipped).unwrap();
        return None;
    };
    let output = Command::new(browser)
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
        ])
        .args(["--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr", "--dump-dom"])
        .arg(format!("--user-data-dir={}", user.path("profile").display()))
        .arg(format!("--log-net-log={}", user.path("network.json").display()))
        .arg(format!("file://{}", user.path(page).display()))
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    // The browser's own requests have no initiator; those of a local page have the origin "null".
    let is_the_pages = |line: &&str| line.contains(r#""initiator":"null""#);
    Some(Visit {
        dom: String::from_utf8(output.stdout).unwrap(),
        console: log.lines().filter(|line| line.contains(":CONSOLE")).map(String::from).collect(),
        requests: user
            .read("network.json")
            .lines()
            .filter(is_the_pages)
            .map(String::from)
            .collect(),
    })
}

#[test]
fn the_report_shows_its_charts_without_errors_or_requests() {
    let user = User::new();
    user.sim("--scenario cold_keys --set expiration=combined --sweep hz=1,10,100,500 --repeats 5 --set duration=2m --out out");
    let charts = user.files("out/charts").len() / 2;
    // Alone in a folder, it can lean on no other file.
    user.write("alone/report.html", &user.read("out/report.html"));
    let Some(page) = visit(&user, "alone/report.html") else { return };
    assert!(charts >= 6);
    assert_eq!(page.dom.matches("<svg ").count(), 2 * charts);
    for text in ["Going from hz=10 to hz=100 improves", "Mean stale memory against hz", "±"] {
        assert!(page.dom.contains(text), "{text}");
    }
    assert_eq!((page.console, page.requests), (vec![], vec![]));
}

/// Opens every fold of a report that is `width` pixels wide. Gives by how much the page is wider
/// than that, and the height in pixels of the smallest text on a chart.
fn overflow_and_smallest_text(user: &User, report: &str, width: u32) -> Option<(f64, f64)> {
    const MEASURE: &str = "onload = () => {
        const page = frames[0].document;
        page.querySelectorAll('details').forEach(it => it.open = true);
        const texts = [...page.querySelectorAll('svg text')].filter(it => it.getClientRects().length);
        const size = it => it.getAttribute('font-size') * Math.hypot(it.getScreenCTM().a, it.getScreenCTM().b);
        const { scrollWidth, clientWidth } = page.documentElement;
        document.body.textContent = `|${scrollWidth - clientWidth}|${Math.min(...texts.map(size))}|`;
    }";
    // A headless window cannot be as narrow as a phone, but a frame can.
    let report = user.read(report).replace('&', "&amp;").replace('"', "&quot;");
    let frame = format!(r#"<iframe width="{width}" srcdoc="{report}"></iframe>"#);
    user.write("frame.html", &format!("<meta charset=utf-8><script>{MEASURE}</script>{frame}"));
    let dom = visit(user, "frame.html")?.dom;
    let mut figures = dom.rsplit('|').skip(1).map(|it| it.parse().unwrap());
    figures.next().zip(figures.next()).map(|(text, overflow)| (overflow, text))
}

#[test]
fn the_report_fits_a_phone_and_its_charts_stay_legible() {
    let user = User::with(&SMALL.replace("short", &"a_long_name".repeat(8)));
    user.run("--sweep expiration=lazy,combined,indexed --out out");
    // The frame's scroll bar takes 15 pixels.
    let Some((overflow, text)) = overflow_and_smallest_text(&user, "out/report.html", 375) else {
        return;
    };
    assert!(overflow == 0.0 && (11.0..16.0).contains(&text), "{overflow} {text}");
}

#[test]
fn the_browser_would_show_an_error_or_a_request() {
    let user = User::with(SMALL);
    user.write("bad.html", "<script>fail()</script><img src='http://sim.invalid/stray.png'>");
    let Some(page) = visit(&user, "bad.html") else { return };
    assert!(page.console.iter().any(|line| line.contains("fail is not defined")));
    assert!(page.requests.iter().any(|line| line.contains("stray.png")));
}

#[test]
fn awkward_names_stay_text() {
    let user = User::with(AWKWARD);
    assert!(user.run("--out out").contains("会话"));
    assert_eq!(user.column("out/groups.csv", "group")[..3], ["<script>", "'=1+1", "会话"]);
    assert_eq!(user.column("out/summary.csv", "traffic.reads.keys")[1], "'=1+1");
    for file in ["report.html", "report.md", "charts/fresh_hit_rate_over_time.svg"] {
        let text = user.read(&format!("out/{file}"));
        assert!(!text.contains("<script") && !text.contains("<img"), "{file}");
        assert!(text.contains("=1+1") && text.contains("会话"), "{file}");
    }
    let Some(page) = visit(&user, "out/report.html") else { return };
    assert!(page.dom.contains(r#"<td class="name">&lt;script&gt;</td>"#));
    assert_eq!((page.console, page.requests), (vec![], vec![]));
}
