//! Errors that know where in a scenario they arose.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::Error;

/// The names that lead to a value. Positions in lists count from 0.
pub(super) type Path = Vec<String>;

pub(super) type Checked<T> = Result<T, Fault>;

#[derive(Debug)]
pub(super) struct Fault {
    pub path: Path,
    pub error: Error,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { path: Path::new(), error }
    }
}

pub(super) trait Within<T> {
    /// Puts `path` ahead of the fault's own.
    fn within(self, path: &[&str]) -> Checked<T>;
}

impl<T, E: Into<Fault>> Within<T> for Result<T, E> {
    fn within(self, path: &[&str]) -> Checked<T> {
        self.map_err(|fault| {
            let mut fault = fault.into();
            fault.path.splice(..0, path.iter().map(|&name| name.to_owned()));
            fault
        })
    }
}

/// Returns a fault in this field unless the condition holds.
macro_rules! require {
    ($condition:expr, $field:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::scenario::fault::Fault {
                path: $field.split_terminator('.').map(str::to_owned).collect(),
                error: $crate::Error::Input(format!($($message)+)),
            });
        }
    }};
}
pub(super) use require;

/// Reads JSON into a type.
pub(super) fn typed<T: DeserializeOwned>(json: &Value) -> Checked<T> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let path = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            Segment::Enum { .. } | Segment::Unknown => None,
        });
        Fault { path: path.collect(), error: reword(&error.inner().to_string()) }
    })
}

/// Puts serde's messages in users' words.
fn reword(message: &str) -> Error {
    let unknown =
        message.strip_prefix("unknown field `").and_then(|it| it.rsplit_once("`, expected"));
    match unknown {
        Some((name, valid)) => Error::unknown("field", name, valid.split('`').skip(1).step_by(2)),
        None => Error::input(
            message
                .replace("invalid type: map", "found an object")
                .replace("invalid type: sequence", "found a list")
                .replace("invalid type:", "found")
                .replace("expected a sequence", "expected a list in [ ]"),
        ),
    }
}
