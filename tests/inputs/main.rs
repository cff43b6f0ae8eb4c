//! Reading a user's own server: traces, dumps, configuration and INFO.

mod captures;
mod commands;
mod config;
mod damage;
mod derive;
mod dumps;
mod support;
mod tables;
mod traces;
