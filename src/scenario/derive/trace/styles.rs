//! The ways to write a class as key groups and traffic.

use super::classes::{Class, Life};
use super::mixture::Shortfall;
use super::part::Part;
use super::writer::Writer;

/// A way to describe a class, the simplest first.
#[derive(Debug, Clone, Copy)]
pub(super) enum Style {
    /// One group with Zipf's law.
    Zipf,
    /// Groups from hot to cold, each picked uniformly or in turn, and one of keys used only once.
    Tiers,
    /// Keys that are new all the time, and used less as they age.
    Generations,
    /// The first two, after a phase that writes all the keys.
    LoadedZipf,
    LoadedTiers,
}

impl Style {
    /// The order to try them in. Tiers come again, to make up for what they got wrong.
    pub const ORDER: [Self; 7] = [
        Self::Zipf,
        Self::Tiers,
        Self::Generations,
        Self::LoadedZipf,
        Self::LoadedTiers,
        Self::Tiers,
        Self::Tiers,
    ];

    /// None if the style does not apply to the class. The first applies to all.
    pub fn fit(self, class: &Class, shortfalls: &[Shortfall]) -> Option<Part> {
        let whole = Writer { class, profile: &class.profile, loaded_at: None, shortfalls };
        let loaded = || {
            let (at, profile) = class.after_loading.as_ref()?;
            Some(Writer { class, profile, loaded_at: Some(*at), shortfalls: &[] })
        };
        match self {
            Self::Zipf if class.life == Life::Absent => Some(whole.plain()),
            Self::Zipf => whole.zipf().or_else(|| Some(whole.tiers())),
            Self::Tiers => Some(whole.tiers()),
            Self::Generations => whole.generations(),
            Self::LoadedZipf => loaded().and_then(|it| Some(it.with_unread(it.zipf()?))),
            Self::LoadedTiers => loaded().map(|it| it.with_unread(it.tiers())),
        }
    }
}

