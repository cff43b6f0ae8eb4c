//! The forms that settings' values take in text.

use std::ops::RangeInclusive;

use super::SaveRule;
use crate::units::{
    Nanos, exact_bytes, exact_span, parse_bytes, parse_count, parse_span, parse_switch,
};
use crate::{Error, Result};

/// A way to read a value and to show it again.
pub(super) trait Form {
    type Value;
    fn read(&self, text: &str) -> Result<Self::Value>;
    fn show(&self, value: &Self::Value) -> String;
}

/// A form given by its two functions.
pub(super) struct Plain<T>(fn(&str) -> Result<T>, fn(&T) -> String);

impl<T> Form for Plain<T> {
    type Value = T;

    fn read(&self, text: &str) -> Result<T> {
        self.0(text)
    }

    fn show(&self, value: &T) -> String {
        self.1(value)
    }
}

pub(super) const SIZE: Plain<u64> = Plain(parse_bytes, |&bytes| exact_bytes(bytes));
pub(super) const SPAN: Plain<Nanos> = Plain(parse_span, |&span| exact_span(span));
pub(super) const SWITCH: Plain<bool> =
    Plain(parse_switch, |&on| if on { "yes" } else { "no" }.to_owned());
/// A strategy's name, which its registry checks.
pub(super) const NAME: Plain<String> = Plain(|text| Ok(text.to_lowercase()), String::clone);
/// The one number that servers clamp rather than refuse.
pub(super) const HZ: Plain<u64> =
    Plain(|text| Ok(parse_count(text)?.clamp(1, 500)), u64::to_string);
pub(super) const EVENT_FLAGS: Plain<String> = Plain(read_event_flags, String::clone);
pub(super) const SAVE_RULES: Plain<Vec<SaveRule>> = Plain(read_save_rules, |rules| {
    let pairs: Vec<_> = rules.iter().map(|r| format!("{} {}", r.seconds, r.changes)).collect();
    pairs.join(" ")
});

/// The flags of every release: those that a version lacks have no bearing on expiry or eviction.
fn read_event_flags(text: &str) -> Result<String> {
    match text.chars().find(|&flag| !"KEAg$lshzxetdmnocaSTIV".contains(flag)) {
        Some(flag) => Err(Error::input(format!(
            "`{flag}` is not a class of events; \"Ex\" publishes expiries, \"Exe\" evictions too"
        ))),
        None => Ok(text.to_owned()),
    }
}

fn read_save_rules(text: &str) -> Result<Vec<SaveRule>> {
    let numbers = text.split_whitespace().map(parse_count).collect::<Result<Vec<_>>>()?;
    match numbers.as_chunks() {
        (pairs, []) => {
            Ok(pairs.iter().map(|&[seconds, changes]| SaveRule { seconds, changes }).collect())
        }
        _ => Err(Error::input("write pairs of seconds and changes, such as \"3600 1 300 100\"")),
    }
}

/// A whole number in a range.
pub(super) struct Count(pub RangeInclusive<u64>);

impl Form for Count {
    type Value = u64;

    fn read(&self, text: &str) -> Result<u64> {
        Some(parse_count(text)?).filter(|count| self.0.contains(count)).ok_or_else(|| {
            Error::input(format!(
                "{text} is outside the range {}..{}",
                self.0.start(),
                self.0.end()
            ))
        })
    }

    fn show(&self, value: &u64) -> String {
        value.to_string()
    }
}

/// Another form, or `auto` for what the version and effort give.
pub(super) struct Auto<F>(pub F);

impl<F: Form> Form for Auto<F> {
    type Value = Option<F::Value>;

    fn read(&self, text: &str) -> Result<Self::Value> {
        (!text.eq_ignore_ascii_case("auto")).then(|| self.0.read(text)).transpose()
    }

    fn show(&self, value: &Self::Value) -> String {
        value.as_ref().map_or_else(|| "auto".to_owned(), |value| self.0.show(value))
    }
}

/// One of a few named values.
pub(super) struct Choice<T: 'static>(pub &'static [(&'static str, T)]);

impl<T: Copy + PartialEq> Form for Choice<T> {
    type Value = T;

    fn read(&self, text: &str) -> Result<T> {
        let found = self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        let names = self.0.iter().map(|&(name, _)| name);
        found.map(|&(_, value)| value).ok_or_else(|| Error::unknown("value", text, names))
    }

    fn show(&self, value: &T) -> String {
        self.0.iter().filter(|(_, other)| other == value).map(|&(name, _)| name).collect()
    }
}
