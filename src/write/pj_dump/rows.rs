//! pj_dump's rows.

use std::io::{self, Write};

use super::number::{Fixed, append, general};
use super::pieces::{self, Piece, Table};
use crate::model::{Catalog, ContainerId, Kind, NameId, Run, Tables};
use crate::write::ordered::Waves;

/// Small enough that a job's text stays in the cache.
const ROWS_PER_JOB: usize = 2048;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RowOptions {
    pub decimals: usize,
    /// Only rows that overlap these two times are written.
    pub window: Option<(f64, f64)>,
    pub header: bool,
    pub stop_at: Option<f64>,
}

impl RowOptions {
    #[inline]
    fn shows(&self, (start, end): (f64, f64)) -> bool {
        self.window.is_none_or(|(from, to)| start.min(end) <= to && start.max(end) >= from)
    }
}

pub(crate) struct RowWriter<'a> {
    out: &'a mut (dyn Write + Send),
    options: RowOptions,
    waves: Waves,
}

impl<'a> RowWriter<'a> {
    pub fn new(out: &'a mut (dyn Write + Send), options: RowOptions) -> Self {
        Self { out, options, waves: Waves::default() }
    }

    /// A whole run, in pj_dump's order.
    pub fn write_run(&mut self, run: &Run) -> io::Result<()> {
        let mut pieces = pieces::of_run(&run.catalog, &run.tables);
        if self.options.stop_at.is_some() {
            pieces = pieces::cut_root_at(&pieces, run.span().1);
        }
        if self.options.header {
            self.write_header(&run.catalog, &pieces)?;
        }
        self.write(&run.catalog, &pieces)
    }

    /// One batch of a stream.
    pub fn write_batch(&mut self, catalog: &Catalog, mut tables: Tables) -> io::Result<()> {
        for states in &mut tables.states {
            let open = std::mem::take(&mut states.seam.open);
            states.remove(&open);
        }
        self.write(catalog, &pieces::of_tables(&tables))
    }

    /// The end of a stream: the last rows, and every container but the root.
    pub fn write_rest(&mut self, run: &Run) -> io::Result<()> {
        self.write(&run.catalog, &pieces::of_run(&run.catalog, &run.tables)[1..])
    }

    /// One line for each kind that has rows, with the user-defined fields of its first row.
    fn write_header(&mut self, catalog: &Catalog, pieces: &[Piece]) -> io::Result<()> {
        let mut described = Vec::new();
        for Piece { table, rows } in pieces {
            if described.contains(&table.kind()) {
                continue;
            }
            let Some(row) = rows.clone().find(|&row| self.options.shows(table.times(row))) else { continue };
            described.push(table.kind());
            let columns = match table.kind() {
                Kind::Container => "Parent, Type, Start, End, Duration, Name",
                Kind::State => "Container, Type, Start, End, Duration, Imbrication, Value",
                Kind::Event => "Container, Variable, Value, Start, Value",
                Kind::Variable => "Container, Type, Start, End, Duration, Value",
                Kind::Link => "Container, Type, Start, End, Duration, Value, StartContainer, EndContainer",
            };
            let mut line = vec![table.kind().name().as_bytes(), columns.as_bytes()];
            line.extend(table.fields().of(row).map(|(name, _)| &catalog.names[name]));
            self.out.write_all(&line.join(&b", "[..]))?;
            self.out.write_all(b"\n")?;
        }
        Ok(())
    }

    fn write(&mut self, catalog: &Catalog, pieces: &[Piece]) -> io::Result<()> {
        let fixed = Fixed::new(self.options.decimals);
        let depths = std::array::from_fn(|depth| {
            let mut text = Vec::new();
            fixed.write(&mut text, depth as f64);
            Repeated::new(text)
        });
        let format = Format { catalog, options: self.options, fixed, depths };
        let write_job =
            |job: &Vec<Piece>, text: &mut Vec<u8>| job.iter().for_each(|piece| format.piece(piece, text));
        self.waves.write(self.out, &into_jobs(pieces), write_job)
    }
}

