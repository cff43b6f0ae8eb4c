//! Shows the progress of long runs.
