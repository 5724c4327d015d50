//! Who performs steps, and keeps what they give.

use std::fs::File;
use std::io::Write;
use std::ops::{AddAssign, RangeInclusive};
use std::os::unix::fs::FileExt;

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::steps::{Step, decode, encode, perform};
use crate::error::Result;
use crate::progress;
use crate::write::Scratch;

/// How many outputs of one kind a step takes, or gives. It must be a power of two, for [`sum_in_pairs`](crate::analysis::total::sum_in_pairs).
pub(super) const FAN: usize = 8;

/// A task's number, and the place of one of its outputs.
pub type Handle = (usize, usize);

/// The arguments of [`perform`].
pub struct Task {
    /// What to do.
    pub step: Vec<u8>,
    /// Outputs of tasks that were submitted by earlier calls.
    pub inputs: Vec<Handle>,
}

/// Serves one job. Its tasks are numbered from 0, in the order of submission.
pub trait Workers: Send {
    /// Into how many tasks a pass over a run should be cut, if the run allows.
    fn tasks_per_pass(&mut self) -> Result<RangeInclusive<usize>>;
    /// Need not wait for them.
    fn submit(&mut self, tasks: Vec<Task>) -> Result<()>;
    /// Waits for an output.
    fn fetch(&mut self, handle: Handle) -> Result<Vec<u8>>;
    /// No later call names the outputs of these tasks.
    fn forget(&mut self, _tasks: &[usize]) -> Result<()> {
        Ok(())
    }
}

/// Workers, in terms of steps and values.
pub(super) struct Crew<'a> {
    workers: &'a mut dyn Workers,
    tasks: usize,
}

impl<'a> Crew<'a> {
    pub fn new(workers: &'a mut dyn Workers) -> Self {
        Self { workers, tasks: 0 }
    }

    /// Returns the numbers of the tasks.
    pub fn run(&mut self, steps: impl IntoIterator<Item = (Step, Vec<Handle>)>) -> Result<Vec<usize>> {
        let tasks =
            Vec::from_iter(steps.into_iter().map(|(step, inputs)| Task { step: encode(&step), inputs }));
        let first = self.tasks;
        self.tasks += tasks.len();
        self.workers.submit(tasks)?;
        Ok((first..self.tasks).collect())
    }

    pub fn share(&mut self, value: &impl Serialize) -> Result<Handle> {
        Ok((self.run([(Step::Keep(encode(value)), Vec::new())])?[0], 0))
    }

    /// Merges the first outputs of tasks, holding one at a time.
    pub fn fold<T: DeserializeOwned + Default>(
        &mut self,
        tasks: &[usize],
        merge: impl Fn(T, T) -> T,
    ) -> Result<T> {
        tasks.iter().try_fold(T::default(), |sum, &task| Ok(merge(sum, self.get((task, 0))?)))
    }

    pub fn sum<T: DeserializeOwned + Default + AddAssign>(&mut self, tasks: &[usize]) -> Result<T> {
        self.fold(tasks, |mut sum: T, later| {
            sum += later;
            sum
        })
    }

    /// Has the workers merge the first outputs of tasks, a few at a time. Returns the task that has the result.
    pub fn reduce(&mut self, mut tasks: Vec<usize>, merge: impl Fn() -> Step) -> Result<usize> {
        while tasks.len() > 1 {
            let step = |some: &[usize]| (merge(), some.iter().map(|&task| (task, 0)).collect());
            let merged = self.run(tasks.chunks(FAN).map(step))?;
            self.forget(&tasks)?;
            tasks = merged;
        }
        Ok(tasks[0])
    }

    pub fn forget(&mut self, tasks: &[usize]) -> Result<()> {
        self.workers.forget(tasks)
    }

    pub fn get<T: DeserializeOwned>(&mut self, handle: Handle) -> Result<T> {
        decode(&self.workers.fetch(handle)?)
    }
}

/// This process's threads. Outputs wait in a file.
pub(crate) struct Local {
    file: File,
    _scratch: Scratch,
    length: u64,
    /// For each task, the offset and the length of each output.
    outputs: Vec<Vec<(u64, usize)>>,
}

impl Local {
    pub fn new(scratch: Scratch) -> Result<Self> {
        Ok(Self {
            file: File::create_new(scratch.path("outputs"))?,
            _scratch: scratch,
            length: 0,
            outputs: Vec::new(),
        })
    }

    fn read(&self, (task, place): Handle) -> Result<Vec<u8>> {
        let (offset, length) = self.outputs[task][place];
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}

impl Workers for Local {
    fn tasks_per_pass(&mut self) -> Result<RangeInclusive<usize>> {
        Ok(1..=usize::MAX)
    }

    fn submit(&mut self, tasks: Vec<Task>) -> Result<()> {
        let progress = progress::Step::counted("converting", tasks.len());
        for wave in tasks.chunks(rayon::current_num_threads()) {
            let work = |Task { step, inputs }: &Task| {
                let inputs: Vec<_> = inputs.iter().map(|&handle| self.read(handle)).collect::<Result<_>>()?;
                progress.part(perform(step, &Vec::from_iter(inputs.iter().map(Vec::as_slice))))
            };
            for outputs in wave.par_iter().map(work).collect::<Vec<_>>() {
                let keep = |output: Vec<u8>| {
                    self.file.write_all(&output)?;
                    self.length += output.len() as u64;
                    Ok((self.length - output.len() as u64, output.len()))
                };
                let places = outputs?.into_iter().map(keep).collect::<Result<_>>()?;
                self.outputs.push(places);
            }
        }
        Ok(())
    }

    fn fetch(&mut self, handle: Handle) -> Result<Vec<u8>> {
        self.read(handle)
    }
}
