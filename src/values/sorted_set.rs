//! PLACEHOLDER: its owner replaces this file.

use super::*;

#[derive(Debug, Clone)]
pub(crate) struct SortedSet;

impl SortedSet {
    pub fn load(_: &SavedSortedSet, _: &Sizer) -> Self {
        Self
    }
}

impl Collection for SortedSet {
    const KIND: Kind = Kind::MeasuredSortedSet;

    fn new(_: &Sizer) -> Self {
        Self
    }

    fn made_up(_: Value, _: &Sizer) -> Option<Self> {
        Some(Self)
    }

    fn value(&self, _: &Sizer) -> Value {
        Value::measured(Self::KIND, crate::command::Encoding::Listpack, 1, 8)
    }

    fn is_gone(&self) -> bool {
        false
    }
}
