//! Release numbers, and which profile stands for each.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::profile::{
    PROFILES, Profile, REDIS_5_0, REDIS_6_0, REDIS_6_2, REDIS_7_0, REDIS_7_2, REDIS_7_4, REDIS_8_8,
    VALKEY_9_1,
};
use crate::{Error, Result};

/// Major and minor number.
type Number = (u8, u8);

const LATEST: Number = (u8::MAX, u8::MAX);

/// The first release with each profile's mechanisms. Older ones run the oldest profile.
const LINEAGE: [(Product, Number, &Profile); 10] = [
    (Product::Redis, (1, 0), &REDIS_5_0),
    (Product::Redis, (6, 0), &REDIS_6_0),
    (Product::Redis, (6, 2), &REDIS_6_2),
    (Product::Redis, (7, 0), &REDIS_7_0),
    (Product::Redis, (7, 2), &REDIS_7_2),
    (Product::Redis, (7, 4), &REDIS_7_4),
    (Product::Redis, (8, 2), &REDIS_8_8),
    (Product::Valkey, (7, 0), &REDIS_7_2),
    (Product::Valkey, (8, 0), &REDIS_7_4),
    (Product::Valkey, (8, 1), &VALKEY_9_1),
];

/// Which server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Product {
    /// Redis.
    Redis,
    /// Valkey.
    Valkey,
}

/// A release of a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    product: Product,
    number: Number,
    profile: &'static Profile,
}

impl Version {
    /// Which server this is a release of.
    pub fn product(self) -> Product {
        self.product
    }

    /// The mechanisms that it runs with.
    #[inline]
    pub fn profile(self) -> &'static Profile {
        self.profile
    }

    /// The versions that have a profile of their own.
    pub fn modelled() -> impl Iterator<Item = Self> {
        PROFILES.iter().filter_map(|profile| profile.name.parse().ok())
    }

    /// The release that a server reports, such as `redis-6.2.6-v2` or `redis-7.x`. One that is
    /// newer than all known ones counts as the newest.
    pub fn nearest(reported: &str) -> Option<Self> {
        let (name, rest) = reported.split_at(reported.find(|c: char| c.is_ascii_digit())?);
        let mut parts = rest.split(|c: char| !c.is_ascii_digit()).map(|it| it.parse::<u8>().ok());
        let (major, minor) = (parts.next()??, parts.next().flatten().unwrap_or(0));
        let product = if name.starts_with("valkey") { Product::Valkey } else { Product::Redis };
        let newest =
            || Self::modelled().filter(|it| it.product == product).max_by_key(|it| it.number);
        let name = if product == Product::Valkey { "valkey" } else { "redis" };
        let known = format!("{name}-{major}.{minor}").parse().ok();
        known.or_else(|| newest().filter(|it| it.number.0 < major))
    }

    /// What to tell the user, if this release runs under another's profile.
    pub fn stand_in_remark(self) -> Option<String> {
        let profile = self.profile.name;
        if self.number < (4, 0) {
            return Some(format!(
                "{self} is older than any modelled version; it runs as the nearest, {profile}, so its memory and eviction may differ"
            ));
        }
        (self.to_string() != profile)
            .then(|| format!("{self} is not modelled itself; it runs as {profile}"))
    }
}

impl Default for Version {
    fn default() -> Self {
        Self { product: Product::Redis, number: (7, 2), profile: &REDIS_7_2 }
    }
}

impl FromStr for Version {
    type Err = Error;

