//! Finds the real servers to test against.

use std::env;
use std::io::Write;
use std::path::PathBuf;

/// The servers listed in `SIM_TEST_SERVERS`, which has the form of `PATH`, or else the first one
/// on `PATH`. Where there is none, this says that `test` is skipped; in CI it fails.
pub fn installed(test: &str) -> Vec<PathBuf> {
    if let Some(listed) = env::var_os("SIM_TEST_SERVERS").filter(|listed| !listed.is_empty()) {
        return env::split_paths(&listed).collect();
    }
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let names = ["redis-server", "valkey-server"];
    let mut candidates = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
    let found = Vec::from_iter(candidates.find(|path| path.is_file()));
    if found.is_empty() {
        let cause = "no redis-server or valkey-server is on PATH, and SIM_TEST_SERVERS is not set";
        assert!(env::var_os("CI").is_none(), "{cause}");
        // The test harness hides `eprintln!`, but not this.
        std::io::stderr().write_all(format!("skipped {test}: {cause}\n").as_bytes()).unwrap();
    }
    found
}

/// One server, for a test that does not depend on its version.
pub fn any(test: &str) -> Option<PathBuf> {
    installed(test).into_iter().next()
}
