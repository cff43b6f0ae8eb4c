//! The options that say what to simulate.
