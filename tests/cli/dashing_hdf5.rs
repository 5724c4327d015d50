//! Tests of dashing_hdf5.
