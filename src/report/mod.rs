//! Tables, charts and files made from results.
