//! Commands that are sent one after another to the same key.

use serde_json::{Value, json};

use super::{
    Condition, JsonForm, Lifetime, NonNegative, Op, Size, Spread, Switch, Verb, WholeNumber,
    impl_json_form, scalar,
};
use crate::{Error, Result};

const MOST_STEPS: usize = 64;
const FIELDS: [&str; 6] = ["op", "elements", "new", "value_size", "ttl", "only_if"];

/// The elements that a step writes or removes, or that a trim keeps.
#[derive(Debug, Clone, PartialEq)]
pub enum Elements {
    /// The group's `elements`: a whole collection.
    All,
    /// This many.
    Count(Spread<WholeNumber>),
}

/// One command of a sequence. What it leaves out is as its stream or key group has it.
#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    /// The command.
    pub op: Op,
    /// The elements that it writes, removes or keeps.
    pub elements: Option<Elements>,
    /// The share of these writes that add elements, rather than change ones that exist.
    pub new: Option<f64>,
    /// The length of the string or of each element.
    pub value_size: Option<Spread<Size>>,
    /// The TTL that it gives.
    pub ttl: Option<Spread<Lifetime>>,
    /// The NX, XX, GT or LT option of SET and EXPIRE.
    pub only_if: Option<Condition>,
}

impl Step {
    /// The command, with no options of its own.
    pub fn plain(op: Op) -> Self {
        Self { op, elements: None, new: None, value_size: None, ttl: None, only_if: None }
    }

    fn is_plain(&self) -> bool {
        *self == Self::plain(self.op)
    }

    fn read(json: &Value) -> Result<Self> {
        let Some(fields) = json.as_object() else {
            return Ok(Self::plain(Op::named(&scalar(json)?)?));
        };
        if let Some(name) = fields.keys().find(|name| !FIELDS.contains(&name.as_str())) {
            return Err(Error::unknown("field", name, FIELDS));
        }
        let op = field(json, "op", |op| Op::named(&scalar(op)?))?;
        Ok(Self {
            op: op.ok_or_else(|| Error::input("`op` is missing; name the command"))?,
            elements: field(json, "elements", |elements| match elements.as_str() {
                Some(text) if text.trim().eq_ignore_ascii_case("all") => Ok(Elements::All),
                _ => Spread::read(elements).map(Elements::Count),
            })?,
            new: field(json, "new", |new| match (Switch::read(new), NonNegative::read(new)) {
                (Ok(Switch(all)), _) => Ok(all.into()),
                (_, Ok(NonNegative(share @ ..=1.0))) => Ok(share),
                _ => Err(Error::input("give true, false or a share from 0 to 1")),
            })?,
            value_size: field(json, "value_size", Spread::read)?,
            ttl: field(json, "ttl", Spread::read)?,
            only_if: field(json, "only_if", Condition::read)?,
        })
    }

    fn write(&self) -> Value {
        if self.is_plain() {
            return self.op.name.into();
        }
        let elements = self.elements.as_ref().map(|elements| match elements {
            Elements::All => "all".into(),
            Elements::Count(count) => count.write(),
        });
        json!({
            "op": self.op.name, "elements": elements, "new": self.new,
            "value_size": self.value_size, "ttl": self.ttl, "only_if": self.only_if,
        })
    }
}

/// Reads the field `name` of an object, if it has one.
pub(super) fn field<T>(
    object: &Value,
    name: &str,
    read: impl FnOnce(&Value) -> Result<T>,
) -> Result<Option<T>> {
    let value = Some(&object[name]).filter(|value| !value.is_null());
    value.map(read).transpose().map_err(|error| error.at(format!("`{name}`")))
}

/// A command, a list such as `["hset", "expire"]`, or `"nothing"`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sequence(pub Vec<Step>);

impl Sequence {
    /// Whether it has no commands.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any command in it passes `test`.
    pub fn any(&self, test: impl Fn(Verb) -> bool) -> bool {
        self.0.iter().any(|step| test(step.op.verb))
    }

    /// Whether it is just `"set"`.
    pub fn is_plain_set(&self) -> bool {
        matches!(&self.0[..], [step] if step.op.verb == Verb::Set && step.is_plain())
    }

    pub(super) fn write_as_list(&self) -> Value {
        self.0.iter().map(Step::write).collect()
    }

    pub(super) fn list_schema() -> Value {
        let step = json!({
            "type": "object",
            "properties": {
                "op": Op::schema(),
                "elements": Spread::<WholeNumber>::schema(),
                "new": { "type": ["boolean", "number"], "minimum": 0, "maximum": 1 },
                "value_size": Spread::<Size>::schema(),
                "ttl": Spread::<Lifetime>::schema(),
                "only_if": Condition::schema(),
            },
            "required": ["op"],
            "additionalProperties": false,
        });
        json!({ "type": "array", "items": { "anyOf": [Op::schema(), step] }, "maxItems": MOST_STEPS })
    }
}

impl JsonForm for Sequence {
    fn read(json: &Value) -> Result<Self> {
        match json {
            Value::Array(steps) if steps.len() > MOST_STEPS => {
                Err(Error::input(format!("a sequence has at most {MOST_STEPS} commands")))
            }
            Value::Array(steps) => (steps.iter().zip(1..))
                .map(|(step, nth)| Step::read(step).map_err(|it| it.at(format!("command {nth}"))))
                .collect::<Result<_>>()
                .map(Self),
            Value::String(word) if word.trim().eq_ignore_ascii_case("nothing") => {
                Ok(Self::default())
            }
            step => Ok(Self(vec![Step::read(step)?])),
        }
    }

    fn write(&self) -> Value {
        match &self.0[..] {
            [] => "nothing".into(),
            [step] if step.is_plain() => step.write(),
            _ => self.write_as_list(),
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [{ "const": "nothing" }, Op::schema(), Self::list_schema()] })
    }
}

impl_json_form!(Sequence);
