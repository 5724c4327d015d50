//! The flags that bound memory, for every command.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::memory::{self, Host, LEAST_BYTES, Wishes};
use crate::write::abandon_output;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub(super) struct Arguments {
    /// Use at most SIZE of memory, such as 2G, and spill the rest [default: what the job's limits allow]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, display_order = 901)]
    memory: Option<usize>,
    /// Spill into this folder [default: $TMPDIR, or /var/tmp]
    #[arg(long, global = true, value_name = "DIR", display_order = 902)]
    spill: Option<PathBuf>,
}

impl Arguments {
    pub fn apply(&self) -> Result<()> {
        if let Some(folder) = self.spill.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(Error::Usage(format!("--spill: {} is not a folder", folder.display())));
        }
        let end = || abandon_output(|| signal_hook::low_level::exit(1));
        memory::plan(Wishes { bytes: self.memory, folder: self.spill.clone() }, Host::Program { end });
        Ok(())
    }
}

/// `G` and `GiB` are powers of 1,024, as for Slurm and `ulimit`; `GB` is a power of 1,000.
fn size(text: &str) -> Result<usize, String> {
    let (number, unit) =
        text.split_at(text.find(|letter: char| letter.is_alphabetic()).unwrap_or(text.len()));
    let bytes = number.trim().parse::<f64>().ok().zip(bytes_of(&unit.trim().to_lowercase()));
    match bytes.map(|(number, unit)| number * unit) {
        None => Err("give a number with its unit, such as 500M or 1.5G".into()),
        Some(bytes) if bytes < LEAST_BYTES as f64 => {
            Err(format!("the least is {}MB", LEAST_BYTES / 1_000_000))
        }
        Some(bytes) => Ok(bytes as usize),
    }
}

fn bytes_of(unit: &str) -> Option<f64> {
    let (prefix, suffix) = unit.split_at_checked(1)?;
    let base: f64 = match suffix {
        "" | "ib" => 1024.0,
        "b" => 1000.0,
        _ => return None,
    };
    Some(base.powi("kmgt".find(prefix)? as i32 + 1))
}

#[cfg(test)]
mod tests {
    use super::size;

    #[test]
    fn a_size_needs_a_unit_and_room_for_the_program() {
        let sizes = ["2G", "2 GiB", "1.5gb", "370MB", "300000k"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [2 << 30, 2 << 30, 1_500_000_000, 370_000_000, 300_000 << 10]);
        for text in ["2000000000", "G", "2X", "2Gx", "-1G", "1M", "nanG", "2é", ""] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
