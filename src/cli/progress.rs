//! Shows on stderr how far a long job has come.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal;

/// A job that is over sooner shows nothing.
const SHOW_AFTER: Duration = Duration::from_millis(700);
/// Without a terminal, the time between lines.
const LINE_EVERY: Duration = Duration::from_secs(10);
const STEPS: u64 = 1000;

/// A bar on a terminal, and an occasional line elsewhere. The bar is wiped when this is dropped.
pub struct ProgressDisplay {
    bar: ProgressBar,
    label: String,
    started: Instant,
    lines_written: AtomicU64,
}

impl ProgressDisplay {
    /// `label` says what is going on, such as "simulating".
    pub fn new(label: &str) -> Self {
        let style = ProgressStyle::with_template("{msg} {bar:40} {percent:>3}%, {eta} left");
        let bar = ProgressBar::new(STEPS).with_message(label.to_owned());
        let bar = bar.with_style(style.expect("the template is valid"));
        Self { bar, label: label.to_owned(), started: Instant::now(), lines_written: 0.into() }
    }

    /// Reports the share done, from 0 to 1. Any thread may call it, and often.
    pub fn set(&self, done: f64) {
        let elapsed = self.started.elapsed();
        let lines_due = elapsed.as_secs() / LINE_EVERY.as_secs();
        if !self.bar.is_hidden() && elapsed > SHOW_AFTER {
            self.bar.set_position((done * STEPS as f64) as u64);
        } else if self.lines_written.fetch_max(lines_due, Relaxed) < lines_due {
            let percent = done * 100.0;
            terminal::note(format!("{}: {percent:.0}% after {} s", self.label, elapsed.as_secs()));
        }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
