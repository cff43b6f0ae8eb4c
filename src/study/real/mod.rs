//! Starts real servers, to verify predictions and to calibrate costs.
