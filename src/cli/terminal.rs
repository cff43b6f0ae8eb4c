//! Writes to the terminal. Colour is dropped for pipes and under `NO_COLOR`.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anstyle::{AnsiColor, Style};

use crate::{Error, Result};

static NOTES: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Writes a line of the job's answer. A reader that has gone away is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::writing(Path::new("the standard output"), error))
        }
        _ => Ok(()),
    }
}

/// Tells the user something beside the answer.
pub fn note(text: impl Display) {
    NOTES.lock().unwrap_or_else(PoisonError::into_inner).push(text.to_string());
    label(AnsiColor::Cyan.on_default(), "note", text);
}

/// The `remarks` of a job's JSON: every note so far, then those that go with its answer.
pub fn remarks(with_answer: &[String]) -> Vec<String> {
    [&NOTES.lock().unwrap_or_else(PoisonError::into_inner)[..], with_answer].concat()
}

/// Tells the user why the job stopped.
pub fn error(error: &Error) {
    label(AnsiColor::Red.on_default().bold(), "error", error);
}

fn label(style: Style, label: &str, text: impl Display) {
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {text}");
}
