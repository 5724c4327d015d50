//! The gate exports each function as both `MPI_X` and `PMPI_X`. The Fortran bindings of Open MPI and
//! MPICH all end in one of the two, so there are no Fortran wrappers.

use super::{or_void, wrapper_name};
use crate::model::Signature;

pub(super) fn entries(function: &Signature) -> String {
    let symbol = function.symbol();
    entry(function, &symbol) + &entry(function, &format!("P{symbol}"))
}

/// It takes whole words, so that it passes on the handles of any MPI.
fn entry(function: &Signature, symbol: &str) -> String {
    let words = Vec::from_iter(function.parameters.iter().map(|parameter| format!("intptr_t {parameter}")));
    let own = or_void(&words);
    let arguments = function.parameters.join(", ");
    let wrapper = wrapper_name(function);
    let wrapper_types = [&words[..], &["void *".into()]].concat().join(", ");
    let wrapper_arguments = [&function.parameters[..], &["route.real".into()]].concat().join(", ");
    // The label gives the symbol its name, without a clash with the declaration in mpi.h.
    format!(
        "int our_{symbol}({own}) __asm__(\"{symbol}\");
        int our_{symbol}({own}) {{
          static struct route route;
          if (!__atomic_load_n(&route.real, __ATOMIC_ACQUIRE)) find_route(&route, \"{wrapper}\", \"{symbol}\");
          if (!route.wrapper) return ((int (*)({own}))route.real)({arguments});
          return ((int (*)({wrapper_types}))route.wrapper)({wrapper_arguments});
        }}\n"
    )
}
