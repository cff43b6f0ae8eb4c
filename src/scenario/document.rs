//! The JSON of a scenario, and the place that each value came from.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Map, Value};

use super::fault::{Fault, Path};
use crate::files::claim_input;
use crate::{Error, Result};

const LARGEST_FILE: u64 = 16 << 20;

/// Where an override came from.
#[derive(Debug, Clone)]
pub(super) enum OverrideSource {
    /// A flag or another file, named thus.
    Outside(String),
    /// A flag that lists the values of a sweep.
    Listed(String),
    /// Another part of the document.
    Inside(Path),
}

#[derive(Debug, Clone)]
pub(super) struct Document {
    pub tree: Value,
    label: String,
    text: Arc<str>,
    overrides: Vec<(Path, OverrideSource)>,
}

impl Document {
    pub fn read(path: &std::path::Path) -> Result<Self> {
        claim_input(path)?;
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::reading(path, cause))?;
        if bytes.len() as u64 > LARGEST_FILE {
            return Err(Error::reading(path, "it is above the limit of 16 MiB for a JSON file"));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed || text.contains('\0') {
            return Err(Error::reading(path, "it is not text in UTF-8, or in UTF-16 with a BOM"));
        }
        Self::parse(&path.display().to_string(), &text)
    }

    pub fn parse(label: &str, text: &str) -> Result<Self> {
        let mut document = Self {
            tree: Value::Null,
            label: label.to_owned(),
            text: text.into(),
            overrides: Vec::new(),
        };
        document.tree = match document.syntax()? {
            Some(root @ ast::Value::Object(_)) => document.convert(root)?,
            Some(_) => return Err(Error::input("expected a JSON object, in { }").at(label)),
            None => return Err(Error::input("the file is empty; expected a JSON object").at(label)),
        };
        Ok(document)
    }

    /// Records that the value at `path` is no longer the file's own.
    pub fn note_override(&mut self, path: Path, origin: OverrideSource) {
        self.overrides.push((path, origin));
    }

    /// The error, preceded by its place.
    pub fn explain(&self, fault: Fault) -> Error {
        fault.error.at(self.place(&fault.path, self.overrides.len()))
    }

    /// Where the value at `path` was written, considering only the first `overrides` overrides.
    fn place(&self, path: &[String], overrides: usize) -> String {
        let latest = self.overrides[..overrides].iter().rposition(|(at, _)| path.starts_with(at));
        match latest.map(|position| (position, &self.overrides[position])) {
            Some((_, (_, OverrideSource::Listed(flag)))) => flag.clone(),
            Some((_, (at, OverrideSource::Outside(place)))) if at == path => place.clone(),
            Some((_, (_, OverrideSource::Outside(place)))) => {
                format!("{place}: {}", path.join("."))
            }
            Some((position, (_, OverrideSource::Inside(source)))) => self.place(source, position),
            None if path.is_empty() => self.label.clone(),
            None => match self.syntax().ok().flatten().and_then(|root| offset_of(&root, path)) {
                Some(offset) => format!("{}: {}", self.position(offset), path.join(".")),
                None => format!("{}: {}", self.label, path.join(".")),
            },
        }
    }

    fn position(&self, offset: usize) -> String {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        format!("{}:{}:{column}", self.label, before.matches('\n').count() + 1)
    }

    fn syntax(&self) -> Result<Option<ast::Value<'_>>> {
        // With commas optional, `1 000` in a list would be two numbers.
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        match jsonc_parser::parse_to_ast(&self.text, &CollectOptions::default(), &options) {
            Ok(parsed) => Ok(parsed.value),
            Err(error) => {
                let cause = error.kind().to_string().to_lowercase();
                let start = self.text.floor_char_boundary(error.range().start);
                let next = self.text[start..].chars().next().filter(|it| !it.is_whitespace());
                let at = next.map(|character| format!(" at {character:?}")).unwrap_or_default();
                Err(Error::input(format!("not valid JSON: {cause}{at}")).at(self.position(start)))
            }
        }
    }

    fn convert(&self, node: ast::Value) -> Result<Value> {
        Ok(match node {
            ast::Value::Object(object) => {
                let mut members = Map::new();
                for member in object.properties {
                    let name = member.name.as_str().to_owned();
                    if members.contains_key(&name) {
                        return Err(Error::input(format!("`{name}` is given twice; remove one"))
                            .at(self.position(member.start())));
                    }
                    members.insert(name, self.convert(member.value)?);
                }
                members.into()
            }
            ast::Value::Array(list) => {
                list.elements.into_iter().map(|it| self.convert(it)).collect::<Result<_>>()?
            }
            ast::Value::NumberLit(number) => as_written(number.value),
            other => other.into(),
        })
    }
}

/// Text as a JSON number or boolean if that keeps its spelling (version 8.10 is not 8.1).
pub(super) fn as_written(text: &str) -> Value {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let faithful = |it: &Value| (it.is_number() || it.is_boolean()) && text.eq(&it.to_string());
    parsed.filter(faithful).unwrap_or_else(|| text.into())
}

/// Where the longest part of `path` that is in the file starts.
fn offset_of(node: &ast::Value, path: &[String]) -> Option<usize> {
    let (name, rest) = path.split_first()?;
    let (start, child) = match node {
        ast::Value::Object(object) => object.get(name).map(|it| (it.start(), &it.value))?,
        ast::Value::Array(list) => {
            list.elements.get(name.parse::<usize>().ok()?).map(|it| (it.start(), it))?
        }
        _ => return None,
    };
    offset_of(child, rest).or(Some(start))
}
