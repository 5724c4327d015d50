//! An event graph with ANACIN-X's attributes. Only collectives with a root have edges, so it has no cycles.

use std::io::{self, Write};

use quick_xml::escape::escape;

use crate::analysis::events::{EventGraph, Kind, NONE};
use crate::model::{Pattern, TimeUnit};

/// The attributes of a node, with their types.
const KEYS: [(&str, &str); 5] = [
    ("event_type", "string"),
    ("logical_time", "double"),
    ("wall_time", "double"),
    ("process_id", "double"),
    ("mpi_function", "string"),
];

pub(crate) fn write_graphml(out: &mut dyn Write, graph: &EventGraph) -> io::Result<()> {
    writeln!(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">"
    )?;
    for (name, kind) in KEYS {
        writeln!(out, r#"  <key id="{name}" for="node" attr.name="{name}" attr.type="{kind}"/>"#)?;
    }
    // A process is one chain, so threads must name their ranks.
    let has_threads = (0..graph.chains.len() as u32).any(|chain| graph.home(chain) != chain);
    for name in ["mpi_rank", "mpi_thread"].into_iter().filter(|_| has_threads) {
        writeln!(out, r#"  <key id="{name}" for="node" attr.name="{name}" attr.type="int"/>"#)?;
    }
    writeln!(out, r#"  <graph id="G" edgedefault="directed">"#)?;
    write_nodes(out, graph, has_threads)?;
    write_edges(out, graph)?;
    writeln!(out, "  </graph>\n</graphml>")
}

fn write_nodes(out: &mut dyn Write, graph: &EventGraph, has_threads: bool) -> io::Result<()> {
    let unit = graph.run.time_unit();
    for (id, event) in graph.events.iter().enumerate() {
        let kind = match (event.kind, graph.part(event).map(|part| part.pattern)) {
            (Kind::Send, _) => "send",
            (Kind::Receive, _) => "recv",
            (_, Some(Pattern::Init)) => "init",
            (_, Some(Pattern::Finalize)) => "finalize",
            (_, Some(Pattern::Barrier)) => "barrier",
            (_, Some(Pattern::AllToOne)) => "reduce",
            _ => "",
        };
        let thread = &graph.calls.threads[event.chain as usize];
        let time = if event.call == NONE {
            0.0
        } else {
            thread.enter(event.call as usize).midpoint(thread.leave(event.call as usize))
        };
        // A receive that never ended lies in no call, and is named for the one that posted it.
        let name = match graph.deciding_call(event).filter(|_| event.call == NONE) {
            Some(call) => &graph.run.catalog.names[thread.name(call)],
            None => graph.call_name(event),
        };
        let function = escape(String::from_utf8_lossy(name).replace(char::is_control, " ")).into_owned();
        write!(out, r#"    <node id="n{id}">"#)?;
        // A chain's index is its rank, unless ranks have several threads.
        for ((key, _), value) in KEYS.iter().zip([
            kind.into(),
            event.time.to_string(),
            (time * unit.size_in(TimeUnit::Seconds)).to_string(),
            event.chain.to_string(),
            function,
        ]) {
            // Ticks are no wall time.
            if !(*key == "wall_time" && unit.is_logical()) {
                write!(out, r#"<data key="{key}">{value}</data>"#)?;
            }
        }
        if let Some(rank) = graph.rank(event.chain).filter(|_| has_threads) {
            let thread = graph.run.catalog[thread.container].thread.unwrap_or(0);
            write!(out, r#"<data key="mpi_rank">{rank}</data><data key="mpi_thread">{thread}</data>"#)?;
        }
        writeln!(out, "</node>")?;
    }
    Ok(())
}

fn write_edges(out: &mut dyn Write, graph: &EventGraph) -> io::Result<()> {
    let of_kind = |kind: Kind| graph.events.iter().enumerate().filter(move |(_, event)| event.kind == kind);
    let steps = graph.chains.iter().flat_map(|chain| chain.clone().zip(chain.clone().skip(1)));
    let messages = of_kind(Kind::Send).map(|(id, event)| (id, event.partner as usize));
    let parts = of_kind(Kind::Collective).filter_map(|(id, event)| Some((id, graph.part(event)?)));
    let roots = foldhash::HashMap::from_iter(
        parts.clone().filter(|(_, part)| part.is_root).map(|(id, part)| (part.instance, id)),
    );
    let rooted = parts.filter(|(_, part)| !part.is_root).filter_map(|(id, part)| {
        let root = *roots.get(&part.instance)?;
        Some(if part.pattern == Pattern::OneToAll { (root, id) } else { (id, root) })
    });
    steps.chain(messages).chain(rooted).try_for_each(|(source, target)| {
        writeln!(out, r#"    <edge source="n{source}" target="n{target}"/>"#)
    })
}
