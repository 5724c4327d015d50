//! One CSV row per anomaly.

use std::io::{self, Write};

use rayon::prelude::*;

use super::csv::inert;
use crate::analysis::anomalies::report::Describer;

const HEADER: &str = "container,function,call_path,start,duration,severity,usual,time_lost,score,rank,thread,host,id,cause,spent_in,caused_by,time_unit\n";
/// Jobs are formatted in parallel, and the text of one wave is held at once.
const ROWS_PER_JOB: usize = 1 << 10;
const ROWS_PER_WAVE: usize = 1 << 16;

pub(crate) fn write_anomaly_list(
    out: &mut dyn Write,
    describer: &Describer,
    numbers: &[u64],
) -> io::Result<()> {
    let unit = describer.run.time_unit().name();
    let format = |numbers: &[u64]| {
        let mut rows = ::csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        for &number in numbers {
            let Some(anomaly) = describer.detection.get(number) else { continue };
            let one = describer.one(number, anomaly);
            let names = (inert(&one.container), inert(&one.function), &one.call_path);
            let times = (one.start, one.duration, one.severity, one.usual, one.time_lost);
            let place = (one.rank, one.thread, one.host.as_deref().map(inert));
            let why = (&one.cause, one.spent_in.as_deref().map(inert), &one.caused_by);
            rows.serialize((names, times, one.score, place, &one.id, why, unit))?;
        }
        rows.into_inner().map_err(|error| error.into_error())
    };
    out.write_all(HEADER.as_bytes())?;
    for wave in numbers.chunks(ROWS_PER_WAVE) {
        let texts: io::Result<Vec<Vec<u8>>> = wave.par_chunks(ROWS_PER_JOB).map(format).collect();
        texts?.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}
