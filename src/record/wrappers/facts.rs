//! What is recorded of a call, as C statements. It follows from the function's effect and its parameters.

use itertools::Itertools;

use super::body::{request_count, requests};
use super::contents;
use crate::model::{Access, Effect, Flow, Signature};

/// What the arguments tell. It is written first, so that a call that hangs has it.
pub(super) fn before(function: &Signature) -> String {
    format!("{}; {}", arguments(function), contents::before(function))
}

fn arguments(function: &Signature) -> String {
    match function.effect {
        Effect::Transfer => those_with(
            function,
            &[
                ("to", "sends(thread, comm, to, tag, count, type)"),
                ("from", "awaits(thread, TAG_RECEIVE, comm, from, wanted)"),
            ],
        ),
        Effect::Probe => "awaits(thread, TAG_PROBE, comm, from, wanted)".into(),
        Effect::ReceiveMatched => "HANDLE(TAG_RESUME, *message)".into(),
        Effect::Start => "shake(thread)".into(),
        Effect::Cancel => "mark(ASKED_TO_CANCEL, cancelled)".into(),
        Effect::Free => "frees(thread)".into(),
        Effect::Join => joins(function).into(),
        Effect::Move(flow) => joins_with_data(function, flow),
        Effect::Access(kind) if function.has("fh") => accesses_file(function, kind),
        Effect::Access(kind) => accesses_window(function, kind),
        Effect::Unfollowed => "RECORD(&thread->stream, TAG_UNFOLLOWED, 0)".into(),
        Effect::Complete if !function.polls() => format!("forget_awaited(thread); {}", awaited(function)),
        Effect::Initialize
        | Effect::Finalize
        | Effect::Control
        | Effect::Generalize
        | Effect::Complete
        | Effect::Inspect
        | Effect::JoinMade
        | Effect::None => String::new(),
    }
}

/// What a wait or a poll is for.
pub(super) fn awaited(function: &Signature) -> String {
    match requests(function) {
        Some(_) => format!("awaits_requests(thread, {})", request_count(function)),
        None => those_with(function, &[("from", "awaits_message(thread, comm, from, wanted)")]),
    }
}

/// What the results tell, if the call took effect.
pub(super) fn after(function: &Signature) -> String {
    format!("{}; {}", results(function), contents::after(function))
}

fn results(function: &Signature) -> String {
    let outcome = match function.effect {
        Effect::Transfer | Effect::Probe => those_with(
            function,
            &[("status", "got(thread, status)"), ("message", "HANDLE(TAG_REQUEST, *message)")],
        ),
        Effect::Start => format!("activated(thread, {}, requests)", request_count(function)),
        Effect::Generalize => "mark(GENERALIZED, request)".into(),
        Effect::Complete => completed(function, "TAG_DONE"),
        Effect::Inspect => completed(function, "TAG_SEEN"),
        Effect::Join | Effect::None => made(function).into(),
        Effect::JoinMade => {
            format!("if ({} != UNKNOWN_COMMUNICATOR) joins(thread, *made, NOBODY)", made(function))
        }
        _ => String::new(),
    };
    if !function.has("request") {
        return outcome;
    }
    let tag = if function.is_persistent() { "TAG_PERSISTENT" } else { "TAG_REQUEST" };
    format!("{outcome}; HANDLE({tag}, *request)")
}

/// Of these statements, those whose parameter the function has.
fn those_with(function: &Signature, statements: &[(&str, &str)]) -> String {
    statements.iter().filter(|(parameter, _)| function.has(parameter)).map(|(_, text)| text).join("; ")
}

