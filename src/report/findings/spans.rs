//! The round spans of time that remedies use. All are in seconds.

use crate::units::{SECOND, exact_span};

const DAY_S: f64 = 86_400.0;
const ROUND: [u32; 16] =
    [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21_600, 43_200];

/// The first round span of at least these seconds.
pub fn round_up(seconds: f64) -> f64 {
    let round = ROUND.into_iter().map(f64::from).find(|&round| round >= seconds);
    round.unwrap_or((seconds / DAY_S).ceil() * DAY_S)
}

/// The last round span of at most these seconds, or one second.
pub fn round_down(seconds: f64) -> f64 {
    let round = ROUND.into_iter().map(f64::from).rfind(|&round| round <= seconds);
    round.unwrap_or(1.0).max((seconds / DAY_S).floor() * DAY_S)
}

/// As `--set` takes it: `5m`.
pub fn exact(seconds: f64) -> String {
    exact_span((seconds as u64).saturating_mul(SECOND))
}

/// For a sentence: `5 min`.
pub fn in_words(seconds: f64) -> String {
    let exact = exact(seconds);
    let (number, unit) = exact.split_at(exact.len() - 1);
    format!("{number} {}", if unit == "m" { "min" } else { unit })
}