/// Cuts long pieces and groups short ones.
fn into_jobs<'a>(pieces: &[Piece<'a>]) -> Vec<Vec<Piece<'a>>> {
    let (mut jobs, mut job, mut room) = (Vec::new(), Vec::new(), ROWS_PER_JOB);
    for Piece { table, rows } in pieces {
        let mut start = rows.start;
        while start < rows.end {
            let end = rows.end.min(start + room);
            job.push(Piece { table: *table, rows: start..end });
            (room, start) = (room - (end - start), end);
            if room == 0 {
                jobs.push(std::mem::take(&mut job));
                room = ROWS_PER_JOB;
            }
        }
    }
    jobs.push(job);
    jobs
}

/// Text that many rows repeat, kept so that it can be copied in one move.
struct Repeated {
    text: Vec<u8>,
    length: usize,
}

impl Repeated {
    const MOVE: usize = 48;

    fn new(mut text: Vec<u8>) -> Self {
        let length = text.len();
        text.resize(length.max(Self::MOVE), 0);
        Self { text, length }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        match <&[u8; Self::MOVE]>::try_from(&self.text[..]) {
            Ok(padded) => append(out, padded, self.length),
            Err(_) => out.extend_from_slice(&self.text),
        }
    }
}

struct Format<'a> {
    catalog: &'a Catalog,
    options: RowOptions,
    fixed: Fixed,
    depths: [Repeated; 16],
}

#[inline(always)]
fn field(out: &mut Vec<u8>, text: &[u8]) {
    out.extend_from_slice(text);
    out.extend_from_slice(b", ");
}

impl Format<'_> {
    #[inline(always)]
    fn name(&self, out: &mut Vec<u8>, name: NameId) {
        field(out, &self.catalog.names[name]);
    }

    #[inline(always)]
    fn container(&self, out: &mut Vec<u8>, id: ContainerId) {
        self.name(out, self.catalog[id].name);
    }

    #[inline(always)]
    fn interval(&self, out: &mut Vec<u8>, start: f64, end: f64) {
        self.fixed.write(out, start);
        self.fixed.write(out, end);
        self.fixed.write(out, end - start);
    }

    fn piece(&self, piece: &Piece, out: &mut Vec<u8>) {
        match piece.table {
            Table::Containers(catalog) => self.rows(piece, out, |out, row| {
                let container = &catalog.containers[row];
                for time in [container.start, container.end, container.end - container.start] {
                    field(out, general(time).as_bytes());
                }
                self.name(out, container.name);
            }),
            Table::States(states) => self.rows(piece, out, |out, row| {
                self.interval(out, states.start[row], states.end[row]);
                match self.depths.get(states.depth[row] as usize) {
                    Some(depth) => depth.write(out),
                    None => self.fixed.write(out, states.depth[row].into()),
                }
                self.name(out, states.value[row]);
            }),
            Table::Events(events) => self.rows(piece, out, |out, row| {
                self.fixed.write(out, events.time[row]);
                self.name(out, events.value[row]);
            }),
            Table::Variables(steps) => self.rows(piece, out, |out, row| {
                self.interval(out, steps.start[row], steps.end[row]);
                self.fixed.write(out, steps.value[row]);
            }),
            Table::Links(links) => self.rows(piece, out, |out, row| {
                self.interval(out, links.start[row], links.end[row]);
                self.name(out, links.value[row]);
                self.container(out, links.from[row]);
                self.container(out, links.to[row]);
                field(out, &links.keys[row]);
            }),
        }
    }

    /// Writes what all kinds of row share, around the columns of one kind.
    #[inline(always)]
    fn rows(&self, Piece { table, rows }: &Piece, out: &mut Vec<u8>, columns: impl Fn(&mut Vec<u8>, usize)) {
        let (key, fields) = (table.key(rows.start), table.fields());
        let mut prefix = Vec::new();
        field(&mut prefix, table.kind().name().as_bytes());
        self.container(&mut prefix, key.container);
        self.name(&mut prefix, self.catalog[key.type_id].name);
        let prefix = Repeated::new(prefix);
        for row in rows.clone() {
            if self.options.window.is_some() && !self.options.shows(table.times(row)) {
                continue;
            }
            prefix.write(out);
            columns(out, row);
            if !fields.is_empty() {
                fields.of(row).for_each(|(_, value)| field(out, value));
            }
            out.truncate(out.len() - ", ".len());
            out.push(b'\n');
        }
    }
}
