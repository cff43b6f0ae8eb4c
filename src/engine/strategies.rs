//! The strategies that settings can name.

use crate::eviction::{self, Eviction};
use crate::expiration::{self, Expiration};
use crate::server::{Registered, Settings};
use crate::{Error, Result};

/// The built-in expiration strategies and eviction policies, and any that a library user adds.
#[derive(Clone)]
pub struct Strategies {
    expirations: Vec<Registered<dyn Expiration>>,
    evictions: Vec<Registered<dyn Eviction>>,
}

impl Default for Strategies {
    fn default() -> Self {
        Self {
            expirations: expiration::STRATEGIES.to_vec(),
            evictions: eviction::POLICIES.to_vec(),
        }
    }
}

impl Strategies {
    /// Adds a value for the `expiration` setting.
    #[must_use]
    pub fn with_expiration(mut self, strategy: Registered<dyn Expiration>) -> Self {
        self.expirations.push(strategy);
        self
    }

    /// Adds a value for the `maxmemory-policy` setting.
    #[must_use]
    pub fn with_eviction(mut self, policy: Registered<dyn Eviction>) -> Self {
        self.evictions.push(policy);
        self
    }

    /// The name and description of each expiration strategy.
    pub fn expirations(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.expirations.iter().map(|strategy| (strategy.name, strategy.about))
    }

    /// The name and description of each eviction policy.
    pub fn evictions(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.evictions.iter().map(|policy| (policy.name, policy.about))
    }

    /// Fails if `settings` name a strategy that is unknown, or that their version lacks.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        self.expiration(settings).and(self.eviction(settings)).map(drop)
    }

    /// Whether the policy that `settings` name must be given [`Setup::next_uses`](super::Setup).
    pub fn needs_next_uses(&self, settings: &Settings) -> bool {
        self.eviction(settings).is_ok_and(|policy| policy.needs_next_uses())
    }

    /// The expiry algorithm that runs under `settings`, in a phrase.
    pub fn describe(&self, settings: &Settings) -> String {
        self.expiration(settings)
            .map_or_else(|_| settings.expiration.clone(), |it| it.describe(settings))
    }

    pub(super) fn expiration(&self, settings: &Settings) -> Result<Box<dyn Expiration>> {
        let strategy = build(&self.expirations, "expiration", &settings.expiration, settings)?;
        let sampled =
            if settings.scale > 1 { strategy.for_scaled_run(settings.scale) } else { None };
        Ok(sampled.unwrap_or(strategy))
    }

    pub(super) fn eviction(&self, settings: &Settings) -> Result<Box<dyn Eviction>> {
        build(&self.evictions, "maxmemory-policy", &settings.maxmemory_policy, settings)
    }
}

/// Whether this names a built-in strategy or policy that no server has.
pub(crate) fn is_simulated(name: &str) -> bool {
    let expirations = expiration::STRATEGIES.iter().map(|it| (it.name, it.real));
    let mut all = expirations.chain(eviction::POLICIES.iter().map(|it| (it.name, it.real)));
    all.any(|(known, real)| !real && known.eq_ignore_ascii_case(name))
}

fn build<T: ?Sized>(
    known: &[Registered<T>],
    setting: &str,
    name: &str,
    settings: &Settings,
) -> Result<Box<T>> {
    let found = known.iter().rfind(|strategy| strategy.name.eq_ignore_ascii_case(name));
    let found =
        found.ok_or_else(|| Error::unknown(setting, name, known.iter().map(|it| it.name)))?;
    found.releases.require(settings.version, name)?;
    Ok((found.build)())
}
