//! PLACEHOLDER: its owner replaces this file.

use super::*;

#[derive(Debug, Clone)]
pub(crate) struct Set;

impl Set {
    pub fn load(_: &SavedSet, _: &Sizer) -> Self {
        Self
    }
}

impl Collection for Set {
    const KIND: Kind = Kind::MeasuredSet;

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
