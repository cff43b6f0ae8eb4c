//! Tables: the one that really holds the keys, and the server's, which are only modelled.

mod bitmap;
mod chains;
mod modelled;
mod ordered;
mod pages;

pub(super) use bitmap::Bitmap;
pub(super) use chains::Chains;
pub(super) use modelled::{Buckets, ModelledTable, table_bytes};
pub(super) use ordered::OrderedTable;
pub(crate) use ordered::host_table_bytes;
