//! An option with one value for all keys, or one for each key pattern: `1h` or `page:*=1h,cart:*=5m`.

use crate::{Error, Result};

/// The values of such an option.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct ByPattern<T> {
    /// The value for the keys that no pattern names.
    pub general: Option<T>,
    pub patterns: Vec<(String, T)>,
}

impl<T> Default for ByPattern<T> {
    fn default() -> Self {
        Self { general: None, patterns: Vec::new() }
    }
}

impl<T: Copy> ByPattern<T> {
    pub fn parse(text: &str, value: impl Fn(&str) -> Result<T>) -> Result<Self> {
        let mut parsed = Self::default();
        for item in text.split(',').map(str::trim) {
            match item.rsplit_once('=') {
                None => parsed.general = Some(value(item)?),
                Some((pattern, _)) if pattern.trim().is_empty() => {
                    return Err(Error::input("write a key pattern before `=`, such as page:*"));
                }
                Some((pattern, text)) => {
                    parsed.patterns.push((pattern.trim().to_owned(), value(text.trim())?));
                }
            }
        }
        Ok(parsed)
    }

    /// Fails if it has a pattern that stands for none of these.
    pub fn check(&self, names: &[&str]) -> Result<()> {
        let is_known = |given: &str| names.iter().any(|name| stands_for(given, name));
        match self.patterns.iter().find(|(given, _)| !is_known(given)) {
            None => Ok(()),
            Some((given, _)) => Err(Error::input(format!(
                "unknown key pattern `{given}`; the patterns are: {}",
                names.join(", ")
            ))),
        }
    }

    /// The value of the last pattern that stands for this one.
    pub fn of_pattern(&self, name: &str) -> Option<T> {
        self.patterns.iter().rfind(|(given, _)| stands_for(given, name)).map(|&(_, value)| value)
    }
}

/// A pattern is given in full or by its beginning. A prefix of `--group-by` may be followed by `*`.
fn stands_for(given: &str, name: &str) -> bool {
    name == given
        || given.strip_suffix('*') == Some(name)
        || (!given.contains('*') && name.starts_with(given))
}
