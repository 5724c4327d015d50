//! Runs a command with the layer preloaded into its MPI ranks, and completes the recording.

mod build;
mod completion;
mod destination;
mod events;
mod launch;
mod library;
mod lock;
mod own_rank;
pub(crate) mod script;
mod shell;
mod sources;
mod stall;
mod watch;
mod wrappers;

pub(crate) use build::Recorder;
pub(crate) use completion::{complete, take_excuse};
pub(crate) use destination::{Closed, Destination, SET_ASIDE, our_files, tidy};
pub(crate) use events::Event;
pub(crate) use launch::{Ending, Launch, Relay, Sampler};
pub(crate) use library::is_launcher;
pub(crate) use own_rank::own_rank;
pub(crate) use stall::{Halt, Limits, within_limits};
pub(crate) use watch::while_watching;