/// The first of these parameters that the function has.
pub(super) fn first_of(function: &Signature, parameters: &[&'static str]) -> Option<&'static str> {
    parameters.iter().copied().find(|parameter| function.has(parameter))
}

fn completed(function: &Signature, tag: &str) -> String {
    format!(
        "{}; completed(thread, {tag}, result, {})",
        contents::on_completion(function),
        completions(function)
    )
}

/// How many requests a call has completed, which, and their statuses.
pub(super) fn completions(function: &Signature) -> String {
    let count = if function.has("done") {
        "*done"
    } else if function.has("statuses") {
        "n"
    } else {
        "1"
    };
    let indices = first_of(function, &["index"]).unwrap_or("NULL");
    let statuses = first_of(function, &["statuses"]).unwrap_or("status");
    format!("{count}, {indices}, {statuses}")
}

fn joins(function: &Signature) -> &'static str {
    match first_of(function, &["comm", "win", "window", "file"]) {
        Some("comm") => "joins(thread, comm, NOBODY)",
        Some("win") => "HANDLE(TAG_WITHIN, win)",
        Some("window") => "if (window) HANDLE(TAG_WITHIN, *window)",
        Some(_) => "if (file) HANDLE(TAG_WITHIN, *file)",
        None => "HANDLE(TAG_WITHIN, fh)",
    }
}

/// The communicator, window or file that a call has made.
fn made(function: &Signature) -> &'static str {
    match (first_of(function, &["made", "window", "file"]), function.has("comm")) {
        (Some("made"), true) => "number_communicator(thread, *made, communicator(thread, comm))",
        (Some("made"), false) => "communicator(thread, *made)",
        (Some("window"), true) if function.has("unit") => "exposes(thread, *window, unit)",
        // The displacements of a dynamic window are addresses.
        (Some("window"), true) => "exposes(thread, *window, 1)",
        (Some("file"), true) => "HANDLE(TAG_OPENED, *file); names_file(thread, path)",
        _ => "",
    }
}

fn joins_with_data(function: &Signature, flow: Flow) -> String {
    let (sent, received) = (blocks(function, "send"), blocks(function, "recv"));
    if let Flow::Neighbours { .. } = flow {
        return format!("joins_neighbours(thread, comm, {sent}, {received})");
    }
    let root = if function.has("root") { "&root" } else { "NULL" };
    format!("joins_with_data(thread, {}, comm, {root}, {sent}, {received})", constant("FLOW", flow))
}

/// The `struct blocks` of one side of a collective. A plain `buf`, `count` or `type` holds for both sides.
pub(super) fn blocks(function: &Signature, side: &str) -> String {
    let counts = if function.has_large_counts { "large_counts" } else { "counts" };
    let fields =
        [("buffer", "buf"), ("count", "count"), (counts, "counts"), ("type", "type"), ("types", "types")];
    let mut given = fields.into_iter().filter_map(|(field, ending)| {
        let parameter =
            [format!("{side}{ending}"), ending.into()].into_iter().find(|name| function.has(name))?;
        Some(format!(".{field} = {parameter}"))
    });
    format!("&(struct blocks){{{}}}", given.join(", "))
}

fn accesses_window(function: &Signature, kind: Access) -> String {
    let peers = if matches!(kind, Access::Complete | Access::Wait) { "NOBODY" } else { "ANY" };
    let kind = match kind {
        Access::Lock if function.has("lock") => {
            "lock == MPI_LOCK_EXCLUSIVE ? ACCESS_EXCLUSIVE_LOCK : ACCESS_SHARED_LOCK".into()
        }
        Access::Lock => "ACCESS_SHARED_LOCK".into(),
        _ => constant("ACCESS", kind),
    };
    match first_of(function, &["displacement", "target", "group"]) {
        Some("displacement") => {
            let count = first_of(function, &["count"]).unwrap_or("1");
            let operator = first_of(function, &["operator"]).unwrap_or("MPI_OP_NULL");
            format!("accesses_data(thread, {kind}, win, target, displacement, {count}, type, {operator})")
        }
        Some("target") => format!("accesses_target(thread, {kind}, win, target)"),
        Some(_) => format!("accesses_group(thread, {kind}, win, group)"),
        None => format!("accesses_window(thread, {kind}, win, {peers})"),
    }
}

fn accesses_file(function: &Signature, kind: Access) -> String {
    let tag = if function.is_collective_on_file() { "TAG_WITHIN" } else { "TAG_OBJECT" };
    let offset = first_of(function, &["offset"]).unwrap_or("0");
    let kind = constant("ACCESS", kind);
    format!("HANDLE({tag}, fh); write_access(thread, {kind}, NOBODY, bytes_of(count, type), {offset})")
}

/// The layer's name for a variant of the model's.
pub(super) fn constant(prefix: &str, variant: impl std::fmt::Debug) -> String {
    format!("{prefix}_{variant:?}").to_uppercase()
}
