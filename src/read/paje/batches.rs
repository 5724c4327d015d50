//! Decodes a batch on all threads, although any line may change the meaning of those after it.
//!
//! The chunks are first decoded as if nothing were defined in them, which is nearly always so.
//! If that fails, the definitions are found in parallel and applied in order, and the chunks are
//! decoded again. The same goes for names that are used without a definition.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::decode::Decoder;
use super::decoded::Decoded;
use super::definitions::Definitions;
use super::header::Header;
use super::lanes::Refusal;
use super::line::{Line, LineParser, header_words};
use super::memo::Memo;
use super::problems::Notes;
use super::registry::Registry;
use super::tokens::Tokens;
use super::{Options, Rules};
use crate::model::{Place, Problems};
use crate::read::lines::Batch;

pub(super) struct BatchDecoder<'a> {
    options: &'a Options,
    shards: usize,
    header: Header,
    definitions: Definitions,
    pub registry: Registry,
    version: u64,
    /// One for each thread.
    memos: Vec<Mutex<Memo>>,
    lines: u64,
    pub problems: Problems,
}

impl<'a> BatchDecoder<'a> {
    pub fn new(options: &'a Options, shards: usize) -> Self {
        Self {
            options,
            shards,
            header: Header::new(options.expect_old_names, options.rules == Rules::PjDump),
            definitions: Definitions::default(),
            registry: Registry::default(),
            version: 0,
            memos: (0..rayon::current_num_threads()).map(|_| Mutex::default()).collect(),
            lines: 0,
            problems: Problems::default(),
        }
    }

    pub fn decode(&mut self, batch: &Batch, chunks: &mut [Decoded]) -> Result<(), Refusal> {
        // Before the header, the first try is bound to fail.
        let mut defines = self.header.layouts.is_empty();
        if !defines {
            self.decode_where(batch, chunks, false, |_| true);
            defines = chunks.iter().any(|chunk| chunk.met_definition);
        }
        if defines {
            self.apply_definitions(batch, chunks)?;
            self.decode_where(batch, chunks, true, |_| true);
        }
        if chunks.iter().any(|chunk| !chunk.newcomers.is_empty()) {
            self.learn_newcomers(batch, chunks);
            self.decode_where(batch, chunks, defines, |chunk| !chunk.newcomers.is_empty());
        }
        for chunk in chunks {
            chunk.lines_before = self.lines;
            self.lines += u64::from(chunk.lines);
            self.problems.merge(std::mem::take(&mut chunk.problems).after_lines(chunk.lines_before));
            if let Some(cause) = chunk.refusal.take() {
                return Err((Place::Line(self.lines), cause));
            }
        }
        match self.problems.first(|_| self.header.layouts.is_empty()) {
            Some(first) => Err((first.place.clone(), format!("this is no Paje trace: {}", first.cause))),
            None => Ok(()),
        }
    }

    fn decode_where(
        &self,
        batch: &Batch,
        chunks: &mut [Decoded],
        defines: bool,
        chosen: fn(&Decoded) -> bool,
    ) {
        let Self { header, registry, options, shards, .. } = self;
        let version = (!defines).then_some(self.version);
        let decoder = Decoder { batch, header, registry, options, shards: *shards, version };
        chunks.par_iter_mut().with_max_len(1).filter(|chunk| chosen(chunk)).for_each(|chunk| {
            let memo = &self.memos[rayon::current_thread_index().unwrap_or(0) % self.memos.len()];
            decoder.decode(&mut memo.lock().expect("no thread has panicked"), chunk);
        });
    }

    /// The chosen lines of the batch, with their numbers.
    fn find_lines(
        &self,
        batch: &Batch,
        chunks: &[Decoded],
        chosen: impl Fn(Range<usize>) -> bool + Sync,
    ) -> Vec<(u64, Range<usize>)> {
        let search = |chunk: &Decoded| {
            let mut count = 0;
            let lines = (1..).zip(batch.lines_of(chunk.chunk.clone())).inspect(|_| count += 1);
            let found: Vec<(u64, Range<usize>)> = lines.filter(|(_, line)| chosen(line.clone())).collect();
            (found, count)
        };
        let (mut all, mut before) = (Vec::new(), self.lines);
        for (found, count) in chunks.par_iter().map(search).collect::<Vec<_>>() {
            all.extend(found.into_iter().map(|(number, line)| (before + number, line)));
            before += count;
        }
        all
    }

    fn apply_definitions(&mut self, batch: &Batch, chunks: &[Decoded]) -> Result<(), Refusal> {
        self.version += 1;
        let text = &batch.text[..];
        if memchr::memchr(b'%', &text[batch.lines.clone()]).is_some() {
            self.read_header(batch, chunks);
        }
        let is_definition = |line| {
            let id = Tokens::new(text, line).next();
            id.is_some_and(|id| self.header.is_definition(&text[id]))
        };
        let mut fields = Vec::new();
        for (number, line) in self.find_lines(batch, chunks, is_definition) {
            let parser = LineParser { batch, header: &self.header, options: self.options };
            // Faults of form are reported when the chunk is decoded.
            let unheard = &mut Notes { problems: &mut Problems::default(), line: number };
            if let Line::Event(record, time) = parser.parse(line, &mut fields, unheard) {
                let notes = &mut Notes { problems: &mut self.problems, line: number };
                let applied = self.definitions.apply(
                    &mut self.registry,
                    record,
                    time.unwrap_or(0.0),
                    self.options,
                    notes,
                );
                applied.map_err(|cause| (Place::Line(number), cause))?;
            }
        }
        self.registry.catalog.container_fields.sort();
        Ok(())
    }

    fn read_header(&mut self, batch: &Batch, chunks: &[Decoded]) {
        let text = &batch.text[..];
        let lines = self.find_lines(batch, chunks, |line| header_words(text, line).is_some());
        let names = &mut self.registry.catalog.names;
        let mut lines = lines.into_iter().peekable();
        while let Some((number, line)) = lines.next() {
            let notes = &mut Notes { problems: &mut self.problems, line: number };
            let words = Tokens::new(text, header_words(text, line.clone()).unwrap_or_default());
            let words: Vec<&[u8]> = words.map(|word| &text[word]).collect();
            self.header.read_line(&words, batch.offset + line.start as u64, names, notes);
            let gap = line.end + 1..lines.peek().map_or(batch.lines.end, |(_, next)| next.start);
            if batch.lines_of(gap).any(|line| Tokens::new(text, line).next().is_some()) {
                self.header.end_definition(names, notes);
            }
        }
    }

    fn learn_newcomers(&mut self, batch: &Batch, chunks: &[Decoded]) {
        self.version += 1;
        let parser = LineParser { batch, header: &self.header, options: self.options };
        let unheard = &mut Notes { problems: &mut Problems::default(), line: 0 };
        let mut fields = Vec::new();
        for line in chunks.iter().flat_map(|chunk| &chunk.newcomers) {
            if let Line::Event(record, Some(time)) = parser.parse(line.clone(), &mut fields, unheard) {
                self.registry.learn(record, time);
            }
        }
    }

    pub fn finish(mut self) -> (Registry, Problems) {
        self.definitions.finish(&mut self.registry, &mut self.problems);
        (self.registry, self.problems)
    }
}
