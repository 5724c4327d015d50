//! Tests of pytorch.
