//! The tables in a terminal.

use unicode_width::UnicodeWidthStr;

use crate::user::{SMALL, User};

#[test]
fn the_output_fits_a_hundred_columns_however_much_is_swept() {
    let sweeps = [
        "",
        "--sweep expiration=timer,lazy,periodic,combined,indexed --repeats 3",
        "--set maxmemory=2mb --sweep maxmemory-policy=volatile-random,allkeys-lfu --sweep \
         maxmemory-eviction-tenacity=1,10 --sweep active-expire-effort=1,9 --sweep \
         lazyfree-lazy-eviction=yes,no --sweep version=redis-7.2,valkey-9.1 --repeats 2",
    ];
    for sweep in sweeps {
        let printed = User::with(SMALL).run(&format!("{sweep} --no-charts"));
        assert!(printed.lines().all(|line| line.width() <= 100), "{printed}");
        assert!(!printed.contains('\x1b'), "a pipe gets no colour");
    }
}

#[test]
fn stale_reads_are_shown_and_columns_that_say_nothing_are_not() {
    let printed = User::with(SMALL).run("--sweep expiration=periodic,combined --no-charts");
    assert!(printed.contains("reads") && printed.contains("Fresh"), "{printed}");
    assert!(!printed.contains("Evicted") && !printed.contains("Refused"), "{printed}");
}

#[test]
fn a_winner_is_marked_only_beyond_the_noise() {
    let user = User::with(SMALL);
    let marks =
        |arguments: &str| user.run(&format!("{arguments} --no-charts")).matches(" *").count();
    assert!(marks("--sweep hz=1,500 --repeats 4") > 0);
    assert_eq!(marks("--sweep hz=1,500"), 0, "one seed says nothing of the noise");
    assert_eq!(marks("--sweep traffic.reads.rate=2000,2001 --repeats 4"), 0);
}

#[test]
fn a_lag_is_a_lower_bound_while_keys_still_wait() {
    let user = User::with(SMALL);
    assert!(user.run("--set expiration=lazy --no-charts").contains('≥'));
    assert!(!user.run("--set expiration=timer --no-charts").contains('≥'));
}
