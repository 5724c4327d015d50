//! Tests of tau.
