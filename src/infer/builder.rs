//! Builds the text of a scenario, with the comments that explain it.

use std::fmt;

use serde_json::{Map, Value};

use crate::server::{DIRECTIVES, Settings};
use crate::units::{Nanos, exact_span};
use crate::workload::estimate::NamedFields;
pub(super) use crate::workload::estimate::{joined, rounded};

const WIDTH: usize = 100;

/// A scenario to be written.
#[derive(Debug, Clone, Default)]
pub(super) struct ScenarioBuilder {
    /// The comment at the top, a line or paragraph each.
    pub preface: Vec<String>,
    pub description: String,
    pub duration: Nanos,
    /// The primaries of a cluster, if more than one.
    pub nodes: usize,
    pub server: Map<String, Value>,
    pub keys: Vec<NamedFields>,
    pub traffic: Vec<NamedFields>,
}

impl ScenarioBuilder {
    /// Gives the server its version, and those of `settings` that are not that version's defaults.
    pub fn configure(&mut self, settings: &Settings) {
        self.server.insert("version".to_owned(), settings.version.to_string().into());
        let defaults = Settings::new(settings.version);
        for directive in DIRECTIVES.iter().filter(|it| it.show(settings) != it.show(&defaults)) {
            let value = directive.show(settings);
            let value = value.parse::<u64>().map_or(value.into(), Into::into);
            self.server.insert(directive.name.to_owned(), value);
        }
    }

    /// Adds a key group under `name` or one like it, which it gives back.
    pub fn add_keys(&mut self, name: &str, fields: Value, comment: &str) -> String {
        let db = fields["db"].as_u64().unwrap_or(0);
        if db >= self.server.get("databases").and_then(Value::as_u64).unwrap_or(16) {
            self.server.insert("databases".to_owned(), (db + 1).into());
        }
        add(&mut self.keys, name, fields, comment)
    }

    /// Adds traffic to the group `keys`.
    pub fn add_traffic(&mut self, name: &str, keys: &str, fields: Value, comment: &str) {
        let fields = joined(serde_json::json!({ "keys": keys }), &fields);
        add(&mut self.traffic, name, fields, comment);
    }
}

fn add(items: &mut Vec<NamedFields>, name: &str, fields: Value, comment: &str) -> String {
    // These would get in the way of `--set keys.NAME.ttl=...`.
    let is_awkward =
        |letter: char| letter.is_whitespace() || letter.is_control() || "=,\"'\\".contains(letter);
    let words = name.split(is_awkward).filter(|word| !word.is_empty());
    let stem = Some(words.collect::<Vec<_>>().join("_")).filter(|stem| !stem.is_empty());
    let stem = stem.unwrap_or_else(|| "keys".to_owned());
    let (mut name, mut number) = (stem.clone(), 1);
    while items.iter().any(|item| item.name == name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    items.push(NamedFields {
        name: name.clone(),
        fields: joined(Value::Null, &fields),
        comment: comment.to_owned(),
    });
    name
}

/// Weights that are shares, as percentages; a lone choice stands for itself.
pub(super) fn weighted(choices: Vec<(String, f64)>) -> Value {
    let total: f64 = choices.iter().map(|(_, weight)| weight).sum();
    match &choices[..] {
        [] => Value::Null,
        [(only, _)] => only.parse::<u64>().map_or_else(|_| only.as_str().into(), Value::from),
        _ => choices
            .into_iter()
            .map(|(it, weight)| (it, rounded(weight / total * 100.0, 3)))
            .collect(),
    }
}

impl fmt::Display for ScenarioBuilder {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.preface.iter().try_for_each(|paragraph| write_comment(out, "", paragraph))?;
        writeln!(out, "{{\n  \"description\": {},", Value::from(self.description.as_str()))?;
        write!(out, "  \"duration\": \"{}\"", exact_span(self.duration))?;
        if self.nodes > 1 {
            write!(out, ",\n  \"nodes\": {}", self.nodes)?;
        }
        if !self.server.is_empty() {
            write!(out, ",\n  \"server\": ")?;
            write_fields(out, "  ", 12, &self.server.clone().into())?;
        }
        for (title, items) in [("keys", &self.keys), ("traffic", &self.traffic)] {
            for (index, item) in items.iter().enumerate() {
                if index == 0 {
                    writeln!(out, ",\n  \"{title}\": {{")
                } else {
                    writeln!(out, ",")
                }?;
                write_comment(out, "    ", &item.comment)?;
                write!(out, "    \"{}\": ", item.name)?;
                write_fields(out, "    ", item.name.len() + 8, &item.fields)?;
            }
            if !items.is_empty() {
                write!(out, "\n  }}")?;
            }
        }
        writeln!(out, "\n}}")
    }
}

fn write_comment(out: &mut fmt::Formatter, indent: &str, text: &str) -> fmt::Result {
    let words = text.split(' ').map(str::to_owned).filter(|_| !text.is_empty());
    let lines = wrapped(words, WIDTH - indent.len() - 3);
    lines.iter().try_for_each(|line| writeln!(out, "{indent}// {line}"))
}

/// Writes an object on the rest of a line of which `used` columns are taken, or else below it.
fn write_fields(
    out: &mut fmt::Formatter,
    indent: &str,
    used: usize,
    fields: &Value,
) -> fmt::Result {
    let line = on_one_line(fields);
    if used + line.len() < WIDTH {
        return out.write_str(&line);
    }
    let pairs = pairs(fields);
    let last = pairs.len() - 1;
    let parts =
        pairs.into_iter().enumerate().map(|(at, pair)| if at < last { pair + "," } else { pair });
    writeln!(out, "{{")?;
    for line in wrapped(parts, WIDTH - indent.len() - 2) {
        writeln!(out, "{indent}  {line}")?;
    }
    write!(out, "{indent}}}")
}

fn on_one_line(value: &Value) -> String {
    match value {
        Value::Object(_) => format!("{{ {} }}", pairs(value).join(", ")),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(on_one_line)).join(", "))
        }
        _ => value.to_string(),
    }
}

fn pairs(object: &Value) -> Vec<String> {
    let fields = object.as_object().into_iter().flatten();
    fields.map(|(name, value)| format!("\"{name}\": {}", on_one_line(value))).collect()
}

fn wrapped(parts: impl Iterator<Item = String>, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in parts {
        match lines.last_mut().filter(|line| line.len() + part.len() < width) {
            Some(line) => *line = format!("{line} {part}"),
            None => lines.push(part),
        }
    }
    lines
}
