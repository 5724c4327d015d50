//! Gives functions the names that their authors wrote.

/// Demangles C++, Rust, and gfortran's procedures of modules.
pub(super) fn readable(symbol: &str) -> String {
    match symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}"),
        None => addr2line::demangle_auto(symbol.into(), None).into_owned(),
    }
}
