//! The model against real servers: their recordings, and those installed on this machine.

mod capture;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod differential;
mod forms;
mod key_lists;
mod live;
mod peer;
mod recordings;
mod servers;
mod verify;
