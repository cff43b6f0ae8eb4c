//! Means and confidence intervals over repeats.
