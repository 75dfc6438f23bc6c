//! The write barrier's fast path.
