//! A stream of requests to one key group.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    JsonForm, Lifetime, Mix, NonNegative, Sequence, Span, Spread, Step, Switch, Text, TimeOfDay,
    Verb, WholeNumber, impl_json_form, keywords, scalar,
};
use crate::units::{DAY, HOUR, MICROSECOND, Nanos};
use crate::{Error, Result};

/// Requests to one key group: open loop at a `rate`, or closed loop from some `clients`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "traffic, as in { \"rate\": 1000 }")]
pub struct Traffic {
    /// The key group. It may be left out if there is only one.
    pub keys: Option<Text>,
    /// The command, a weighted mix such as {"get": 9, "set": 1}, or a sequence on one key such as
    /// ["hset", "expire"].
    pub op: Mix,
    /// Requests per second, whatever the server does.
    pub rate: Option<NonNegative>,
    /// Which key each request names.
    pub pick: Pick,
    /// How requests are spaced.
    pub arrivals: ArrivalProcess,
    /// When the traffic starts.
    pub from: Span,
    /// When it stops.
    pub until: Option<Span>,
    /// What follows a read that misses: "set", or a sequence such as ["hset", "expire"].
    pub on_miss: Sequence,
    /// What follows a read that hits.
    #[serde(skip_serializing_if = "Sequence::is_empty")]
    pub on_hit: Sequence,
    /// How long the backend takes before a refill is written.
    pub backend_delay: Option<Spread<Span>>,
    /// Whether a read that hits renews the TTL.
    pub sliding_ttl: Option<Switch>,
    /// A read that finds less than this left to live has the key written anew.
    pub refresh_ahead: Option<Span>,
    /// The TTL that these requests give, in place of the group's; "keep" is KEEPTTL.
    pub ttl: Option<Spread<Lifetime>>,
    /// The NX, XX, GT or LT option of SET and EXPIRE.
    pub only_if: Option<Condition>,
    /// SCAN's COUNT and the keys of MGET or MSET (10), or the elements added or removed (1).
    pub batch: Option<WholeNumber>,
    /// The key group that RENAME and COPY write to.
    pub to_keys: Option<Text>,
    /// The database that MOVE moves to.
    pub to_db: Option<WholeNumber>,
    /// Which node serves the requests.
    pub to: Destination,
    /// A smooth rise and fall of the rate.
    pub cycle: Option<RateCycle>,
    /// Recurring periods of another rate.
    pub bursts: Option<Bursts>,
    /// Keys per second by which the popular keys move on.
    pub drift: Option<NonNegative>,
    /// What follows when op "lock" takes a lock.
    pub lock: Option<Lock>,
    /// In place of a rate: clients that each wait for their replies before they send again.
    pub clients: Option<WholeNumber>,
    /// The requests that such a client sends at once; 1 unless given.
    pub pipeline: Option<WholeNumber>,
    /// The network's time from such a client to the server and back; 100us unless given.
    pub round_trip: Option<Span>,
}

impl Traffic {
    /// The keys, elements or COUNT of one command.
    #[inline]
    pub fn batch_of(&self, verb: Verb) -> u64 {
        let usual = if matches!(verb, Verb::Scan | Verb::GetMany | Verb::SetMany) { 10 } else { 1 };
        self.batch.map_or(usual, |batch| batch.0)
    }

    /// The keys that one command names.
    #[inline]
    pub fn keys_of(&self, verb: Verb) -> u64 {
        if matches!(verb, Verb::GetMany | Verb::SetMany) { self.batch_of(verb) } else { 1 }
    }

    /// Whether the server's keys decide which commands follow a read. A lone SET after a miss is
    /// not counted, since the read carries it.
    pub fn is_guarded(&self) -> bool {
        !self.on_hit.is_empty() || !(self.on_miss.is_empty() || self.on_miss.is_plain_set())
    }

    /// The commands that can follow a read.
    pub fn follow_ups(&self) -> impl Iterator<Item = &Step> {
        self.on_hit.0.iter().chain(&self.on_miss.0)
    }

    /// Whether a hit renews the TTL.
    #[inline]
    pub fn slides(&self) -> bool {
        self.sliding_ttl == Some(Switch(true))
    }

    /// The requests that a closed-loop client sends at once.
    pub fn depth(&self) -> u64 {
        self.pipeline.map_or(1, |depth| depth.0)
    }

    /// A closed-loop client's time on the network.
    pub fn network_time(&self) -> Nanos {
        self.round_trip.map_or(100 * MICROSECOND, |span| span.0)
    }
}

/// A rate that follows a sine wave around its mean.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a cycle, as in { \"swing\": 0.5 }")]
pub struct RateCycle {
    /// How far the rate rises and falls, as a share of the mean from 0 to 1.
    pub swing: NonNegative,
    /// The time of day (UTC) of a peak.
    pub peak_at: TimeOfDay,
    /// The time from peak to peak.
    pub period: Span,
}

impl RateCycle {
    /// The steps of constant rate that stand for one period.
    pub const STEPS: u64 = 1440;
}

impl Default for RateCycle {
    fn default() -> Self {
        Self { swing: NonNegative(0.5), peak_at: TimeOfDay(12 * HOUR), period: Span(DAY) }
    }
}

