//! Which of a group's keys exist at time zero.

use serde_json::{Value, json};

use super::sequence::field;
use super::{JsonForm, Lifetime, Span, Spread, WholeNumber, impl_json_form, scalar};
use crate::units::parse_switch;
use crate::{Error, Result};

const FIELDS: [&str; 3] = ["count", "ttl_left", "idle"];

/// Which of a group's keys exist at time zero.
#[derive(Debug, Clone, PartialEq)]
pub enum Preload {
    /// None.
    No,
    /// All, written at time zero.
    Fresh,
    /// All, with the ages of a server that has run for long.
    Steady,
    /// Those that the traffic would have left there.
    Warm(Box<WarmStart>),
}

/// The keys of a server that has been running for a while.
#[derive(Debug, Clone, PartialEq)]
pub struct WarmStart {
    /// How many there are, the popular ones first; all unless given.
    pub count: Option<WholeNumber>,
    /// The time that they have left; as in a steady state unless given.
    pub ttl_left: Option<Spread<Lifetime>>,
    /// The time since their last use; as the traffic implies unless given.
    pub idle: Option<Spread<Span>>,
}

impl Preload {
    /// The details of a warm start, if it is one.
    pub fn warm(&self) -> Option<&WarmStart> {
        if let Self::Warm(start) = self { Some(start) } else { None }
    }
}

impl JsonForm for Preload {
    fn read(json: &Value) -> Result<Self> {
        if let Some(fields) = json.as_object() {
            if let Some(name) = fields.keys().find(|name| !FIELDS.contains(&name.as_str())) {
                return Err(Error::unknown("field", name, FIELDS));
            }
            return Ok(Self::Warm(Box::new(WarmStart {
                count: field(json, "count", WholeNumber::read)?,
                ttl_left: field(json, "ttl_left", Spread::read)?,
                idle: field(json, "idle", Spread::read)?,
            })));
        }
        let text = scalar(json)?;
        match parse_switch(&text) {
            Ok(true) => Ok(Self::Fresh),
            Ok(false) => Ok(Self::No),
            Err(_) if text.eq_ignore_ascii_case("steady") => Ok(Self::Steady),
            Err(_) => Err(Error::unknown("value", &text, ["true", "false", "steady"])),
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::No => false.into(),
            Self::Fresh => true.into(),
            Self::Steady => "steady".into(),
            Self::Warm(it) => {
                json!({ "count": it.count, "ttl_left": it.ttl_left, "idle": it.idle })
            }
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [
            { "enum": [true, false, "steady"] },
            {
                "type": "object",
                "properties": {
                    "count": WholeNumber::schema(),
                    "ttl_left": Spread::<Lifetime>::schema(),
                    "idle": Spread::<Span>::schema(),
                },
                "additionalProperties": false,
            },
        ]})
    }
}

impl_json_form!(Preload);
