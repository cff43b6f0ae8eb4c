//! Reads traffic from trace files.