/// Periods in which the rate is multiplied. The first starts one `every` after the traffic does.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `every`, `for` and `factor`")]
pub struct Bursts {
    /// The time from the start of one to the start of the next.
    pub every: Span,
    /// The length of one.
    #[serde(rename = "for")]
    pub length: Span,
    /// What the rate is multiplied by.
    pub factor: NonNegative,
}

/// What a client does with a lock that it has taken.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a lock, as in { \"hold\": \"2s\" }")]
pub struct Lock {
    /// How long it works before it releases the lock.
    pub hold: Spread<Span>,
    /// How often it renews the TTL meanwhile.
    pub renew_every: Option<Span>,
    /// The share of holders, from 0 to 1, that die and leave the lock to expire.
    #[serde(default)]
    pub abandon: NonNegative,
}

keywords! {
    /// How requests are spaced.
    #[derive(Default)]
    ArrivalProcess, "kind of arrivals" {
        /// At random, as from many independent clients.
        #[default]
        Poisson = "poisson",
        /// At equal steps.
        Even = "even",
    }
}

keywords! {
    /// Which node serves a request.
    #[derive(Default)]
    Destination, "node" {
        /// The key's primary.
        #[default]
        Primary = "primary",
        /// A replica of it.
        Replica = "replica",
    }
}

keywords! {
    /// An option of SET or EXPIRE.
    Condition, "condition" {
        /// Only if there is no key (SET) or no TTL (EXPIRE).
        Nx = "nx",
        /// Only if there is one.
        Xx = "xx",
        /// Only if the new deadline is later.
        Gt = "gt",
        /// Only if it is earlier.
        Lt = "lt",
    }
}

/// Which key a request names.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Pick {
    /// Any, with equal chances.
    #[default]
    Uniform,
    /// Each in turn, and round again.
    Sequential,
    /// One that has never been used.
    New,
    /// By Zipf's law with this exponent.
    Zipf(f64),
    /// By the weights of ranges of ranks, counted from 1.
    Tiers(Spread<WholeNumber>),
    /// One of this many newest keys.
    Recent(u64),
    /// By the weights of ranges of places, counted from 1 for the newest key.
    RecentTiers(Spread<WholeNumber>),
}

impl Pick {
    /// Whether it goes by the age of keys, among those that traffic adds too.
    pub fn is_recent(&self) -> bool {
        matches!(self, Self::Recent(_) | Self::RecentTiers(_))
    }
}

impl JsonForm for Pick {
    fn read(json: &Value) -> Result<Self> {
        let (name, argument) = match json.as_object().map(Vec::from_iter).as_deref() {
            None => (scalar(json)?, None),
            Some(&[(name, argument)]) => (name.clone(), Some(argument)),
            Some(_) => {
                return Err(Error::input("write one way to pick, such as { \"zipf\": 0.9 }"));
            }
        };
        match (name.trim().to_lowercase().as_str(), argument) {
            ("uniform", None) => Ok(Self::Uniform),
            ("sequential", None) => Ok(Self::Sequential),
            ("new", None) => Ok(Self::New),
            ("zipf", Some(alpha)) => Ok(Self::Zipf(NonNegative::read(alpha)?.0)),
            ("recent", Some(places))
                if places.is_object() || places.as_str().is_some_and(|it| it.contains("..")) =>
            {
                Ok(Self::RecentTiers(Spread::read(places)?))
            }
            ("recent", Some(keys)) => Ok(Self::Recent(WholeNumber::read(keys)?.0)),
            ("tiers", Some(ranks)) => Ok(Self::Tiers(Spread::read(ranks)?)),
            ("tiers", None) => Err(Error::input(
                "give ranks and weights, as in { \"tiers\": { \"1..100\": 6, \"101..5000\": 4 } }",
            )),
            ("zipf", None) => Err(Error::input("give the exponent, as in { \"zipf\": 0.9 }")),
            ("recent", None) => Err(Error::input("say how many, as in { \"recent\": 1000 }")),
            ("uniform" | "sequential" | "new", Some(_)) => {
                Err(Error::input(format!("`{name}` takes no number; write \"pick\": \"{name}\"")))
            }
            _ => {
                let ways = ["uniform", "sequential", "new", "zipf", "tiers", "recent"];
                Err(Error::unknown("way to pick", &name, ways))
            }
        }
    }

    fn write(&self) -> Value {
        match self {
            Self::Uniform => "uniform".into(),
            Self::Sequential => "sequential".into(),
            Self::New => "new".into(),
            Self::Zipf(alpha) => json!({ "zipf": alpha }),
            Self::Tiers(ranks) => json!({ "tiers": ranks }),
            Self::RecentTiers(places) => match places.write() {
                // A lone number would mean all places up to it.
                Value::Number(only) => json!({ "recent": format!("{only}..{only}") }),
                places => json!({ "recent": places }),
            },
            Self::Recent(keys) => json!({ "recent": keys }),
        }
    }

    fn schema() -> Value {
        json!({ "anyOf": [
            { "enum": ["uniform", "sequential", "new"] },
            {
                "type": "object",
                "properties": {
                    "zipf": NonNegative::schema(),
                    "tiers": Spread::<WholeNumber>::schema(),
                    "recent": Spread::<WholeNumber>::schema(),
                },
                "additionalProperties": false,
                "minProperties": 1,
                "maxProperties": 1,
            },
        ]})
    }
}

impl_json_form!(Pick);
