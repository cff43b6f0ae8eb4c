//! PLACEHOLDER: its owner replaces this file.

use super::Handler;

pub(super) const HANDLERS: &[(&str, Handler)] = &[];
