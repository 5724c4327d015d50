//! Long steps announce themselves here. The command line shows the latest one, on a terminal.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// A command that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

static BYTES_READ: LazyLock<Arc<AtomicU64>> = LazyLock::new(Arc::default);
static BOARD: Mutex<Board> = Mutex::new(Board { steps: Vec::new(), bar: None });

struct State {
    label: &'static str,
    counter: Arc<AtomicU64>,
    /// The counter's value when the step began.
    start: u64,
    total: Option<u64>,
}

struct Board {
    steps: Vec<Arc<State>>,
    bar: Option<ProgressBar>,
}

fn board() -> MutexGuard<'static, Board> {
    BOARD.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    fn draw(&mut self) {
        let Some(step) = self.steps.last() else { return };
        let done = step.counter.load(Ordering::Relaxed) - step.start;
        let template = match step.total {
            Some(total) if done > 0 && done < total => "{msg} {wide_bar} {percent:>3}%",
            _ => "{msg} {spinner}",
        };
        let bar = self.bar.get_or_insert_with(ProgressBar::no_length);
        bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        bar.set_message(step.label);
        bar.update(|state| {
            state.set_len(step.total.unwrap_or(0));
            state.set_pos(done);
        });
    }

    fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }
}

/// A step lasts until this is dropped.
#[must_use]
pub(crate) struct Step(Arc<State>);

impl Step {
    fn begin(label: &'static str, counter: Arc<AtomicU64>, total: Option<u64>) -> Self {
        let state = Arc::new(State { label, start: counter.load(Ordering::Relaxed), counter, total });
        board().steps.push(state.clone());
        Self(state)
    }

    pub fn counted(label: &'static str, total: usize) -> Self {
        Self::begin(label, Arc::default(), Some(total as u64))
    }

    /// For work whose length is unknown.
    pub fn open_ended(label: &'static str) -> Self {
        Self::begin(label, Arc::default(), None)
    }

    /// It advances with what any reader takes from the disk.
    pub fn reading(bytes: u64) -> Self {
        Self::begin("reading", BYTES_READ.clone(), Some(bytes))
    }

    pub fn advance(&self, count: usize) {
        self.0.counter.fetch_add(count as u64, Ordering::Relaxed);
    }

    /// Counts one part as done, and hands on its result.
    pub fn part<T>(&self, result: T) -> T {
        self.advance(1);
        result
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        let mut board = board();
        board.steps.retain(|step| !Arc::ptr_eq(step, &self.0));
        if board.steps.is_empty() {
            board.clear();
        }
    }
}

pub(crate) fn count_read(bytes: usize) {
    BYTES_READ.fetch_add(bytes as u64, Ordering::Relaxed);
}

/// From now on, steps are drawn on standard error.
pub(crate) fn show() {
    static DRAWER: Once = Once::new();
    let draw = || {
        thread::sleep(DELAY);
        loop {
            board().draw();
            thread::sleep(TICK);
        }
    };
    // A command that gets no thread for this does its work all the same.
    DRAWER.call_once(|| _ = thread::Builder::new().spawn(draw));
}

/// Keeps the bar out of the way of other text.
pub(crate) fn clear_for<T>(print: impl FnOnce() -> T) -> T {
    let mut board = board();
    board.clear();
    print()
}
