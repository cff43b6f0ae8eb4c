//! redis.conf and valkey.conf, with the files that they include.

use std::path::{Path, PathBuf};

use super::{Config, modelled, read_text, words};
use crate::workload::Input;
use crate::{Error, Result};

const DEEPEST_INCLUDE: usize = 16;
const MOST_INCLUDES: usize = 1000;

/// Reads `text`, which came from `path`, into `config`.
pub(super) fn read(path: &Path, text: &str, config: &mut Config) -> Result<()> {
    let mut reader = Reader { config, folder: PathBuf::new(), includes: 0, commented: false };
    reader.read(path, text, 0)
}

struct Reader<'a> {
    config: &'a mut Config,
    /// The server's working directory, which `dir` changes.
    folder: PathBuf,
    includes: usize,
    /// Whether a trailing comment has been remarked on.
    commented: bool,
}

impl Reader<'_> {
    fn read(&mut self, path: &Path, text: &str, depth: usize) -> Result<()> {
        for (number, line) in (1..).zip(text.lines()) {
            let place = format!("{}: line {number}", path.display());
            let line = line.trim_start_matches('\u{feff}').trim_end_matches('\x1a');
            let (words, commented) = words::split(line).map_err(|error| error.at(&place))?;
            let Some((name, arguments)) = words.split_first() else { continue };
            if commented && !std::mem::replace(&mut self.commented, true) {
                self.config.remarks.push(format!(
                    "{place}: a comment after a directive is read as meant, but a real server \
                     refuses to start with one; give it a line of its own"
                ));
            }
            match (name.to_lowercase().as_str(), arguments) {
                ("include", [pattern]) => self.include(pattern, path, depth, &place)?,
                ("include", _) => return Err(Error::input("`include` takes one path").at(place)),
                (name, _) => self.directive(name, arguments, place)?,
            }
        }
        Ok(())
    }

    fn directive(&mut self, name: &str, arguments: &[String], place: String) -> Result<()> {
        let is_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let stem = name.split(['=', ':']).next().unwrap_or(name);
        let assigns = stem != name || arguments.first().is_some_and(|first| first == "=");
        if let Some(directive) = modelled(stem).filter(|_| assigns) {
            let remedy = format!("write `{} VALUE`, with no `=` or `:`", directive.name);
            return Err(Error::input(remedy).at(place));
        }
        let can_stand_alone = name == "save";
        if !name.chars().all(is_name) || (arguments.is_empty() && !can_stand_alone) {
            return Err(Error::input("it is not a directive followed by its value").at(place));
        }
        let mut value = arguments.join(" ");
        if name == "dir" {
            self.folder.push(&value);
        } else if name == "save" {
            // Each line adds a rule, and an empty one clears them.
            let earlier =
                self.config.settings.iter().find(|it| it.name == name && !value.is_empty());
            value = earlier
                .map_or(value.clone(), |it| format!("{} {value}", it.value).trim().to_owned());
        } else if let Some(directive) = modelled(name).filter(|_| arguments.len() > 1) {
            let cause = format!("`{}` takes one value, with no space in it", directive.name);
            return Err(Error::input(cause).at(place));
        }
        self.config.take(name, value, place)
    }

    fn include(&mut self, pattern: &str, from: &Path, depth: usize, place: &str) -> Result<()> {
        if depth == DEEPEST_INCLUDE {
            let cause =
                format!("includes nest deeper than {DEEPEST_INCLUDE}; does a file include itself?");
            return Err(Error::input(cause).at(place));
        }
        for path in self.find(pattern, from).map_err(|error| error.at(place))? {
            self.includes += 1;
            if self.includes > MOST_INCLUDES {
                return Err(
                    Error::input(format!("the limit is {MOST_INCLUDES} included files")).at(place)
                );
            }
            let text = Input::new(&path).and_then(|input| read_text(&input));
            self.read(&path, &text.map_err(|error| error.at(place))?, depth + 1)?;
        }
        Ok(())
    }

    /// Looks where the server would, then beside the including file, as that may have been copied
    /// from another machine.
    fn find(&self, pattern: &str, from: &Path) -> Result<Vec<PathBuf>> {
        let beside = from.parent().unwrap_or(from);
        let has_wildcards = pattern.contains(['*', '?', '[']);
        for folder in [&self.folder, beside] {
            let mut found = vec![folder.join(pattern)];
            if has_wildcards {
                let pattern =
                    Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
                let matches = glob::glob(&pattern.to_string_lossy()).map_err(Error::input)?;
                found = matches.flatten().take(MOST_INCLUDES + 1).collect();
            }
            found.retain(|path| path.is_file());
            if !found.is_empty() {
                return Ok(found);
            }
        }
        if has_wildcards {
            return Ok(Vec::new());
        }
        Err(Error::input(format!(
            "the included file {pattern} is missing; copy it, or remove the line"
        )))
    }
}
