//! The names that `--set`, `--sweep` and events use for values.

use serde_json::{Map, Value};

use super::document::{Document, OverrideSource, as_written};
use super::fault::{Fault, Path};
use super::spec::Spec;
use crate::server::{DIRECTIVES, Directive};
use crate::workload::spec::{KeyGroup, Traffic};
use crate::{Error, Result};

/// The path of a name such as `hz`, `duration` or `keys.cache.jitter` in a scenario's `tree`.
pub(super) fn path_of(name: &str, tree: &Value) -> Result<Path> {
    let name = name.trim();
    let split = |rest: &str| rest.split_terminator('.').map(str::to_lowercase).collect::<Path>();
    let (first, rest) = name.split_once('.').unwrap_or((name, ""));
    let first = first.to_lowercase();
    let tail = match first.as_str() {
        "server" if !rest.is_empty() => vec![setting_name(rest)?.to_owned()],
        "keys" | "traffic" if !rest.is_empty() => {
            let (member, rest) = member_of(&first, rest, tree)?;
            [vec![member.to_owned()], split(rest)].concat()
        }
        "events" if !tree["events"].is_array() && !rest.is_empty() => {
            return Err(Error::input("the scenario has no events"));
        }
        "events" if let Some((position, name)) = rest.split_once(".set.") => {
            [position, "set", name].map(str::to_owned).into()
        }
        _ if first == "config" || fields::<Spec>().contains(&first) => split(rest),
        _ => {
            let setting = setting_name(name).map_err(|_| unknown_name(name, tree))?;
            return Ok(vec!["server".to_owned(), setting.to_owned()]);
        }
    };
    Ok([vec![first], tail].concat())
}

/// The current spelling of a server setting.
pub(super) fn setting_name(name: &str) -> Result<&'static str> {
    if name.eq_ignore_ascii_case("version") {
        return Ok("version");
    }
    Ok(Directive::named(name)?.name)
}

/// Splits `path` after the name of a key group or stream, which may itself hold dots.
fn member_of<'a>(section: &str, path: &'a str, tree: &Value) -> Result<(&'a str, &'a str)> {
    let Some((first, _)) = path.split_once('.') else { return Ok((path, "")) };
    let members = tree[section].as_object();
    let splits = path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
    let mut splits = [(path, "")].into_iter().chain(splits);
    splits.find(|(name, _)| members.is_some_and(|it| it.contains_key(*name))).ok_or_else(|| {
        let what = if section == "keys" { "key group" } else { "traffic" };
        Error::unknown(what, first, members.into_iter().flat_map(Map::keys).map(String::as_str))
    })
}

fn fields<T: Default + serde::Serialize>() -> Vec<String> {
    match serde_json::to_value(T::default()) {
        Ok(Value::Object(fields)) => fields.into_iter().map(|(name, _)| name).collect(),
        _ => Vec::new(),
    }
}

fn unknown_name(name: &str, tree: &Value) -> Error {
    let field = name.to_lowercase();
    let sections = [("keys", fields::<KeyGroup>()), ("traffic", fields::<Traffic>())];
    for (section, _) in sections.iter().filter(|(_, fields)| fields.contains(&field)) {
        if let Some(member) = tree[section].as_object().and_then(|it| it.keys().next()) {
            return Error::input(format!(
                "`{name}` needs its whole path, such as `{section}.{member}.{field}`"
            ));
        }
    }
    let top = fields::<Spec>();
    let settings = DIRECTIVES.iter().map(|directive| directive.name).chain(["version"]);
    Error::unknown("name", name, settings.chain(top.iter().map(String::as_str)))
}

/// A value as it is typed on the command line: JSON if it looks like that, else plain text.
pub(super) fn typed_value(text: &str) -> Result<Value> {
    let text = text.trim();
    if text.starts_with(['{', '[', '"']) || text == "null" {
        let wrapped = Document::parse("the value", &format!("{{\"value\":\n{text}\n}}"));
        let unreadable = |_| Error::input(format!("`{text}` is not valid JSON"));
        return Ok(wrapped.map_err(unreadable)?.tree["value"].take());
    }
    Ok(as_written(text))
}

/// A value as results show it.
pub(super) fn label(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Document {
    /// Overrides the value at `path`.
    pub(super) fn edit(&mut self, path: Path, value: Value, origin: OverrideSource) -> Result<()> {
        if let [section, setting] = &path[..]
            && section == "server"
        {
            self.unset_server(setting);
        }
        self.note_override(path.clone(), origin);
        let edited =
            self.check_removal(&path, &value).and_then(|()| assign(&mut self.tree, &path, value));
        edited.map_err(|error| self.explain(Fault { path, error }))
    }

    /// Refuses to remove a key group or stream that does not exist, since its name is misspelled.
    fn check_removal(&self, path: &[String], value: &Value) -> Result<()> {
        match path {
            [section, name]
                if value.is_null() && ["keys", "traffic"].contains(&section.as_str()) =>
            {
                member_of(section, &format!("{name}."), &self.tree).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Removes a server setting, however it is spelled.
    pub(super) fn unset_server(&mut self, setting: &str) {
        if let Some(Value::Object(server)) = self.tree.get_mut("server") {
            server.retain(|name, _| setting_name(name) != Ok(setting));
        }
    }
}

/// Puts `value` at `path`, making objects on the way. Null brings back the default.
pub(super) fn assign(tree: &mut Value, path: &[String], value: Value) -> Result<()> {
    let Some((name, rest)) = path.split_first() else {
        *tree = value;
        return Ok(());
    };
    match tree {
        Value::Array(items) => {
            let length = items.len();
            let item = name.parse().ok().and_then(|position: usize| items.get_mut(position));
            let missing =
                || Error::input(format!("`{name}` is no position in a list of {length}, from 0"));
            assign(item.ok_or_else(missing)?, rest, value)
        }
        Value::Object(members) if rest.is_empty() && value.is_null() => {
            members.shift_remove(name);
            Ok(())
        }
        Value::Object(members) => assign(members.entry(name).or_insert(Value::Null), rest, value),
        _ => {
            *tree = Map::new().into();
            assign(tree, path, value)
        }
    }
}
