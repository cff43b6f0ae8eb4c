//! The output of `CONFIG GET`, in the forms that `redis-cli` prints it.

use super::{modelled, words};
use crate::{Error, Result};

/// A line's number, and the name and value that begin on it.
type Pair = (usize, String, String);

/// The names and values in `text`, unless it is no such output.
pub(super) fn pairs(text: &str) -> Result<Option<Vec<Pair>>> {
    let is_preamble = |line: &str| {
        let line = line.trim().to_lowercase();
        line.is_empty()
            || line.starts_with("warning:")
            || line.starts_with('#')
            || line.contains("config get")
    };
    let lines: Vec<_> = (1..).zip(text.lines()).skip_while(|(_, line)| is_preamble(line)).collect();
    let Some(&(number, first)) = lines.first() else { return Ok(None) };
    let items = if first.trim_start().starts_with(['{', '[']) {
        let json: Vec<_> = lines.iter().map(|&(_, line)| line).collect();
        from_json(&json.join("\n"), number)?
    } else if without_number(first).is_some() {
        numbered(&lines)?
    } else if is_bare(&lines) {
        lines.iter().map(|&(number, line)| (number, line.trim().to_owned())).collect()
    } else {
        return Ok(None);
    };
    let mut pairs = Vec::new();
    let mut items = items.into_iter();
    while let Some((number, name)) = items.find(|(_, name)| !name.is_empty()) {
        // An editor may have dropped a last, empty line.
        let value = items.next().map(|(_, value)| value).unwrap_or_default();
        pairs.push((number, name.to_lowercase(), value));
    }
    Ok(Some(pairs))
}

/// Through a pipe, names and values have a line each.
fn is_bare(lines: &[(usize, &str)]) -> bool {
    let mut names = lines.iter().step_by(2).map(|(_, line)| line.trim());
    lines.len() > 1
        && names.clone().all(|name| !name.contains([' ', '\t', '=']))
        && names.any(|name| modelled(name).is_some())
}

/// What follows `12) ` or `12# `.
fn without_number(line: &str) -> Option<&str> {
    let (number, rest) = line.trim_start().split_once([')', '#'])?;
    number.parse::<u32>().ok().map(|_| rest)
}

/// At a terminal: `1) "hz"` then `2) "10"`, or in RESP3 `1# "hz" => "10"`. Prompts are passed over.
fn numbered(lines: &[(usize, &str)]) -> Result<Vec<(usize, String)>> {
    let mut items = Vec::new();
    for &(number, line) in lines {
        let Some(rest) = without_number(line) else { continue };
        let (words, _) = words::split(rest).map_err(|error| error.at(format!("line {number}")))?;
        items.extend(words.into_iter().step_by(2).map(|word| (number, word)));
    }
    Ok(items)
}

/// With `--json`: an object, or an array of names and values by turns.
fn from_json(text: &str, line: usize) -> Result<Vec<(usize, String)>> {
    let strings = serde_json::from_str::<Vec<String>>(text).or_else(|_| {
        let map = serde_json::from_str::<std::collections::BTreeMap<String, String>>(text);
        map.map(|map| map.into_iter().flat_map(|(name, value)| [name, value]).collect())
    });
    let refusal = "it is neither a redis.conf nor the output of `redis-cli --json config get '*'`";
    Ok(strings.map_err(|_| Error::input(refusal))?.into_iter().map(|item| (line, item)).collect())
}
