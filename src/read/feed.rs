//! Bytes that are still being written: a pipe, or a file that grows.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

/// How long a follower collects before it hands over what it has.
pub(super) const PATIENCE: Duration = Duration::from_millis(200);

const CHUNK: usize = 256 << 10;
const CHUNKS_AHEAD: usize = 32;

/// A file that is waited for at its end.
pub(super) struct Growing(pub File);

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer)? {
                0 if self.0.metadata()?.len() < self.0.stream_position()? => {
                    return Err(io::Error::other("the file shrank while it was followed"));
                }
                0 => std::thread::sleep(PATIENCE / 4),
                count => return Ok(count),
            }
        }
    }
}

/// A thread does the reading, since a read cannot be told to wait only so long.
pub(super) struct Feed {
    chunks: Receiver<io::Result<Vec<u8>>>,
    rest: Cursor<Vec<u8>>,
    stop: Arc<AtomicBool>,
    /// It has no end of its own, as a pipe has.
    pub is_endless: bool,
    pub has_ended: bool,
}

impl Feed {
    pub fn new<R: Read>(
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
        is_endless: bool,
        stop: Arc<AtomicBool>,
    ) -> Self {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        std::thread::spawn(move || {
            let pump = || {
                let (mut stream, mut buffer) = (open()?, vec![0; CHUNK]);
                while let count @ 1.. = stream.read(&mut buffer)?
                    && sender.send(Ok(buffer[..count].to_vec())).is_ok()
                {}
                Ok(())
            };
            pump().or_else(|error| sender.send(Err(error)))
        });
        Self { chunks, rest: Cursor::default(), stop, is_endless, has_ended: false }
    }

    /// Takes what comes within [`PATIENCE`].
    pub fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (deadline, mut filled) = (Instant::now() + PATIENCE, 0);
        self.has_ended |= self.stop.load(Ordering::Relaxed);
        while !self.has_ended {
            filled += self.rest.read(&mut buffer[filled..])?;
            if filled == buffer.len() {
                break;
            }
            match self.chunks.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(chunk) => self.rest = Cursor::new(chunk?),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => self.has_ended = true,
            }
        }
        Ok(filled)
    }
}
