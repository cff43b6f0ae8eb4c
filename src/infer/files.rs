//! Tells a dump, a trace, saved INFO and settings apart by their content.

use std::path::{Path, PathBuf};

use crate::server::Directive;
use crate::workload::stream::{as_text, peek};
use crate::workload::{Input, dump, info};
use crate::{Error, Result};

/// Enough of a file to get past the comments that a redis.conf opens with.
const HEAD: usize = 64 << 10;
/// Enough to tell INFO.
const INFO_HEAD: usize = 4096;

/// The files that an operator took from one server.
#[derive(Debug, Default)]
pub struct ServerFiles {
    /// An RDB file.
    pub dump: Option<PathBuf>,
    /// A capture or another trace.
    pub trace: Option<PathBuf>,
    /// Saved output of INFO.
    pub infos: Vec<PathBuf>,
    /// A redis.conf, or saved output of `CONFIG GET *`.
    pub config: Option<PathBuf>,
    /// Pipes, which last as long as these do, in temporary files.
    kept: Vec<Input>,
}

impl ServerFiles {
    /// Adds a file as whatever it is.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        let input = Input::new(path)?.keep()?;
        let (head, _) = peek(as_text(input.open()?), HEAD).map_err(|it| input.unreadable(it))?;
        dump::refuse_append_only(&head).map_err(|error| error.at(&input))?;
        let readable = input.copy_path().unwrap_or(path).to_owned();
        self.kept.push(input);
        let (place, what) = if dump::recognises(&head) {
            (&mut self.dump, "dumps")
        } else if info::recognises(&head[..head.len().min(INFO_HEAD)])
            || info::prometheus::recognises(&String::from_utf8_lossy(&head))
        {
            self.infos.push(readable);
            return Ok(());
        } else if is_config(&String::from_utf8_lossy(&head)) {
            (&mut self.config, "settings")
        } else {
            (&mut self.trace, "traces")
        };
        let Some(other) = place.replace(readable) else { return Ok(()) };
        Err(self.with_given_names(Error::input(format!(
            "{} and {} are both taken for {what}; give one of each kind, or say what each is with \
             --dump, --trace, --info or --config",
            other.display(),
            path.display(),
        ))))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.dump.is_none()
            && self.trace.is_none()
            && self.config.is_none()
            && self.infos.is_empty()
    }

    /// `error`, with pipes named as the user knows them.
    pub(super) fn with_given_names(&self, error: Error) -> Error {
        let Error::Input(mut message) = error else { return error };
        for input in &self.kept {
            if let Some(copy) = input.copy_path() {
                message = message.replace(&*copy.to_string_lossy(), &input.to_string());
            }
        }
        Error::Input(message)
    }
}

/// Whether a line is a directive, or names a setting that every listing has.
fn is_config(head: &str) -> bool {
    let is_directive = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().zip(words.next()).is_some_and(|(name, _)| {
            ["bind", "port", "include", "dir"].contains(&name) || Directive::named(name).is_ok()
        })
    };
    let is_listed =
        |line: &str| line.split(['"', ' ', '\r']).any(|word| word == "maxmemory-policy");
    // A capture may hold any word, in a CONFIG GET for one.
    let mut lines = head.lines().filter(|line| !line.starts_with('#') && !line.contains("] \""));
    lines.any(|line| is_directive(line) || is_listed(line))
}
