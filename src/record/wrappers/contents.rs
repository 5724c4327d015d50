//! What `record --contents` adds to a call, as C statements.

use super::body::request_count;
use super::facts::{blocks, completions, constant, first_of};
use crate::model::{Effect, Flow, Signature};

/// Notes where the call's data lies, and hashes what it gives.
pub(super) fn before(function: &Signature) -> String {
    let steps = match (function.effect, places(function)) {
        (Effect::Start, _) => format!("will_start(thread, {})", request_count(function)),
        (Effect::Free, _) => "forget_contents(*thread->requests)".into(),
        (_, Some(places)) => {
            let hashing = if function.is_persistent() { "" } else { "write_given(thread);" };
            format!("if (begin_contents(thread)) {{ {places}; {hashing} }}")
        }
        _ => return String::new(),
    };
    format!("if (settings.has_contents) {{ {steps}; }}")
}

/// Hashes what the requests have taken that the call completed. Their marks are still needed for that.
pub(super) fn on_completion(function: &Signature) -> String {
    format!("if (settings.has_contents) completed_contents(thread, result, {})", completions(function))
}

/// Hashes what the call has taken, or leaves that to its request.
pub(super) fn after(function: &Signature) -> String {
    let step = if places(function).is_none() {
        return String::new();
    } else if function.has("request") {
        format!("await_contents(thread, *request, {})", u8::from(function.is_persistent()))
    } else {
        format!(
            "write_taken(thread, thread->contents, result, {})",
            first_of(function, &["status"]).unwrap_or("NULL")
        )
    };
    format!("if (thread->contents) {step}")
}

/// None for a function without data of its own.
fn places(function: &Signature) -> Option<String> {
    match function.effect {
        Effect::Transfer | Effect::ReceiveMatched if first_of(function, &["buf", "recvbuf"]).is_some() => {
            Some(of_messages(function))
        }
        Effect::Move(flow) => Some(of_collective(function, flow)),
        _ => None,
    }
}

fn of_messages(function: &Signature) -> String {
    const SENT: &str = "buf, count, type";
    let mut steps = Vec::new();
    if function.has("to") {
        steps.push(format!("will_send(thread->contents, to, {SENT})"));
    }
    let received = if function.has("recvbuf") { "recvbuf, recvcount, recvtype" } else { SENT };
    if function.has("from") {
        steps.push(format!("will_receive(thread->contents, from, {received})"));
    } else if function.has("message") {
        let from = "message && *message != MPI_MESSAGE_NO_PROC ? MPI_ANY_SOURCE : MPI_PROC_NULL";
        steps.push(format!("will_receive(thread->contents, {from}, {received})"));
    }
    if function.has("to") && function.has("from") && function.has("request") {
        steps.push("thread->contents->taken.is_unknown |= !HAS_STATUS_OF_ISENDRECV".into());
    }
    steps.join("; ")
}

fn of_collective(function: &Signature, flow: Flow) -> String {
    let (sent, received) = (placed(function, "send"), placed(function, "recv"));
    if let Flow::Neighbours { gathers } = flow {
        return format!("will_join_neighbours(thread, {}, comm, {sent}, {received})", u8::from(gathers));
    }
    let root = if function.has("root") { "&root" } else { "NULL" };
    format!("will_join(thread, {}, comm, {root}, {sent}, {received})", constant("FLOW", flow))
}

/// The `struct placed` of one side of a collective.
fn placed(function: &Signature, side: &str) -> String {
    let parameter = format!("{side}offsets");
    let field = if has_large_offsets(function) { "large_offsets" } else { "offsets" };
    let offsets = if function.has(&parameter) { format!(".{field} = {parameter}") } else { String::new() };
    format!("&(struct placed){{.blocks = *{}, {offsets}}}", blocks(function, side))
}

/// Whether they are of the type `MPI_Aint`.
pub(super) fn has_large_offsets(function: &Signature) -> bool {
    let is_among_neighbours = matches!(function.effect, Effect::Move(Flow::Neighbours { .. }));
    function.has_large_counts || (is_among_neighbours && function.has("sendtypes"))
}
