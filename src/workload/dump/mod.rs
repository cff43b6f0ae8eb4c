//! Reads keys from RDB files.
