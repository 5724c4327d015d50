//! Workers, by way of `ranklens._dask.Workers`.

use std::ops::RangeInclusive;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use ranklens::Error;
use ranklens::binding::{Handle, Task, Workers};

use crate::{InputError, UsageError};

pub struct Dask(pub Py<PyAny>);

fn call<T>(action: impl FnOnce(Python) -> PyResult<T>) -> Result<T, Error> {
    Python::attach(|py| {
        action(py).map_err(|error| match error.value(py).to_string() {
            message if error.is_instance_of::<UsageError>(py) => Error::Usage(message),
            message if error.is_instance_of::<InputError>(py) => Error::Input(message),
            _ => Error::Input(format!("on the cluster: {error}")),
        })
    })
}

impl Dask {
    pub fn connect(connect: &Py<PyAny>, address: &str) -> Result<Self, Error> {
        call(|py| connect.call1(py, (address,)).map(Self))
    }
}

impl Workers for Dask {
    fn tasks_per_pass(&mut self) -> Result<RangeInclusive<usize>, Error> {
        call(|py| self.0.call_method0(py, "tasks_per_pass")?.extract(py)).map(|(least, most)| least..=most)
    }

    fn submit(&mut self, tasks: Vec<Task>) -> Result<(), Error> {
        call(|py| {
            let tasks =
                Vec::from_iter(tasks.into_iter().map(|task| (PyBytes::new(py, &task.step), task.inputs)));
            self.0.call_method1(py, "submit", (tasks,)).map(drop)
        })
    }

    fn fetch(&mut self, handle: Handle) -> Result<Vec<u8>, Error> {
        call(|py| Ok(self.0.call_method1(py, "fetch", (handle,))?.extract::<PyBackedBytes>(py)?.to_vec()))
    }

    fn forget(&mut self, tasks: &[usize]) -> Result<(), Error> {
        call(|py| self.0.call_method1(py, "forget", (tasks,)).map(drop))
    }
}

impl Drop for Dask {
    fn drop(&mut self) {
        call(|py| self.0.call_method0(py, "close")).ok();
    }
}
