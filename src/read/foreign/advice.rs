//! What each foreign format is called, and how to get from it to one that is read.

use std::path::Path;

use super::Kind;
use crate::read::input::Input;

/// Stands for the user's file in a command.
const FILE: &str = "FILE";

const NO_CONVERTER: &str = "ranklens does not read it, and knows of no converter";

/// Completes "this is".
pub(super) fn about(kind: Kind, input: &Input) -> String {
    let (name, advice) = (name(kind), advice(kind));
    // tar undoes compression by itself.
    let is_usable = Path::new(&input.name).is_file() && (!input.compressed || kind == Kind::Tar);
    match shell_word(&input.name).filter(|_| is_usable) {
        Some(path) => format!("{name}. {}", advice.replace(FILE, &path)),
        None if advice.contains(FILE) => format!("{name}. {advice}. {FILE} is an uncompressed copy of it"),
        None => format!("{name}. {advice}"),
    }
}

fn shell_word(path: &str) -> Option<String> {
    let not_a_flag = if path.starts_with('-') { format!("./{path}") } else { path.into() };
    Some(shlex::try_quote(&not_a_flag).ok()?.into_owned())
}

fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::NsightSystems => "a report of Nsight Systems",
        Kind::NsightExport => "an SQLite export of Nsight Systems",
        Kind::NsightCompute => "a report of Nsight Compute",
        Kind::HpcToolkitDatabase => "part of an HPCToolkit database",
        Kind::HpcToolkitMeasurement => "part of HPCToolkit's measurements",
        Kind::Projections => "part of a Projections trace, as Charm++ writes",
        Kind::Fxt => "an FxT trace, as StarPU writes",
        Kind::Slog2 => "an SLOG2 trace, for Jumpshot",
        Kind::Otf => "part of an OTF 1 trace, which is another format than OTF2",
        Kind::Cube => "a CUBE profile, as Score-P and Scalasca write",
        Kind::Rocpd => "a rocpd database, as rocprofv3 writes",
        Kind::Perfetto => "a trace in Perfetto's protobuf format",
        Kind::XPlane => "an XPlane profile, as JAX and TensorFlow write",
        Kind::RocprofJson => "rocprofv3's own JSON, which is not Chrome's",
        Kind::PerfData => "a perf.data file of Linux perf",
        Kind::Darshan => "a Darshan log",
        Kind::Hdf5 => "an HDF5 file",
        Kind::Tar => "a tar archive",
        Kind::Zip => "a zip archive",
        Kind::Sqlite => "an SQLite database",
    }
}

fn advice(kind: Kind) -> String {
    const NSYS2JSON: &str = "No export of nsys is read, but the third-party script nsys2json writes its kernels and NVTX ranges as Chrome JSON";
    const RECORD: &str = "`ranklens record` traces and samples an MPI program";
    match kind {
        Kind::NsightSystems => format!(
            "{NSYS2JSON}: `nsys export --type sqlite -o trace.sqlite {FILE} && python3 nsys2json.py -f trace.sqlite -o trace.json`"
        ),
        Kind::NsightExport => format!("{NSYS2JSON}: `python3 nsys2json.py -f {FILE} -o trace.json`"),
        Kind::NsightCompute => "It has the metrics of single kernels, and is no trace; ncu-ui opens it".into(),
        Kind::HpcToolkitDatabase | Kind::HpcToolkitMeasurement | Kind::PerfData => {
            format!("{NO_CONVERTER}; {RECORD}")
        }
        Kind::Projections => NO_CONVERTER.into(),
        Kind::Fxt => format!(
            "Convert StarPU's to paje.trace with `starpu_fxt_tool -i {FILE}`, naming the files of all ranks if there are several"
        ),
        Kind::Slog2 => format!("{NO_CONVERTER}; if it was made from TAU's .trc files, name those"),
        Kind::Otf => format!("{NO_CONVERTER}; Score-P, which succeeds VampirTrace, writes OTF2"),
        Kind::Cube => {
            "It has sums, and no events. Run the program with SCOREP_ENABLE_TRACING=true, and name traces.otf2".into()
        }
        Kind::Rocpd => format!("Convert it to OTF2 with `rocpd convert -i {FILE} --output-format otf2`"),
        Kind::Perfetto => format!("Convert it to Chrome JSON with `traceconv json {FILE} trace.json`"),
        Kind::XPlane => format!(
            "Name the .trace.json.gz file beside it, if there is one. Or convert it to Chrome JSON with the package xprof: \
             `python3 -c 'import sys, xprof.convert.raw_to_tool_data as c; print(c.xspace_to_tool_data(sys.argv[1:], \"trace_viewer\", {{}})[0])' {FILE} >trace.json`"
        ),
        Kind::RocprofJson => format!("{NO_CONVERTER}; trace again with `rocprofv3 --output-format otf2`"),
        Kind::Darshan => format!("{NO_CONVERTER}; darshan-parser prints it"),
        Kind::Hdf5 => {
            "If perf-dump wrote it, give `ranklens counters` a folder with a perf-dump.N.h5 for each number N of processes".into()
        }
        Kind::Tar => format!("To read what is in it, unpack it first: `tar -xf {FILE}`"),
        Kind::Zip => format!("To read what is in it, unpack it first: `unzip {FILE}`"),
        Kind::Sqlite => "ranklens reads no such database".into(),
    }
}
