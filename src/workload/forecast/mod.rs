//! Learns what an application does from a capture and a dump, and lets its traffic go on.
//!
//! The capture is played once to a server without limits (`recorder`), and cut into visits: the
//! commands that a client sends to one key in one go (`history`, `sequences`). For each key
//! pattern, that shows what follows a hit or a miss (`reactions`), which keys were there at the
//! start (`start`), and how keys are chosen (`choice`, `popularity`). The result is an
//! [`Application`].
//!
//! A sample's keys are mostly copies without names, so the capture is first played to find which of
//! its keys stand in their place (`sample`).
//!
//! A run replays the capture with the reactions made to depend on the simulated server, then plays
//! it again, lap after lap, with its keys chosen anew (`replay`). So rates, sizes, TTLs and the
//! order of commands are the capture's own, and only the keys come from a model.

mod choice;
mod describe;
mod doubts;
mod episodes;
mod history;
mod idle;
mod laps;
mod learn;
mod members;
mod model;
mod new_keys;
mod notes;
mod overhead;
mod placement;
mod popularity;
mod population;
mod presence;
mod reactions;
mod recorder;
mod repeats;
mod replay;
mod sample;
mod sequences;
mod start;
mod times;
mod traffic;

pub(crate) use learn::{Evidence, RealServer};
pub(crate) use model::{Application, Choice, Habit, Pattern};
pub(crate) use popularity::Tier;
pub(crate) use reactions::When;
pub(crate) use repeats::Loop;
pub(crate) use replay::{Forecast, Playing};
pub(crate) use sequences::{Example, Node, NodeId, Sequences};
pub(crate) use traffic::Traffic;
