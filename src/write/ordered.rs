//! Formats on all threads, and writes in order.

use std::io::{self, Write};

use rayon::prelude::*;

/// Text that is made in waves of jobs. One wave is written while the next is formatted.
#[derive(Default)]
pub(crate) struct Waves {
    buffers: [Vec<Vec<u8>>; 2],
}

impl Waves {
    pub fn write<Job: Sync>(
        &mut self,
        out: &mut (dyn Write + Send),
        jobs: &[Job],
        format: impl Fn(&Job, &mut Vec<u8>) + Sync,
    ) -> io::Result<()> {
        let [mut ready, mut fresh] = self.buffers.each_mut();
        let mut ready_count = 0;
        let mut write = |buffers: &[Vec<u8>]| buffers.iter().try_for_each(|buffer| out.write_all(buffer));
        for wave in jobs.chunks(16 * rayon::current_num_threads()) {
            fresh.resize_with(wave.len().max(fresh.len()), Vec::new);
            let format_wave = || {
                wave.par_iter().zip(fresh.par_iter_mut()).with_max_len(1).for_each(|(job, buffer)| {
                    // Neighbouring buffers share a cache line, so the text grows in a local one.
                    let mut text = std::mem::take(buffer);
                    text.clear();
                    format(job, &mut text);
                    *buffer = text;
                });
            };
            rayon::join(|| write(&ready[..ready_count]), format_wave).0?;
            (ready, fresh, ready_count) = (fresh, ready, wave.len());
        }
        write(&ready[..ready_count])
    }
}
