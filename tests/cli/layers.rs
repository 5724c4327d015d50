//! Data flows one way: read, model, analysis, write, view, cli.

use std::fs;
use std::path::{Path, PathBuf};

const FORBIDDEN: [(&str, &[&str]); 5] = [
    ("model", &["crate::read", "crate::analysis", "crate::write", "crate::view", "crate::cli", "std::fs"]),
    ("read", &["crate::record", "crate::analysis", "crate::write", "crate::view", "crate::cli"]),
    ("analysis", &["crate::read", "crate::write", "crate::view", "crate::cli", "std::fs", "std::io"]),
    ("pieces", &["crate::view", "crate::cli"]),
    ("write", &["crate::read", "crate::pieces", "crate::view", "crate::cli"]),
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn no_layer_knows_a_later_one() {
    for (layer, forbidden) in FORBIDDEN {
        for file in sources(&Path::new("src").join(layer)).iter().filter(|file| !file.ends_with("tests.rs")) {
            let text = fs::read_to_string(file).unwrap();
            // Unit tests may read their expected values from files.
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            assert_eq!(forbidden.iter().find(|name| code.contains(**name)), None, "in {}", file.display());
        }
    }
}
