//! Finds the smallest value of one name that meets some goals.
