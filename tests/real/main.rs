//! The model against real servers: their recordings, and those installed on this machine.

mod commands;
#[path = "../common/mod.rs"]
mod common;
mod differential;
mod forms;
mod peer;
mod recordings;
mod servers;
mod verify;
