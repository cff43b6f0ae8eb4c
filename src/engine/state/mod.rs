//! The parts of a node's state. What a node does with each is in the engine's file of that name.

mod defrag;
mod event_loop;
mod notes;
mod persistence;
mod recorder;
mod role;
mod strategies;

pub(super) use defrag::Defrag;
pub(super) use event_loop::{EventLoop, tick_period};
pub(super) use notes::Notes;
pub(super) use persistence::{Child, Persistence};
pub(super) use recorder::{GroupSecond, Measured, MissRate, Recorder, Second};
pub(super) use role::Role;
pub(super) use strategies::{NodeStrategies, OWNERS};
