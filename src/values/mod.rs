//! The contents of values, as far as they set a size or decide what a later command does.
//!
//! Only values that come from a capture or a dump have contents. Each type keeps running totals, so
//! that its memory is known after every change without a pass over its elements.

mod hash;
mod hyperloglog;
mod list;
mod member;
mod member_table;
mod set;
mod sorted_set;
mod stream;

pub use crate::command::saved::*;
pub(crate) use hash::{Element, Field, FieldId, Hash, Number, field_id};
pub(crate) use hyperloglog::HyperLogLog;
pub(crate) use list::{End, List, ListElement};
pub(crate) use member::Member;
pub(crate) use set::Set;
pub(crate) use sorted_set::{AddOptions, Scored, SortedSet};
pub(crate) use stream::preallocates;
pub(crate) use stream::{Claim, Deletion, GroupEditor, NewId, Stream, StreamId, Threshold};

use crate::command::{Kind, Value};
use crate::memory::Sizer;

/// What every type of contents can do.
pub(crate) trait Collection: Variant + Clone {
    /// Any kind of value of this type.
    const KIND: Kind;

    /// The value that a command starts from when its key is absent.
    fn new(sizer: &Sizer) -> Self;

    /// Contents of about the size and encoding of `value`, for a key whose elements are not known.
    /// None if such a value cannot be of this type.
    fn made_up(value: Value, sizer: &Sizer) -> Option<Self>;

    /// Its type, count and memory.
    fn value(&self, sizer: &Sizer) -> Value;

    /// Whether its key must now be deleted, as that of an empty list is.
    fn is_gone(&self) -> bool;
}

/// A type's place in [`Contents`].
pub(crate) trait Variant: Sized {
    fn of(contents: &Contents) -> Option<&Self>;
    fn of_mut(contents: &mut Contents) -> Option<&mut Self>;
    fn into_contents(self) -> Contents;
}

macro_rules! contents {
    ($($name:ident),+) => {
        /// The contents of one value.
        #[derive(Debug, Clone)]
        pub(crate) enum Contents {
            $($name($name)),+
        }

        impl Contents {
            pub fn value(&self, sizer: &Sizer) -> Value {
                match self {
                    $(Self::$name(contents) => contents.value(sizer)),+
                }
            }

            /// What the server that wrote a dump held.
            pub fn load(saved: &Saved, sizer: &Sizer) -> Self {
                match saved {
                    $(Saved::$name(saved) => Self::$name($name::load(saved, sizer))),+
                }
            }
        }

        $(impl Variant for $name {
            fn of(contents: &Contents) -> Option<&Self> {
                if let Contents::$name(it) = contents { Some(it) } else { None }
            }

            fn of_mut(contents: &mut Contents) -> Option<&mut Self> {
                if let Contents::$name(it) = contents { Some(it) } else { None }
            }

            fn into_contents(self) -> Contents {
                Contents::$name(self)
            }
        })+
    };
}

contents!(Hash, Set, SortedSet, List, Stream, HyperLogLog);
