//! Files as people really have them, and the stated limits.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use niffler::{Format, Level};

use crate::program::{EXAMPLE, RANKLENS, brief, ranklens, ranklens_on};
use crate::traces::with_body;

pub fn compress(bytes: &[u8], format: Format) -> Vec<u8> {
    let mut compressed = Vec::new();
    niffler::get_writer(Box::new(&mut compressed), format, Level::One).unwrap().write_all(bytes).unwrap();
    compressed
}

#[test]
pub fn compression_and_line_ends_change_nothing_in_a_file_or_a_pipe() {
    let (trace, expected) = (fs::read_to_string(EXAMPLE).unwrap(), ranklens_on("dump", EXAMPLE).ok());
    let (front, back) = trace.as_bytes().split_at(trace.len() / 2);
    let joined = |format| [compress(front, format), compress(back, format)].concat();
    let texts = [
        format!("\u{feff}{trace}"),
        trace.replace('\n', "\r\n"),
        trace.replace('\n', "\n\n"),
        trace.trim_end().into(),
    ];
    let folder = tempfile::tempdir().unwrap();
    for bytes in [Format::Gzip, Format::Lzma, Format::Zstd]
        .map(joined)
        .into_iter()
        .chain(texts.map(String::into_bytes))
    {
        fs::write(folder.path().join("run"), &bytes).unwrap();
        assert!(ranklens_on("dump --strict", folder.path().join("run")).ok() == expected);
        assert!(ranklens("dump --strict", bytes).ok() == expected);
    }
}

#[test]
fn a_cut_input_gives_what_came_before() {
    let compressed = compress(&fs::read(EXAMPLE).unwrap(), Format::Gzip);
    let outcome = ranklens("summary --json -", &compressed[..compressed.len() / 2]);
    assert!(outcome.err.contains("cut-off"));
    let tables = tempfile::tempdir().unwrap();
    let convert = format!("convert - --to csv -o {}", tables.path().display());
    assert!(ranklens(&convert, &compressed[..compressed.len() / 2]).err.contains("cut-off, 2 times"));
    assert!(outcome.json()["counts"]["states"].as_u64().unwrap() > 3000);
    // The last word could be a new container, but is more likely half of a known one.
    let outcome =
        ranklens("dump", with_body("6 0 gamma P 0 gamma; 12 1 S gamma x; 17 2 E a y") + "13 3 S gam");
    assert!(outcome.err.contains("cut-off"));
    assert_eq!(brief(&outcome.ok()), "State gamma Call 1 2 1 0 x | Event alpha Mark 2 y");
}

#[test]
fn unusable_input_is_refused_with_its_place_and_cause() {
    ranklens_on("summary", "no-such.trace").fails_with(1, "no-such.trace: No such file");
    ranklens("summary -", "").fails_with(1, "is empty");
    ranklens("summary -", "\nDear reader,\n").fails_with(1, "standard input: line 2: this is no Paje trace");
    ranklens("dump", with_body("<<<<<<< HEAD")).fails_with(1, "git conflict marker");
    ranklens("summary -", "<graphml><node").fails_with(1, "byte 9: syntax error: tag not closed");
}

#[test]
fn input_beyond_a_limit_is_refused() {
    let long_line = |length| with_body(&format!("17 1 E a {}", "x".repeat(length)));
    ranklens("dump -q", long_line((1 << 20) - 10)).ok();
    ranklens("dump -q", long_line(1 << 20)).fails_with(1, "1 MiB");
    ranklens("dump -q", long_line(20 << 20)).fails_with(1, "1 MiB");

    let nested = |depth| {
        with_body(&(1..=depth).map(|n| format!("6 0 {n} P {} c", n - 1)).collect::<Vec<_>>().join("\n"))
    };
    ranklens("summary -", nested(1000)).ok();
    ranklens("summary -", nested(1001)).fails_with(1, "nested more than 1000");
    // Containers, and then their types, that come before their parents.
    for line in [|n| format!("6 0 c{n} P c{} c\n", n + 1), |n| format!("0 t{n} t{} t\n", n + 1)]
        as [fn(u32) -> String; 2]
    {
        ranklens("summary -", with_body(&String::from_iter((0..1000).map(line))))
            .fails_with(1, "nested more than 1000");
    }

    let calls = |depth| with_body(&"12 1 S a f\n".repeat(depth));
    ranklens("summary -", calls(1_000_000)).ok();
    ranklens("summary -", calls(1_000_001)).fails_with(1, "nested over 1000000");
}

