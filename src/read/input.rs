//! A file or a pipe, compressed or not.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use niffler::send::compression::Format;
use rayon::prelude::*;

use crate::error::{Error, Result};

/// Told how many bytes have been read.
type Progress = Arc<dyn Fn(u64) + Send + Sync>;

type Stream = Box<dyn Read + Send>;

enum Bytes {
    /// Read by all threads at once. Unlike a mapping, that survives a file that shrinks.
    Plain {
        file: File,
        size: u64,
    },
    Stream(Stream),
}

pub(crate) struct Input {
    /// What messages call it.
    pub name: String,
    pub compressed: bool,
    /// Why compressed data stopped before its end.
    pub damage: Option<io::Error>,
    pub progress: Option<Progress>,
    bytes: Bytes,
    position: u64,
}

impl Input {
    /// Opens a path; `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::from_stream("standard input", Box::new(io::stdin()));
        }
        let name = path.display().to_string();
        let fail = |error| Error::input(&name, error);
        let mut file = File::open(path).map_err(fail)?;
        let metadata = file.metadata().map_err(fail)?;
        if metadata.is_file() {
            let compressed =
                niffler::sniff(Box::new(&file)).is_ok_and(|(_, format)| format != niffler::Format::No);
            if !compressed {
                return Ok(Self::new(&name, false, Bytes::Plain { file, size: metadata.len() }));
            }
            file.rewind().map_err(fail)?;
        }
        Self::from_stream(&name, Box::new(file))
    }

    pub fn from_stream(name: &str, stream: Stream) -> Result<Self> {
        let (stream, compressed) = decompress(stream).map_err(|error| Error::input(name, error))?;
        Ok(Self::new(name, compressed, Bytes::Stream(stream)))
    }

    fn new(name: &str, compressed: bool, bytes: Bytes) -> Self {
        Self { name: name.into(), compressed, damage: None, progress: None, bytes, position: 0 }
    }

    pub fn size(&self) -> Option<u64> {
        match self.bytes {
            Bytes::Plain { size, .. } => Some(size),
            Bytes::Stream(_) => None,
        }
    }

    /// Starts again. Only an input with a [`Self::size`] can.
    pub fn rewind(&mut self) {
        self.position = 0;
    }

    /// Fills the buffer, and falls short only at the end of the input.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let filled = match &mut self.bytes {
            Bytes::Plain { file, size } => fill_from_file(file, self.position, *size, buffer),
            Bytes::Stream(_) if self.damage.is_some() => Ok(0),
            Bytes::Stream(stream) => match fill_from_stream(stream, buffer) {
                (filled, Some(error)) if self.compressed && self.position + filled as u64 > 0 => {
                    self.damage = Some(error);
                    Ok(filled)
                }
                (filled, error) => error.map_or(Ok(filled), Err),
            },
        };
        let filled = filled.map_err(|error| Error::input(&self.name, error))?;
        self.position += filled as u64;
        if let Some(progress) = &self.progress {
            progress(self.position);
        }
        Ok(filled)
    }
}

fn decompress(mut stream: Stream) -> io::Result<(Stream, bool)> {
    const MAGIC_LENGTH: usize = 5;
    let mut magic = Vec::new();
    stream.by_ref().take(MAGIC_LENGTH as u64).read_to_end(&mut magic)?;
    let too_short = magic.len() < MAGIC_LENGTH;
    let stream = Box::new(io::Cursor::new(magic).chain(stream));
    if too_short {
        return Ok((stream, false));
    }
    Ok(match niffler::send::sniff(stream).map_err(io::Error::other)? {
        (stream, Format::No) => (stream, false),
        // niffler would stop, silently, after the first of several joined xz streams.
        (stream, Format::Lzma) => (Box::new(liblzma::read::XzDecoder::new_multi_decoder(stream)), true),
        (_, Format::Bzip) => return Err(io::Error::other("bzip2 is not supported; pipe it through bzcat")),
        (stream, _) => (niffler::send::get_reader(stream).map_err(io::Error::other)?.0, true),
    })
}

fn fill_from_file(file: &File, position: u64, size: u64, buffer: &mut [u8]) -> io::Result<usize> {
    const PIECE: usize = 256 << 10;
    let filled = (buffer.len() as u64).min(size - position) as usize;
    let pieces = buffer[..filled].par_chunks_mut(PIECE).enumerate();
    match pieces.try_for_each(|(index, piece)| file.read_exact_at(piece, position + (index * PIECE) as u64)) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Err(io::Error::other("the file shrank while it was read; try again when it is complete"))
        }
        result => result.map(|()| filled),
    }
}

fn fill_from_stream(stream: &mut Stream, buffer: &mut [u8]) -> (usize, Option<io::Error>) {
    let mut filled = 0;
    while filled < buffer.len() {
        match stream.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return (filled, Some(error)),
        }
    }
    (filled, None)
}
