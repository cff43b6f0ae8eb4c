//! Resident memory, against hand calculations.

use sim::measure::Row;
use sim::scenario::Scenario;

use crate::{assert_near, scenario, summary, with};

const MIB: f64 = (1 << 20) as f64;

/// 40,000 values that take 1,024 bytes, four to a slab, of which a random `lasting` in 100 stay.
fn wave(lasting: u32) -> Scenario {
    let keys = format!(
        r#""keys": {{ "a": {{ "count": 40000, "value_size": 1000, "preload": true,
            "ttl": {{ "1s": {}, "none": {lasting} }} }} }}, "server": {{ "version": "7.2" }}"#,
        100 - lasting
    );
    with(scenario(&keys), &[("duration", "30s"), ("sample_every", "1s"), ("expiration", "timer")])
}

fn figure(row: &Row, name: &str) -> f64 {
    row.get(name).unwrap()
}

fn waste(row: &Row) -> f64 {
    figure(row, "allocator_active_end") - figure(row, "used_memory_end")
}

#[test]
fn survivors_pin_their_slabs_at_any_scale() {
    // A slab stays unless all four of its values go. Of the 64 bytes of small allocations that each
    // key had, all slabs stay.
    let pinned = |keys: f64| keys * (1024.0 * (1.0 - 0.8_f64.powi(4) - 0.2) + 88.0 - 0.2 * 64.0);
    let row = summary(&wave(20));
    assert_near(waste(&row), pinned(40_000.0), 0.04);
    assert_near(figure(&row, "pinned_bytes_end"), pinned(40_000.0), 0.04);
    let large = with(wave(20), &[("keys.a.count", "400000")]);
    assert_near(waste(&summary(&large)), pinned(400_000.0), 0.04);
    assert_near(waste(&summary(&with(large, &[("scale", "1/10")]))), pinned(400_000.0), 0.04);
}

#[test]
fn free_pages_go_back_over_ten_seconds() {
    let run = sim::study::run(&wave(0)).unwrap().runs.remove(0).measured;
    let rss = |second: usize| figure(&run.series[second], "used_memory_rss");
    let freed = rss(0) - rss(30);
    assert_near(freed, 40_000.0 * 1100.0, 0.1);
    assert_near(rss(2) - rss(30), freed, 0.02);
    assert_near(rss(6) - rss(30), freed / 2.0, 0.1);
    assert_near(rss(12), rss(30), 0.01);
}

#[test]
fn defragmentation_frees_pinned_slabs_once_the_waste_is_worth_it() {
    let on = with(wave(20), &[("activedefrag", "yes")]);
    assert_eq!(figure(&summary(&on), "defrag_cpu_ms"), 0.0);
    let on = with(on, &[("active-defrag-ignore-bytes", "1mb")]);
    let row = summary(&on);
    assert!(waste(&row) < 2.0 * MIB, "{}", waste(&row));
    assert!((1.0..=25.1).contains(&figure(&row, "stall_defrag_ms")));
    let sliced = summary(&with(on, &[("version", "valkey-9.1")]));
    assert!(waste(&sliced) < 2.0 * MIB, "{}", waste(&sliced));
    assert_eq!(figure(&sliced, "stall_defrag_ms"), 0.5);
}

#[test]
fn a_restart_packs_the_heap() {
    let events = r#"[{ "at": "10s", "do": "bgsave" }, { "at": "20s", "do": "restart" }]"#;
    assert!(waste(&summary(&with(wave(20), &[("events", events)]))) < MIB);
}

#[test]
fn a_snapshot_copies_the_pages_that_are_written_while_it_runs() {
    let row = summary(&scenario(
        r#""keys": { "a": { "count": 40000, "value_size": 1000, "preload": true } },
        "traffic": { "t": { "op": "set", "rate": 1000, "arrivals": "even" } },
        "events": [{ "at": "1s", "do": "bgsave" }], "server": { "version": "7.2" },
        "costs": { "save_item_ns": 125000, "child_bytes": 0 }"#,
    ));
    // 5,000 writes fall on the pages of the values, of the entries and names, and of the objects.
    let copied = |bytes_per_key: f64| {
        let pages = 40_000.0 * bytes_per_key / 4096.0;
        4096.0 * pages * (1.0 - (-5000.0 / pages).exp())
    };
    let expected = copied(1024.0) + copied(48.0) + copied(16.0);
    assert_near(figure(&row, "cow_bytes_peak"), expected, 0.05);
    assert_near(
        figure(&row, "memory_needed_bytes"),
        figure(&row, "used_memory_rss_peak") + expected,
        0.02,
    );
}

#[test]
fn an_allocator_that_is_not_modelled_has_no_figures() {
    let row = summary(&with(wave(20), &[("allocator", "libc")]));
    for name in
        ["allocator_active_peak", "used_memory_rss_peak", "cow_bytes_peak", "memory_needed_bytes"]
    {
        assert_eq!(row.get(name), None, "{name}");
    }
}
