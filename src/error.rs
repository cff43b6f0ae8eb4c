//! What can go wrong, sorted by who can put it right.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// The result of anything that reads users' input or writes their files.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, worded for the user: the place, the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The input or usage is wrong, or asks for more than can be done. Exit status 2.
    #[error("{0}")]
    Input(String),
    /// A file could not be written or a process could not be started. Exit status 3.
    #[error("{0}")]
    System(String),
}

impl Error {
    /// An input error.
    pub fn input(message: impl Display) -> Self {
        Self::Input(message.to_string())
    }

    /// An input file that cannot be read.
    pub fn reading(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot read {}: {cause}", path.display()))
    }

    /// An output file that cannot be written.
    pub fn writing(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::System(format!("cannot write {}: {}", path.display(), cause.into()))
    }

    /// A name that is not among `valid`, with the nearest one that is.
    pub fn unknown<'a>(what: &str, name: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        const LONGEST_LIST: usize = 16;
        let valid: Vec<&str> = valid.into_iter().collect();
        let lowercase = name.to_lowercase();
        let likeness = |other: &str| {
            strsim::jaro_winkler(&lowercase, other)
                + strsim::normalized_damerau_levenshtein(&lowercase, other)
        };
        let mut message = format!("unknown {what} `{name}`");
        if let Some(nearest) = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            message += &format!("; did you mean `{nearest}`?");
        }
        if (2..=LONGEST_LIST).contains(&valid.len()) {
            message += &format!(" Valid: {}", valid.join(", "));
        }
        Self::Input(message)
    }

    /// The same error, preceded by where it arose.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        match self {
            Self::Input(message) => Self::Input(format!("{place}: {message}")),
            Self::System(message) => Self::System(format!("{place}: {message}")),
        }
    }
}
