//! Reads what a real server says of itself: redis.conf, `CONFIG GET *` and INFO.
