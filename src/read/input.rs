//! A file or a pipe, compressed or not.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use niffler::send::compression::Format;
use rayon::prelude::*;

use super::feed::{Feed, Growing};
use crate::error::{Error, Result};
use crate::model::{Place, ProblemKind, Problems};
use crate::progress::count_read;

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

type Stream = Box<dyn Read + Send>;

enum Bytes {
    /// Read by all threads at once. Unlike a mapping, that survives a file that shrinks.
    Plain {
        file: File,
        size: u64,
    },
    Stream(Stream),
    Live(Feed),
}

/// The files that make up one run.
pub(super) struct Files {
    /// The folder or the file that the user has named.
    pub source: PathBuf,
    /// None are listed for a folder that its format claims as a whole.
    pub paths: Vec<PathBuf>,
    /// Files that cannot be read, but are named like those above.
    pub damaged: Vec<PathBuf>,
    /// User-defined fields are wanted.
    pub keeps_fields: bool,
    /// Those that the search for the files has met.
    pub problems: Problems,
}

impl Files {
    pub fn none_of(source: &Path) -> Self {
        Self {
            source: source.into(),
            paths: Vec::new(),
            damaged: Vec::new(),
            keeps_fields: false,
            problems: Problems::default(),
        }
    }
}

pub(crate) struct Input {
    /// What messages call it.
    pub name: String,
    pub compressed: bool,
    /// User-defined fields are wanted, which take memory.
    pub keeps_fields: bool,
    /// Why compressed data stopped before its end.
    pub damage: Option<io::Error>,
    bytes: Bytes,
    position: u64,
    /// The first bytes, once they have been asked for.
    start: Option<Vec<u8>>,
}

impl Input {
    pub fn name_of(path: &Path) -> String {
        if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
    }

