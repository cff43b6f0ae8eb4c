//! The model against real servers: their recordings, and those installed on this machine.

mod commands;
mod differential;
mod recordings;
mod servers;
mod verify;
