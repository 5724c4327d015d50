//! pj_dump's `--probabilistic`: one line for each slice between two instants of the trace.

use std::io::{self, Write};

use super::number::Fixed;
use super::pieces::{self, Table, Track};
use crate::model::{Kind, Run};
use crate::write::ordered::Waves;

/// Each container with a type of this name shows the last row that started before the slice, or
/// its first row if that starts with the slice.
pub(crate) fn write_global_states(
    out: &mut (dyn Write + Send),
    run: &Run,
    instants: &[f64],
    type_name: &[u8],
    decimals: usize,
) -> io::Result<()> {
    let (catalog, names, fixed) = (&run.catalog, &run.catalog.names, Fixed::new(decimals));
    let mut pieces = pieces::of_run(catalog, &run.tables);
    pieces.retain(|piece| {
        piece.table.kind() != Kind::Container && names[catalog[piece.table.key(0).type_id].name] == *type_name
    });
    let tracks: Vec<Track> = pieces.chunk_by(Track::same).map(Track::new).collect();

    let write_slice = |start: f64, end: f64, line: &mut Vec<u8>| {
        for time in [start, end, end - start] {
            fixed.write(line, time);
            line.pop();
        }
        for track in &tracks {
            let (table, row) = track.row(track.search(start).saturating_sub(1));
            let (since, value) = match table {
                Table::States(states) => (states.start[row], names[states.value[row]].to_vec()),
                Table::Events(events) => (events.time[row], names[events.value[row]].to_vec()),
                Table::Variables(steps) => {
                    (steps.start[row], format!("{:.6}", steps.value[row]).into_bytes())
                }
                Table::Links(links) => (links.end[row], names[links.value[row]].to_vec()),
                Table::Containers(_) => continue,
            };
            if since <= start {
                let container = &names[catalog[table.key(row).container].name];
                line.extend([container, b"/", type_name, b"/", &value, b","].concat());
            }
        }
        line.pop();
        line.push(b'\n');
    };
    let slices: Vec<&[f64]> = instants.windows(2).collect();
    let jobs: Vec<&[&[f64]]> = slices.chunks(4096usize.div_ceil(tracks.len() + 1)).collect();
    Waves::default()
        .write(out, &jobs, |job, text| job.iter().for_each(|slice| write_slice(slice[0], slice[1], text)))
}
