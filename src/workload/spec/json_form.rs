//! Connects values that have a custom JSON form to serde and to the JSON Schema.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::{Error, Result};

/// A value with a form of its own in a scenario.
pub(crate) trait JsonForm: Sized {
    fn read(json: &Value) -> Result<Self>;
    fn write(&self) -> Value;
    fn schema() -> Value;
}

/// Implements serde's and schemars' traits, and `FromStr`, for types that are [`JsonForm`].
macro_rules! impl_json_form {
    ($($type:ty),+) => {$(const _: () = {
        use $crate::workload::spec::JsonForm;

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                serde::Serialize::serialize(&self.write(), to)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Self::read(&serde::Deserialize::deserialize(from)?)
                    .map_err(serde::de::Error::custom)
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                Self::read(&text.into())
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                Self::schema().try_into().unwrap_or_default()
            }
        }
    };)+};
}
pub(crate) use impl_json_form;

/// Declares an enum whose variants are written as words, in any letter case.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident, $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            /// How a scenario writes it.
            pub fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl $crate::workload::spec::JsonForm for $name {
            fn read(json: &serde_json::Value) -> $crate::Result<Self> {
                let text = $crate::workload::spec::scalar(json)?;
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::Error::unknown($what, &text, [$($word),+])),
                }
            }

            fn write(&self) -> serde_json::Value {
                self.word().into()
            }

            fn schema() -> serde_json::Value {
                serde_json::json!({ "enum": [$($word),+] })
            }
        }

        $crate::workload::spec::impl_json_form!($name);
    };
}
pub(crate) use keywords;

/// The text of a string, number or boolean.
pub(crate) fn scalar(json: &Value) -> Result<String> {
    match json {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(json.to_string()),
        Value::Null => Err(Error::input("expected a value, found null")),
        Value::Array(_) => Err(Error::input("expected a single value, found a list")),
        Value::Object(_) => Err(Error::input("expected a single value, found an object")),
    }
}

/// The members of a JSON object, in the order written.
#[derive(Debug, Clone, PartialEq, schemars::JsonSchema)]
#[schemars(inline, with = "std::collections::BTreeMap<String, T>")]
pub struct Named<T>(pub Vec<(String, T)>);

impl<T> Named<T> {
    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The members.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, member)| (name.as_str(), member))
    }
}

impl<T> Default for Named<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(NamedVisitor(PhantomData))
    }
}

struct NamedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for NamedVisitor<T> {
    type Value = Named<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object, as in { \"NAME\": ... }")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Named<T>, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Named)
    }
}
