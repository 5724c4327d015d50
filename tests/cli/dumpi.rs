//! Tests of dumpi.
