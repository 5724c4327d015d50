//! A place in the list of formats. It claims no file yet.

use super::format::{Claim, Format, Unsettled};
use super::input::Input;
use crate::error::{Error, Result};

pub(super) struct Tau;

impl Format for Tau {
    fn claim(&self, _input: &mut Input) -> Result<Claim> {
        Ok(Claim::No)
    }

    fn read_file(&self, input: Input) -> Result<Unsettled> {
        Err(Error::input(&input.name, "this format cannot be read"))
    }
}
