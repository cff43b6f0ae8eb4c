//! Writes a small scenario that behaves like a trace, a dump or saved INFO.
