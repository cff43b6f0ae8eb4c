//! Single values. Each reads from a JSON number or string, and writes a form that reads back.

use serde_json::{Value, json};

use super::{JsonForm, impl_json_form, scalar};
use crate::units::{
    DAY, HOUR, MINUTE, Nanos, SECOND, exact_bytes, exact_span, parse_bytes, parse_count,
    parse_number, parse_span, parse_switch,
};
use crate::{Error, Result};

macro_rules! quantity {
    ($(#[$meta:meta])* $name:ident($inner:ty), $read:expr, $write:expr, $schema:tt) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, PartialOrd)]
        pub struct $name(pub $inner);

        impl JsonForm for $name {
            fn read(json: &Value) -> Result<Self> {
                $read(&scalar(json)?).map(Self)
            }

            fn write(&self) -> Value {
                $write(self.0.to_owned()).into()
            }

            fn schema() -> Value {
                json!($schema)
            }
        }

        impl_json_form!($name);
    };
}

quantity! {
    /// A span of time, such as `"30s"`.
    #[derive(Copy)]
    Span(Nanos), parse_span, exact_span,
    { "anyOf": [{ "type": "string", "pattern": "^\\s*[0-9.]" }, { "const": 0 }] }
}

quantity! {
    /// A size, such as `200` or `"1kb"`.
    #[derive(Copy)]
    Size(u64), parse_bytes, write_size, { "type": ["number", "string"], "minimum": 0 }
}

quantity! {
    /// A whole number that is not negative.
    #[derive(Copy)]
    WholeNumber(u64), parse_count, Value::from, { "type": ["integer", "string"], "minimum": 0 }
}

quantity! {
    /// A number that is not negative.
    #[derive(Copy)]
    NonNegative(f64), read_number, write_number, { "type": ["number", "string"], "minimum": 0 }
}

quantity! {
    /// `true` or `false`, `"yes"` or `"no"`.
    #[derive(Copy)]
    Switch(bool), parse_switch, Value::from, { "enum": [true, false, "yes", "no"] }
}

quantity! {
    /// Any single value, as text.
    Text(String), |text: &str| Ok(text.to_owned()), Value::from,
    { "type": ["string", "number", "boolean"] }
}

quantity! {
    /// The time since midnight UTC, such as `"14:30"`.
    #[derive(Copy)]
    TimeOfDay(Nanos), read_time_of_day, write_time_of_day,
    { "type": "string", "pattern": "^[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?$" }
}

fn write_size(bytes: u64) -> Value {
    let text = exact_bytes(bytes);
    if text.ends_with('b') { text.into() } else { bytes.into() }
}

fn read_number(text: &str) -> Result<f64> {
    match parse_number(text)? {
        ..0.0 => Err(Error::input(format!("`{text}` is negative; it must be 0 or more"))),
        number => Ok(number.abs()),
    }
}

fn write_number(number: f64) -> Value {
    if number.fract() == 0.0 && number < 1e15 { (number as u64).into() } else { number.into() }
}

fn read_time_of_day(text: &str) -> Result<Nanos> {
    let parts: Option<Vec<u64>> = text.trim().split(':').map(|part| part.parse().ok()).collect();
    match parts.as_deref() {
        Some([24, 0]) => Ok(0),
        Some(&[hours @ ..24, minutes @ ..60]) => Ok(hours * HOUR + minutes * MINUTE),
        Some(&[hours @ ..24, minutes @ ..60, seconds @ ..60]) => {
            Ok(hours * HOUR + minutes * MINUTE + seconds * SECOND)
        }
        _ => Err(Error::input(format!("`{text}` is not a time of day, such as \"14:30\""))),
    }
}

fn write_time_of_day(time: Nanos) -> String {
    format!("{:02}:{:02}:{:02}", time % DAY / HOUR, time % HOUR / MINUTE, time % MINUTE / SECOND)
}
