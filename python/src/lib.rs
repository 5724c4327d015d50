//! `ranklens._native`: hands calls on to [`ranklens::binding`], without the GIL.

mod dask;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyCapsule};
use ranklens::Error;
use ranklens::binding::{self, Loaded, Workers};

use crate::dask::Dask;

#[global_allocator]
static ALLOCATOR: ranklens::Allocator = ranklens::Allocator;

pyo3::import_exception!(ranklens._errors, InputError);
pyo3::import_exception!(ranklens._errors, UsageError);

/// As a number of threads.
const ALL_CORES: usize = 0;
/// How often the caller's thread looks out while it waits.
const GLANCE: Duration = Duration::from_millis(50);
/// After Ctrl-C, a writer has so long to remove what it has begun.
const GRACE: Duration = Duration::from_millis(500);

fn exception(error: Error) -> PyErr {
    match error {
        Error::Usage(message) => UsageError::new_err(message),
        Error::Output(_) => PyOSError::new_err(error.to_string()),
        _ => InputError::new_err(error.to_string()),
    }
}

/// Works on other threads, while this one looks out for Ctrl-C and for a lack of memory.
fn interruptibly<T: Send + 'static>(
    py: Python,
    threads: usize,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let shortages = binding::plan_for_python();
    let out_of_memory = || PyMemoryError::new_err(shortages.message());
    let (flag, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), channel());
    let (pool, receiver) =
        (binding::interruptible_pool(threads, flag.clone()).map_err(exception)?, Mutex::new(receiver));
    std::thread::Builder::new().spawn(move || sender.send(pool.install(work)).ok())?;
    let wait = |time| py.detach(|| receiver.lock().expect("only this thread takes it").recv_timeout(time));
    loop {
        match wait(GLANCE) {
            Ok(Err(_)) if shortages.have_grown() => return Err(out_of_memory()),
            Ok(result) => return result.map_err(exception),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err("ranklens has failed; please report this"));
            }
            Err(RecvTimeoutError::Timeout) if shortages.have_stranded_work() => return Err(out_of_memory()),
            Err(RecvTimeoutError::Timeout) => py.check_signals().inspect_err(|_| {
                flag.store(true, Ordering::Relaxed);
                wait(GRACE).ok();
            })?,
        }
    }
}

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
struct Run(Loaded);

#[pymethods]
impl Run {
    fn time_unit(&self) -> &'static str {
        self.0.time_unit()
    }

    fn phase(&self, py: Python, name: String) -> PyResult<Self> {
        let run = self.0.clone();
        interruptibly(py, ALL_CORES, move || run.phase(&name).map(Run))
    }

    fn part(&self, py: Python, crop: String) -> PyResult<Self> {
        let run = self.0.clone();
        interruptibly(py, ALL_CORES, move || run.part(&crop).map(Run))
    }
}

/// At least one batch, for Arrow's PyCapsule interface.
#[pyclass(frozen)]
struct Batches(Vec<RecordBatch>);

#[pymethods]
impl Batches {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = RecordBatchIterator::new(self.0.clone().into_iter().map(Ok), self.0[0].schema());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }
}

#[pyfunction]
fn open(py: Python, path: PathBuf, strict: bool, time_unit: Option<String>) -> PyResult<Run> {
    interruptibly(py, ALL_CORES, move || Loaded::open(&path, strict, time_unit.as_deref()).map(Run))
}

/// Takes a stream in Arrow's IPC format.
#[pyfunction]
fn from_events(py: Python, stream: PyBackedBytes) -> PyResult<Run> {
    interruptibly(py, ALL_CORES, move || {
        let batches = arrow_ipc::reader::StreamReader::try_new(&*stream, None)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        Ok(Run(Loaded::from_events(&batches.map_err(|error| Error::Input(error.to_string()))?)))
    })
}

#[pyfunction]
fn table(py: Python, run: Run, name: String, settings: String) -> PyResult<Batches> {
    interruptibly(py, ALL_CORES, move || run.0.table(&name, &settings).map(Batches))
}

#[pyfunction]
fn read_adios_with(python: OsString, script: OsString) {
    binding::read_adios_with(python, script);
}

#[pyfunction]
fn runs_in(path: PathBuf) -> Vec<PathBuf> {
    binding::runs_in(&path)
}

#[pyfunction]
fn answer(py: Python, request: String, runs: Vec<Run>) -> PyResult<String> {
    interruptibly(py, ALL_CORES, move || {
        binding::answer(&request, &Vec::from_iter(runs.into_iter().map(|run| run.0)))
    })
}

#[pyfunction]
fn answer_on_cluster(
    py: Python,
    request: String,
    paths: Vec<PathBuf>,
    strict: bool,
    time_unit: Option<String>,
    workers: Py<PyAny>,
) -> PyResult<String> {
    interruptibly(py, ALL_CORES, move || {
        binding::answer_on_cluster(&request, &paths, strict, time_unit.as_deref(), &mut Dask(workers))
    })
}

/// Takes one thread, as Dask expects of a task.
#[pyfunction]
fn perform(
    py: Python<'_>,
    step: PyBackedBytes,
    inputs: Vec<PyBackedBytes>,
) -> PyResult<Vec<Bound<'_, PyBytes>>> {
    let outputs = interruptibly(py, 1, move || {
        binding::perform(&step, &Vec::from_iter(inputs.iter().map(|input| &**input)))
    })?;
    Ok(outputs.into_iter().map(|output| PyBytes::new(py, &output)).collect())
}

#[pyfunction]
fn run_command_line(py: Python, arguments: Vec<OsString>, connect: Py<PyAny>) -> u8 {
    let connect =
        |address: &str| Dask::connect(&connect, address).map(|dask| Box::new(dask) as Box<dyn Workers>);
    py.detach(|| binding::run_with_cluster(arguments, &connect))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Run, answer, answer_on_cluster, from_events, open, perform, read_adios_with, run_command_line,
        runs_in, table,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
