//! What the fuzz targets share: scratch files, and the analyses behind the parsers.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

/// Parts the files of a format that has several. `fuzz/run` writes it into the seeds.
const SEPARATOR: &[u8] = b"@@@@";

/// The run that most seeds are made from, so that an edited one differs from it in few places.
pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/parquet-1");

/// A scratch folder that has one part of the input under each name.
pub fn files(mut input: &[u8], names: &[&str]) -> TempDir {
    // On one thread, an input always takes the same path.
    static POOL: Once = Once::new();
    POOL.call_once(|| {
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap()
    });
    let folder = tempfile::tempdir().unwrap();
    for (index, name) in names.iter().enumerate() {
        let end = input.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR);
        let end = end.filter(|_| index + 1 < names.len()).unwrap_or(input.len());
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, &input[..end]).unwrap();
        let Some(rest) = input.get(end + SEPARATOR.len()..) else { break };
        input = rest;
    }
    folder
}

/// Runs a command, in which `@name` is a file of the folder, and `SAMPLE` is [`SAMPLE`].
pub fn command(folder: &Path, words: &str) {
    let argument = |word: &str| match word.strip_prefix('@') {
        Some(name) => folder.join(name).into(),
        None if word == "SAMPLE" => SAMPLE.into(),
        None => word.into(),
    };
    ranklens::run_command_line(
        [OsString::from("ranklens")].into_iter().chain(words.split(' ').map(argument)),
    );
}

/// Asks a question about the file or folder that the first name starts with.
pub fn analyse(input: &[u8], names: &[&str]) {
    ask(files(input, names).path(), names[0].split('/').next().unwrap(), input.len());
}

/// Asks one question about a run in the folder, since all of them would take too long.
pub fn ask(folder: &Path, run: &str, choice: usize) {
    const COMMANDS: [&str; 20] = [
        "summary",
        "summary --json",
        "waits",
        "anomalies",
        "anomalies --anomaly A1",
        "anomalies --detector hbos",
        "dump -u",
        "dump -o",
        "races",
        "diff RUN",
        "diff SAMPLE",
        "diff --match-ranks RUN SAMPLE",
        "compare RUN",
        "scaling SAMPLE",
        "convert --to csv -o @out",
        "convert --to parquet -o @out",
        "convert --to csv --start 0.01 --end 0.3 -o @out",
        "convert --to paje -o @out",
        "convert --to chrome -o @out",
        "convert --to graphml -o @out",
    ];
    let words = format!("{} RUN", COMMANDS[choice % COMMANDS.len()]);
    command(folder, &words.replace("RUN", &format!("@{run}")));
}