    /// Reads `redis-7.2`, `Valkey 9.1.0` or `7.2.4`.
    fn from_str(text: &str) -> Result<Self> {
        let unknown = || Error::unknown("version", text, PROFILES.map(|profile| profile.name));
        let lowercase = text.trim().to_lowercase();
        let (name, digits) =
            lowercase.split_at(lowercase.find(|c: char| c.is_ascii_digit()).ok_or_else(unknown)?);
        let mut parts = digits.split('.').map(|part| part.parse::<u8>().map_err(|_| unknown()));
        let number = (parts.next().ok_or_else(unknown)??, parts.next().unwrap_or(Ok(0))?);
        let product = match name.trim_end_matches(['-', '_', ' ', 'v']) {
            "redis" => Product::Redis,
            "valkey" => Product::Valkey,
            // Numbers that only Valkey has used.
            "" if number == (8, 1) || number.0 == 9 => Product::Valkey,
            "" => Product::Redis,
            _ => return Err(unknown()),
        };
        let newest_major = if product == Product::Redis { 8 } else { 9 };
        LINEAGE
            .iter()
            .rfind(|(of, since, _)| *of == product && *since <= number && number.0 <= newest_major)
            .map(|&(_, _, profile)| Self { product, number, profile })
            .ok_or_else(unknown)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let product = if self.product == Product::Redis { "redis" } else { "valkey" };
        write!(formatter, "{product}-{}.{}", self.number.0, self.number.1)
    }
}

/// The releases that have some feature.
#[derive(Debug, Clone)]
pub struct Releases {
    redis: Range<Number>,
    valkey: Range<Number>,
}

impl Releases {
    /// Every release.
    pub const ALL: Self = Self::since_redis(0, 0);

    /// Redis from this release on. Valkey has what Redis had when it was forked, at 7.2.
    pub const fn since_redis(major: u8, minor: u8) -> Self {
        let inherited = major < 7 || (major == 7 && minor <= 2);
        Self {
            redis: (major, minor)..LATEST,
            valkey: if inherited { (0, 0) } else { LATEST }..LATEST,
        }
    }

    /// The same Redis releases, with these of Valkey.
    #[must_use]
    pub const fn and_valkey(self, valkey: Range<Number>) -> Self {
        Self { redis: self.redis, valkey }
    }

    /// Valkey from this release on, and no Redis.
    pub const fn since_valkey(major: u8, minor: u8) -> Self {
        Self { redis: LATEST..LATEST, valkey: (major, minor)..LATEST }
    }

    /// Whether `version` is among them.
    pub fn contains(&self, version: Version) -> bool {
        let range = if version.product == Product::Redis { &self.redis } else { &self.valkey };
        range.contains(&version.number)
    }

    /// Fails, naming the versions that have `feature`, unless `version` is among them.
    pub fn require(&self, version: Version, feature: &str) -> Result<()> {
        if self.contains(version) {
            return Ok(());
        }
        let having: Vec<String> =
            Version::modelled().filter(|v| self.contains(*v)).map(|v| v.to_string()).collect();
        Err(Error::input(format!("{version} has no `{feature}`; these do: {}", having.join(", "))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn profile_of(text: &str) -> &'static str {
        text.parse::<Version>().unwrap().profile().name
    }

    #[test]
    fn a_version_can_be_spelled_in_several_ways() {
        for text in ["7.2", "7.2.4", "Redis-7.2", "redis 7.2.11", "v7.2"] {
            assert_eq!(text.parse(), Ok(Version::default()), "{text}");
        }
        assert_eq!(profile_of("9.1"), "valkey-9.1");
        for text in ["", "memcached-1.6", "redis-0.9", "7.x", "redis-72"] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_version_without_a_profile_runs_the_one_with_its_mechanisms() {
        assert_eq!(profile_of("2.8.24"), "redis-5.0");
        let reported = |text| Version::nearest(text).map(|it| it.to_string());
        assert_eq!(reported("redis-6.2-v2").as_deref(), Some("redis-6.2"));
        assert_eq!(reported("redis-7.x").as_deref(), Some("redis-7.0"));
        assert_eq!(reported("redis-255.255.255").as_deref(), Some("redis-8.8"));
        assert_eq!(profile_of("valkey-8.0"), "redis-7.4");
        assert_eq!(profile_of("valkey-8.1"), "valkey-9.1");
        assert_eq!(profile_of("redis-8.10"), "redis-8.8");
        assert!("valkey-8.0".parse::<Version>().unwrap().stand_in_remark().is_some());
        assert_eq!(Version::default().stand_in_remark(), None);
    }
}
