//! The ways to write a class as key groups and traffic.

use enum_map::Enum;

use super::class_model::ClassModel;
use super::classes::{Class, TtlClass};
use super::fitter::ModelFitter;
use super::mixture::Shortfall;

/// A way to describe a class, the simplest first.
#[derive(Debug, Clone, Copy, PartialEq, Enum)]
pub(super) enum ModelStyle {
    /// One group with Zipf's law.
    Zipf,
    /// Groups from hot to cold, each picked uniformly or in turn, and one of keys used only once.
    Tiers,
    /// Keys that are new all the time, and used less as they age.
    Recency,
    /// The first two, after a phase that writes all the keys.
    LoadedZipf,
    LoadedTiers,
}

impl ModelStyle {
    /// Whether a second fit can correct for the shortfalls of the first.
    pub fn is_flexible(self) -> bool {
        !matches!(self, Self::Zipf | Self::LoadedZipf)
    }

    /// None if the style does not apply to the class. Tiers apply to all.
    pub fn fit(self, class: &Class, shortfalls: &[Shortfall]) -> Option<ClassModel> {
        let whole = ModelFitter { class, reuse: &class.reuse, loaded_at: None, shortfalls };
        let loaded = || {
            let (at, reuse) = class.after_loading.as_ref()?;
            Some(ModelFitter { reuse, loaded_at: Some(*at), ..whole })
        };
        match self {
            Self::Zipf if class.ttl_class == TtlClass::Absent => Some(whole.plain()),
            Self::Zipf => whole.zipf(),
            Self::Tiers => Some(whole.tiers()),
            Self::Recency => whole.recency(),
            Self::LoadedZipf => loaded().and_then(|it| Some(it.with_unread(it.zipf()?))),
            Self::LoadedTiers => loaded().map(|it| it.with_unread(it.tiers())),
        }
    }
}
