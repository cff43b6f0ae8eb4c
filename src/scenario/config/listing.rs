//! The output of `CONFIG GET`, in the forms that `redis-cli` prints it.

use std::collections::HashSet;

use serde_json::Value;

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
    } else if first.starts_with('"') && first.contains("\",\"") {
        from_csv(first, number)?
    } else if first.strip_prefix(['*', '%']).is_some_and(|count| count.parse::<u32>().is_ok()) {
        // The protocol itself, as `nc` saves it: each item follows a line with its length.
        lines.iter().skip(2).step_by(2).map(|&(number, line)| (number, line.to_owned())).collect()
    } else if is_bare(&lines) {
        lines.iter().map(|&(number, line)| (number, line.trim().to_owned())).collect()
    } else if is_raw_map(&lines) {
        let items = |&(number, line): &(usize, &str)| {
            <[&str; 2]>::from(name_and_value(line)).map(|item| (number, item.to_owned()))
        };
        lines.iter().filter(|(_, line)| !line.trim().is_empty()).flat_map(items).collect()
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

fn name_and_value(line: &str) -> (&str, &str) {
    line.trim().split_once(' ').unwrap_or((line.trim(), ""))
}

/// With `-3` through a pipe, a line has a name and its value, unquoted. Only an empty value tells
/// that from a redis.conf; without one, both read alike.
fn is_raw_map(lines: &[(usize, &str)]) -> bool {
    const OFTEN_EMPTY: &str = "aclfile logfile requirepass masterauth masteruser unixsocket \
        pidfile notify-keyspace-events slaveof replicaof cluster-announce-ip bio_cpulist bio-cpulist";
    let mut seen = HashSet::new();
    let pairs = lines.iter().map(|(_, line)| name_and_value(line));
    let mut pairs = pairs.filter(|(name, _)| !name.is_empty());
    pairs.clone().all(|(name, _)| !name.starts_with('#') && name != "include" && seen.insert(name))
        && pairs
            .any(|(name, value)| value.is_empty() && OFTEN_EMPTY.split(' ').any(|it| it == name))
}

/// With `--csv`: one line of quoted names and values by turns.
fn from_csv(text: &str, line: usize) -> Result<Vec<(usize, String)>> {
    let items = words::between_commas(text.trim()).ok_or_else(|| {
        Error::input(format!("line {line}: the output of `redis-cli --csv` is cut off or changed"))
    })?;
    Ok(items.into_iter().map(|item| (line, item)).collect())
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

/// With `--json`: an object, or an array of names and values by turns. A prompt may follow.
fn from_json(text: &str, line: usize) -> Result<Vec<(usize, String)>> {
    let refusal = || {
        Error::input(
            "it is neither a redis.conf nor the output of `redis-cli --json config get '*'`",
        )
    };
    let items = match serde_json::Deserializer::from_str(text).into_iter().next() {
        Some(Ok(Value::Array(items))) => items,
        Some(Ok(Value::Object(map))) => {
            map.into_iter().flat_map(|(name, value)| [name.into(), value]).collect()
        }
        _ => return Err(refusal()),
    };
    let item = |item| match item {
        Value::String(text) => Ok((line, text)),
        Value::Number(number) => Ok((line, number.to_string())),
        Value::Null => Ok((line, String::new())),
        _ => Err(refusal()),
    };
    items.into_iter().map(item).collect()
}
