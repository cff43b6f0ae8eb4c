//! Lazy expiry alone: a key that nobody asks for stays for ever.

use super::Expiration;
use crate::server::Settings;

pub(super) fn build() -> Box<dyn Expiration> {
    Box::new(Lazy)
}

struct Lazy;

impl Expiration for Lazy {
    fn describe(&self, _: &Settings) -> String {
        "expiry on access only".to_owned()
    }
}
