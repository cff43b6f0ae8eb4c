use sim::command::{Command, Read, Request, Ttl};
use sim::engine::{Servers, Setup, Strategies};
use sim::measure::Row;
use sim::random::{Purpose, Random};

use crate::rig::*;

/// A minute of cache-aside traffic whose keys come whole, as a trace's do. None is hot, so a
/// sample by hash will do.
fn summary(pairs: &str, scale: u64) -> Row {
    let setup = Setup { scale, duration: Some(ms(60_000)), ..Setup::new(settings(pairs)) };
    let (hasher, mut random) = (setup.hasher(), Random::new(1, Purpose::Traffic, 0));
    let read = Command::Get(Read::refilling(VALUE, Ttl::In(15_000)));
    let requests = (0..900_000).map(|step| {
        let popularity = 1 << (17 + random.below(4));
        Request::new(step * 66_666, hasher.numbered(random.below(popularity), 20, 0), read)
    });
    let mut servers = Servers::new(setup, &Strategies::default()).unwrap();
    servers.serve(&requests.collect::<Vec<_>>());
    servers.finish().summary
}

#[test]
fn a_tenth_of_the_keys_tells_what_all_of_them_do() {
    for pairs in
        ["version=5.0", "version=7.2", "version=9.1, maxmemory=14mb, maxmemory-policy=allkeys-lru"]
    {
        let (whole, sample) = (summary(pairs, 1), summary(pairs, 10));
        let ratio = |name| sample.get(name).unwrap() / whole.get(name).unwrap();
        assert_near(ratio("requests"), 1.0, 0.02);
        assert_near(ratio("hit_rate"), 1.0, 0.03);
        assert_near(ratio("used_memory_peak"), 1.0, 0.04);
        assert_near(ratio("stale_bytes_mean"), 1.0, 0.06);
        assert_eq!(sample.get("latency_p99_ms"), None);
    }
}
