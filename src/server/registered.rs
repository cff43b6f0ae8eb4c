//! The entry that makes a strategy known by name.

use super::Releases;

/// A strategy of kind `T` that a setting can name.
pub struct Registered<T: ?Sized> {
    /// The setting's value.
    pub name: &'static str,
    /// What it does, in a line.
    pub about: &'static str,
    /// The releases that have it.
    pub releases: Releases,
    /// Whether a real server can be set to it.
    pub real: bool,
    /// Makes it afresh for each server.
    pub build: fn() -> Box<T>,
}

impl<T: ?Sized> Registered<T> {
    /// A strategy that any version can run.
    pub const fn new(name: &'static str, about: &'static str, build: fn() -> Box<T>) -> Self {
        Self { name, about, releases: Releases::ALL, real: true, build }
    }

    /// The same, for these releases alone.
    #[must_use]
    pub const fn only(self, releases: Releases) -> Self {
        Self { releases, ..self }
    }

    /// The same, as one that only the simulator has.
    #[must_use]
    pub const fn simulated(self) -> Self {
        Self { real: false, ..self }
    }
}

impl<T: ?Sized> Clone for Registered<T> {
    fn clone(&self) -> Self {
        Self { releases: self.releases.clone(), ..*self }
    }
}