    /// Opens a path; `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let name = Self::name_of(path);
        if path == Path::new("-") {
            return Self::from_stream(&name, Box::new(io::stdin()));
        }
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
        Self::from_stream(&name, Box::new(Counted(file)))
    }

    /// Opens what is still being written. It ends when `stop` is set, at the latest.
    pub fn follow(path: &Path, stop: Arc<AtomicBool>) -> Self {
        let (own, is_piped, is_file) = (path.to_owned(), path == Path::new("-"), path.is_file());
        let open = move || {
            let stream: Stream = match () {
                _ if is_piped => Box::new(io::stdin()),
                _ if is_file => Box::new(Growing(File::open(own)?)),
                _ => Box::new(File::open(own)?),
            };
            Ok(decompress(stream)?.0)
        };
        Self::new(&Self::name_of(path), false, Bytes::Live(Feed::new(open, is_file && !is_piped, stop)))
    }

    /// Whether more may come, although [`Self::fill`] fell short.
    pub fn may_grow(&self) -> bool {
        matches!(&self.bytes, Bytes::Live(feed) if !feed.has_ended)
    }

    /// For a followed file, whose end only its content can tell.
    pub fn expect_no_more(&mut self) {
        if let Bytes::Live(feed) = &mut self.bytes {
            feed.has_ended |= feed.is_endless;
        }
    }

    pub fn from_stream(name: &str, stream: Stream) -> Result<Self> {
        let (stream, compressed) = decompress(stream).map_err(|error| Error::input(name, error))?;
        Ok(Self::new(name, compressed, Bytes::Stream(stream)))
    }

    fn new(name: &str, compressed: bool, bytes: Bytes) -> Self {
        Self {
            name: name.into(),
            compressed,
            keeps_fields: false,
            damage: None,
            bytes,
            position: 0,
            start: None,
        }
    }

    pub fn size(&self) -> Option<u64> {
        match self.bytes {
            Bytes::Plain { size, .. } => Some(size),
            _ => None,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The first bytes, which will still be read. Call it before reading.
    pub fn peek(&mut self) -> Result<&[u8]> {
        const LENGTH: usize = 16 << 10;
        if self.start.is_none() {
            self.read_start(LENGTH)?;
        }
        Ok(self.start.as_deref().unwrap_or_default())
    }

    /// Doubles what [`Self::peek`] gives, and tells whether the input ended before that.
    pub fn peek_further(&mut self) -> Result<bool> {
        let length = self.peek()?.len();
        self.read_start(2 * length)
    }

    fn read_start(&mut self, length: usize) -> Result<bool> {
        let mut start = Vec::new();
        let has_ended = self.read_into(&mut start, length)?;
        self.position = 0;
        if let Bytes::Stream(stream) = &mut self.bytes {
            let rest = std::mem::replace(stream, Box::new(io::empty()));
            let rest = self.damage.take().map_or(rest, |damage| Box::new(Failing(Some(damage))));
            *stream = Box::new(io::Cursor::new(start.clone()).chain(rest));
        }
        self.start = Some(start);
        Ok(has_ended)
    }

    /// Appends `length` bytes, and tells whether the input ended before that.
    pub fn read_into(&mut self, buffer: &mut Vec<u8>, length: usize) -> Result<bool> {
        let start = buffer.len();
        buffer.resize(start + length, 0);
        let filled = self.fill(&mut buffer[start..])?;
        buffer.truncate(start + filled);
        Ok(filled < length)
    }

    pub fn skip(&mut self, length: u64) -> io::Result<()> {
        match self.size() {
            Some(size) => self.position = size.min(self.position + length),
            None => drop(io::copy(&mut self.take(length), &mut io::sink())?),
        }
        Ok(())
    }

    /// The input as a file that can be read anywhere. A stream is copied to a temporary one.
    pub fn into_file(mut self, problems: &mut Problems) -> Result<File> {
        if let Bytes::Plain { file, .. } = self.bytes {
            return Ok(file);
        }
        let copied = tempfile::tempfile().and_then(|file| {
            let mut copy = io::BufWriter::with_capacity(1 << 20, file);
            io::copy(&mut self, &mut copy)?;
            Ok(copy.into_inner()?)
        });
        self.note_damage(problems);
        copied.map_err(|error| Error::input(&self.name, format_args!("cannot unpack it to TMPDIR: {error}")))
    }

    pub fn note_damage(&self, problems: &mut Problems) {
        if let Some(damage) = &self.damage {
            problems.note(ProblemKind::CUT_OFF, Place::End, || {
                format!("the compressed data is damaged: {damage}")
            });
        }
    }

    /// Starts again. Only an input with a [`Self::size`] can.
    pub fn rewind(&mut self) {
        self.position = 0;
    }

    /// Fills the buffer, and falls short only at the end of the input so far.
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<usize> {
        crate::interrupt::check()?;
        let filled = match &mut self.bytes {
            Bytes::Live(feed) => feed.fill(buffer),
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
        Ok(filled)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill(buffer).map_err(io::Error::other)
    }
}

/// A text without its byte order mark and leading white space.
pub(super) fn content(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text).trim_ascii_start()
}

/// A file's name without the ending of its compression.
pub(super) fn unpacked_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    [".gz", ".xz", ".zst"].iter().find_map(|ending| name.strip_suffix(ending)).or(Some(name))
}

/// The text of a file that gives names to the numbers of a trace.
pub(super) fn read_labels(path: &Path, problems: &mut Problems) -> Result<String> {
    const LONGEST: usize = 256 << 20;
    const PIECE: usize = 64 << 10;
    let (mut input, mut bytes) = (Input::open(path)?, Vec::new());
    while !input.read_into(&mut bytes, PIECE)? {
        if bytes.len() > LONGEST {
            return Err(Error::input(path.display(), "it is longer than 256 MiB"));
        }
    }
    input.note_damage(problems);
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

/// Progress is measured in the bytes on the disk, before they are unpacked.
struct Counted(File);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| count_read(count))
    }
}

/// Gives again an error that was met while peeking.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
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
    count_read(filled);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_after_it_was_opened_is_an_error() {
        for text in [
            "%EventDef PajePushState 1\n",
            "{\"ph\": \"i\", \"ts\": 1}\n",
            "<graphml/>\n",
            "{\"func\": \"f\"}\n",
        ] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, text.repeat(10_000)).unwrap();
            let mut input = Input::open(file.path()).unwrap();
            input.peek().unwrap();
            file.as_file().set_len(50_000).unwrap();
            let message = crate::read::read(input).unwrap_err().to_string();
            assert!(message.contains("the file shrank while it was read"), "{message}");
        }
    }
}
