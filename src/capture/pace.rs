//! Keeps the load on a server low, and notices when it slows down.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use super::connection::{Connection, Fault};

/// The most keys that are sampled in a second.
pub const KEYS_PER_SECOND: u32 = 4000;
/// The share of the time that the server is to spend on the sample.
const DUTY: f64 = 0.03;
/// The part of even an empty round trip that is the server's work.
const WAKING: Duration = Duration::from_micros(50);
/// A server has slowed down if its replies take twice the usual time and this much more.
const SLOWER_BY: Duration = Duration::from_millis(50);
/// Judgements go by the median of this many measurements, so that one late reply changes nothing.
const WINDOW: usize = 5;

/// The latest measurements of one kind.
#[derive(Default)]
struct Recent(VecDeque<Duration>);

impl Recent {
    /// Adds one, and gives the median.
    fn add(&mut self, measured: Duration) -> Duration {
        self.0.push_front(measured);
        self.0.truncate(WINDOW);
        let mut sorted = Vec::from(self.0.clone());
        sorted.sort();
        sorted[(sorted.len() - 1) / 2]
    }
}

/// What the times of a server's replies tell.
pub struct Pace {
    /// The round trip before any work was asked of it.
    usual: Duration,
    latencies: Recent,
    work: Recent,
    /// The server's time on the present batch.
    spent: Duration,
}

impl Pace {
    pub fn measure(connection: &mut Connection) -> io::Result<Self> {
        let (mut latencies, mut usual) = (Recent::default(), Duration::ZERO);
        for _ in 0..WINDOW {
            connection.ask(&["PING"])?;
            usual = latencies.add(connection.latency);
        }
        Ok(Self { usual, latencies, work: Recent::default(), spent: Duration::ZERO })
    }

    /// Takes the time of a reply. Fails if the server has slowed down.
    pub fn observe(&mut self, latency: Duration) -> Result<(), Fault> {
        self.spent += latency.saturating_sub(self.usual.saturating_sub(WAKING));
        let is_slow = self.latencies.add(latency) > self.usual * 2 + SLOWER_BY;
        if is_slow { Err(Fault::Slow) } else { Ok(()) }
    }

    /// The time from the start of a batch that met this many keys to the start of the next.
    pub fn period(&mut self, keys: u64) -> Duration {
        let for_work = self.work.add(std::mem::take(&mut self.spent)).div_f64(DUTY);
        let for_keys = Duration::from_secs_f64(keys as f64 / f64::from(KEYS_PER_SECOND));
        for_work.max(for_keys).min(Duration::from_secs(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(usual: Duration) -> Pace {
        let latencies = Recent([usual; WINDOW].into());
        Pace { usual, latencies, work: Recent::default(), spent: Duration::ZERO }
    }

    #[test]
    fn only_a_run_of_late_replies_stops_the_work() {
        let mut pace = pace(Duration::from_millis(1));
        let late = [1, 900, 1, 1, 1, 1, 60, 60, 60].map(Duration::from_millis);
        let stops = late.map(|latency| pace.observe(latency).is_err());
        assert_eq!(stops.iter().position(|&stop| stop), Some(8));
    }

    #[test]
    fn costly_batches_are_further_apart() {
        let mut pace = pace(Duration::ZERO);
        pace.observe(Duration::from_millis(3)).unwrap();
        assert_eq!(pace.period(40).as_millis(), 100);
        assert_eq!(pace.period(40).as_millis(), 10);
    }
}
