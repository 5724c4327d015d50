//! One CSV row per anomaly.

use std::io::{self, Write};

use rayon::prelude::*;

use super::csv::inert;
use crate::analysis::anomalies::report::{Describer, OneAnomaly};

const HEADER: &str = "container,function,call_path,start,duration,severity,usual,time_lost,score,rank,thread,host,id,cause,spent_in,caused_by,time_unit\n";

pub(crate) fn write_anomaly_list(
    out: &mut dyn Write,
    describer: &Describer,
    numbers: &[u64],
) -> io::Result<()> {
    let unit = describer.run.time_unit().name();
    let format = |numbers: &[u64]| {
        let mut rows = ::csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
        for (&number, anomaly) in
            numbers.iter().filter_map(|number| Some((number, describer.detection.get(*number)?)))
        {
            let OneAnomaly {
                id,
                function,
                call_path,
                container,
                rank,
                thread,
                host,
                start,
                duration,
                severity,
                usual,
                time_lost,
                score,
                cause,
                spent_in,
                caused_by,
                ..
            } = describer.one(number, anomaly);
            let (names, times) = (
                (inert(&container), inert(&function), call_path),
                (start, duration, severity, usual, time_lost),
            );
            let why = (cause, spent_in.as_deref().map(inert), caused_by);
            rows.serialize((names, times, score, rank, thread, host.as_deref().map(inert), id, why, unit))?;
        }
        rows.into_inner().map_err(|error| error.into_error())
    };
    out.write_all(HEADER.as_bytes())?;
    for wave in numbers.chunks(1 << 16) {
        let texts: io::Result<Vec<Vec<u8>>> = wave.par_chunks(1 << 10).map(format).collect();
        texts?.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}
