//! The options of SET and its relatives, and the TTLs in them. None stands for an error reply.

use super::{Presence, Ttl, integer, is_option as is};

/// Some 2,000 years: beyond any run, and far from overflowing.
const FURTHEST_MS: i64 = 1 << 46;

/// How a command gives a TTL.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    unit_ms: i64,
    absolute: bool,
}

impl Timing {
    pub const SECONDS: Self = Self { unit_ms: 1000, absolute: false };
    pub const MILLIS: Self = Self { unit_ms: 1, absolute: false };
    pub const AT_SECOND: Self = Self { unit_ms: 1000, absolute: true };
    pub const AT_MILLI: Self = Self { unit_ms: 1, absolute: true };

    /// That of EX, PX, EXAT or PXAT.
    #[inline]
    pub fn named(option: &[u8]) -> Option<Self> {
        let all = [
            ("EX", Self::SECONDS),
            ("PX", Self::MILLIS),
            ("EXAT", Self::AT_SECOND),
            ("PXAT", Self::AT_MILLI),
        ];
        all.into_iter().find(|(name, _)| is(option, name)).map(|(_, timing)| timing)
    }

    /// The TTL that `amount` gives, which may have passed.
    #[inline]
    pub fn ttl(self, amount: &[u8]) -> Option<Ttl> {
        let ms = integer(amount)?.checked_mul(self.unit_ms)?.clamp(-FURTHEST_MS, FURTHEST_MS);
        Some(if self.absolute { Ttl::At(ms) } else { Ttl::In(ms) })
    }

    /// The same for commands that refuse an amount of 0 or less.
    #[inline]
    pub fn positive_ttl(self, amount: &[u8]) -> Option<Ttl> {
        self.ttl(amount).filter(|ttl| matches!(ttl, Ttl::In(1..) | Ttl::At(1..)))
    }
}

/// IFEQ, IFNE, IFDEQ or IFDNE.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Comparison<'a> {
    pub wants_equal: bool,
    /// Whether the operand is a digest in hexadecimal, rather than a value.
    pub by_digest: bool,
    pub operand: &'a [u8],
}

impl<'a> Comparison<'a> {
    pub fn parse(option: &[u8], operand: &'a [u8]) -> Option<Self> {
        let at = ["IFEQ", "IFNE", "IFDEQ", "IFDNE"].iter().position(|name| is(option, name))?;
        Some(Self { wants_equal: at % 2 == 0, by_digest: at >= 2, operand })
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SetOptions<'a> {
    pub ttl: Ttl,
    pub only_if: Presence,
    pub get: bool,
    pub comparison: Option<Comparison<'a>>,
}

impl<'a> SetOptions<'a> {
    #[inline]
    pub fn parse(options: &[&'a [u8]]) -> Option<Self> {
        let mut set =
            Self { ttl: Ttl::Clear, only_if: Presence::Any, get: false, comparison: None };
        let mut options = options.iter();
        while let Some(option) = options.next() {
            if let Some(timing) = Timing::named(option).filter(|_| set.ttl == Ttl::Clear) {
                set.ttl = timing.positive_ttl(options.next()?)?;
            } else if is(option, "NX") && set.only_if != Presence::Present {
                set.only_if = Presence::Absent;
            } else if is(option, "XX") && set.only_if != Presence::Absent {
                set.only_if = Presence::Present;
            } else if is(option, "GET") {
                set.get = true;
            } else if is(option, "KEEPTTL") && matches!(set.ttl, Ttl::Clear | Ttl::Keep) {
                set.ttl = Ttl::Keep;
            } else if set.comparison.replace(Comparison::parse(option, options.next()?)?).is_some()
            {
                return None;
            }
        }
        (set.comparison.is_none() || set.only_if == Presence::Any).then_some(set)
    }
}
