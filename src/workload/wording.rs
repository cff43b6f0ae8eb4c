//! Phrases that the descriptions of inputs share.

/// `1 row`, `12000 rows`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