#[test]
fn graphml_has_defaults_references_and_data_of_other_owners() {
    let text = r#"<graphml><key id="p" attr.name="process_id"><default>3</default></key>
        <key id="g" for="graph" attr.name="process_id"><default>8</default></key>
        <key id="f" attr.name="mpi_function"/><key id="t" attr.name="event_type"><default>init</default></key>
        <graph edgedefault="undirected"><node id="a"/><data key="p">9</data>
        <node id="b"><data key="f">f&lt;<![CDATA[&]]><!-- -->&#62;</data></node><data key="p">9</data>
        <node id="c"><data key="p">4</data><data key="t">barrier</data></node>
        <node/><edge source="a" target="b"/><hyperedge/></graph></graphml>"#;
    for (default, own, is_reported) in [("directed", "false", true), ("undirected", "1", false)] {
        let text = text.replace("undirected", default).replace("<edge", &format!("<edge directed='{own}'"));
        assert_eq!(ranklens("dump", text).err.contains("undirected-edge"), is_reported);
    }
    let outcome = ranklens("dump -l 1", text);
    assert!(["bad-vertex", "bad-edge", "undirected-edge"].iter().all(|kind| outcome.err.contains(kind)));
    let rows = outcome.ok().replace(", Call, ", " ");
    for row in [
        "rank-3 0.0, 0.5, 0.5, 0.0, MPI_Init",
        "rank-3 1.0, 1.5, 0.5, 0.0, f<&>",
        "rank-4 0.0, 0.5, 0.5, 0.0, MPI_Barrier",
    ] {
        assert!(rows.contains(row), "{rows}");
    }
}

#[test]
fn graphml_keeps_nested_elements_apart_and_holds_one_graph() {
    let graph = r#"<graph edgedefault="directed"><node id="a"><port name="x"><data key="p">7</data></port>
        <graph edgedefault="undirected"><data key="p">8</data><node id="b"><data key="p">2</data></node></graph>
        <data key="f">outer</data></node><edge source="a" target="b"/></graph>"#;
    let keys = r#"<key id="p" attr.name="process_id"><default>1</default></key><key id="f" attr.name="mpi_function"/>"#;
    let outcome = ranklens("dump -l 1", format!("<graphml>{keys}{graph}</graphml>"));
    assert_eq!(outcome.err, "");
    let rows = outcome.ok();
    for row in ["rank-1, Call, 0.0, 0.5, 0.5, 0.0, outer", "rank-2, Call, 0.0, 0.5, 0.5, 0.0, MPI_Unknown"] {
        assert!(rows.contains(row), "{rows}");
    }
    ranklens("dump", format!("<graphml>{keys}{graph}{graph}</graphml>")).fails_with(1, "a second graph");
}

#[test]
fn xml_beyond_a_limit_is_refused() {
    let graph = |body: String| {
        ranklens("summary -", format!(r#"<graphml><key id="p" attr.name="process_id"/><node id="a">{body}"#))
    };
    graph("<a>".repeat(127)).fails_with(1, "more than 128 deep");
    graph("\n".repeat(17 << 20)).fails_with(1, "16 MiB");
    graph(format!(r#"<data key="p">{}"#, ("1".repeat(1 << 20) + "&lt;").repeat(17))).fails_with(1, "16 MiB");
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let mut command = Command::new(RANKLENS);
    let mut child =
        command.args(["dump", EXAMPLE]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_cut_collective_is_reported_also_where_a_trace_is_read_in_batches() {
    let (trace, folder) = (fs::read_to_string(EXAMPLE).unwrap(), tempfile::tempdir().unwrap());
    let convert = format!("convert - --to csv --force -o {}", folder.path().join("tables").display());
    assert_eq!(ranklens(&convert, &trace).err, "");
    let lines = Vec::from_iter(trace.lines());
    let said = ranklens(&convert, lines[..lines.len() - 37].join("\n") + "\n").err;
    assert!(said.contains("cut-collective"), "{said}");
}
