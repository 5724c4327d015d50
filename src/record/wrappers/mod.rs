//! The wrappers of MPI's functions, as C. They come from the model's table of functions.

mod body;
mod contents;
mod facts;
mod gate;
mod steering;

use itertools::Itertools;

use crate::model::{Signature, Since};

/// What the layer exports.
pub(super) fn wrappers() -> String {
    for_each_function(wrapper)
}

/// What the gate exports.
pub(super) fn gates() -> String {
    for_each_function(gate::entries)
}

const HEADERS: &str = "#include <mpi.h>
#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
";

fn for_each_function(define: fn(&Signature) -> String) -> String {
    let guarded = |function| format!("#if {}\n{}\n#endif\n", condition(&function), define(&function));
    HEADERS.to_owned() + &Signature::all().map(guarded).join("")
}

/// Under which the library has a function.
fn condition(function: &Signature) -> &'static str {
    match function.since {
        Since::Mpi3 => "MPI_VERSION >= 3",
        Since::OpenMpiExtension => "OMPI_HAVE_MPI_EXT_PCOLLREQ",
        Since::Mpi4 if function.has_large_counts => "MPI_VERSION >= 4",
        // Open MPI 5 claims version 3.1, but lacks only the forms for large counts.
        Since::Mpi4 => "MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5",
        Since::Mpi41 => "10 * MPI_VERSION + MPI_SUBVERSION >= 41",
    }
}

/// It takes the function's parameters, and then the real function.
fn wrapper(function: &Signature) -> String {
    let declare = |parameter: &String| format!("{} {parameter}", c_type(function, parameter));
    let mut declarations = Vec::from_iter(function.parameters.iter().map(declare));
    declarations.push(format!("int (*real)({})", or_void(&declarations)));
    format!("int {}({}) {{\n{}\n}}", wrapper_name(function), declarations.join(", "), body::of(function))
}

fn wrapper_name(function: &Signature) -> String {
    format!("ranklens_{}", function.symbol())
}

fn c_type(function: &Signature, parameter: &str) -> &'static str {
    match parameter {
        "count" | "sendcount" | "recvcount" if function.has_large_counts => "MPI_Count",
        "unit" if function.has_large_counts => "MPI_Aint",
        "sendcounts" | "recvcounts" if function.has_large_counts => "const MPI_Count *",
        "count" | "sendcount" | "recvcount" | "n" | "tag" | "wanted" | "lock" | "level" => "int",
        "to" | "from" | "root" | "target" | "unit" => "int",
        "sendcounts" | "recvcounts" => "const int *",
        "flag" | "index" | "done" => "int *",
        "sendoffsets" | "recvoffsets" if contents::has_large_offsets(function) => "const MPI_Aint *",
        "sendoffsets" | "recvoffsets" => "const int *",
        "buf" | "sendbuf" | "recvbuf" => "const void *",
        "type" | "sendtype" | "recvtype" => "MPI_Datatype",
        "sendtypes" | "recvtypes" => "const MPI_Datatype *",
        "displacement" => "MPI_Aint",
        "operator" => "MPI_Op",
        "offset" => "MPI_Offset",
        "path" => "const char *",
        "group" => "MPI_Group",
        "comm" => "MPI_Comm",
        "made" => "MPI_Comm *",
        "handle" => "MPI_Request",
        "request" | "requests" | "cancelled" => "MPI_Request *",
        "win" => "MPI_Win",
        "window" => "MPI_Win *",
        "fh" => "MPI_File",
        "file" => "MPI_File *",
        "message" => "MPI_Message *",
        "status" | "statuses" => "MPI_Status *",
        // Every argument of MPI's is an integer or a pointer, and fills one word.
        _ => "intptr_t",
    }
}

fn or_void(declarations: &[String]) -> String {
    if declarations.is_empty() { "void".into() } else { declarations.join(", ") }
}
