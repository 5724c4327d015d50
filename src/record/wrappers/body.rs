//! The steps of a wrapper around the real call.

use super::{facts, steering};
use crate::model::{Effect, Signature};

pub(super) fn of(function: &Signature) -> String {
    let real = format!("real({})", function.parameters.join(", "));
    let name = &function.name;
    match function.effect {
        Effect::Initialize => format!(
            "uint64_t began = before_init();
            return initialized(\"{name}\", &THIS_FRAME, began, {real});"
        ),
        Effect::Finalize => "return finalize(real, &THIS_FRAME);".into(),
        // It is no call of its own: marking phases must not change what they hold.
        Effect::Control => format!(
            "struct thread *thread = begin_call(\"{name}\", &THIS_FRAME);
            if (!thread) return {real};
            controls(thread, level, (uintptr_t)other1);
            int result = {real};
            close_call(thread);
            return result;"
        ),
        _ => format!(
            "struct thread *thread = begin_call(\"{name}\", &THIS_FRAME);
            if (!thread) return {real};
            {}",
            if function.polls() { poll(function, &real) } else { call(function, &real) }
        ),
    }
}

fn call(function: &Signature, real: &str) -> String {
    format!(
        "{preparation}
        enter(thread);
        {before};
        int result = {result};
        if (!is_current(thread, THIS_FRAME)) return result;
        if (took_effect(thread, result)) {{ {after}; }}
        return leave(thread, result);",
        preparation = preparation(function, real),
        result = steering::result(function, real),
        before = facts::before(function),
        after = facts::after(function),
    )
}

/// Our own work lies within the poll's time, so that the gap to the next is the program's alone.
fn poll(function: &Signature, real: &str) -> String {
    format!(
        "uint64_t began = begin_poll(thread);
        {preparation}
        int result = {result};
        if (!is_current(thread, THIS_FRAME)) return result;
        if (result == MPI_SUCCESS && ({was_empty})) return poll_was_empty(thread, began);
        struct poll poll = {{site_of_open_call(thread), {what}, began}};
        if (result == MPI_SUCCESS && {failed}) {{ {awaited}; return poll_failed(thread, &poll); }}
        uint64_t ended = enter_poll(thread, &poll, result);
        {before};
        if (took_effect(thread, result)) {{ {after}; }}
        return leave_at(thread, result, ended);",
        preparation = preparation(function, real),
        result = steering::result(function, real),
        was_empty = was_empty(function),
        what = what_is_polled(function),
        awaited = facts::awaited(function),
        failed = if function.has("flag") { "!*flag" } else { "*done == 0" },
        before = facts::before(function),
        after = facts::after(function),
    )
}

/// Copies requests before the call changes them, and gives room to statuses that the caller ignores.
fn preparation(function: &Signature, real: &str) -> String {
    let mut steps = String::new();
    if let Some(requests) = requests(function) {
        steps += &format!("if (!remember(thread, {}, {requests})) return {real};\n", request_count(function));
    }
    if function.has("status") {
        steps += "MPI_Status own = {0}; if (status == MPI_STATUS_IGNORE) status = &own;";
    }
    if function.has("statuses") {
        steps += "if (statuses == MPI_STATUSES_IGNORE && n > 0) statuses = thread->statuses;";
    }
    steps
}

pub(super) fn requests(function: &Signature) -> Option<&'static str> {
    if function.has("handle") { Some("&handle") } else { function.has("requests").then_some("requests") }
}

pub(super) fn request_count(function: &Signature) -> &'static str {
    if function.has("n") { "n" } else { "1" }
}

/// The condition that a poll had only null requests.
fn was_empty(function: &Signature) -> &'static str {
    if function.has("done") {
        "*done == MPI_UNDEFINED"
    } else if function.has("index") {
        "*flag && *index == MPI_UNDEFINED"
    } else if requests(function).is_some() && !function.has("n") {
        "*thread->requests == MPI_REQUEST_NULL"
    } else {
        "0"
    }
}

fn what_is_polled(function: &Signature) -> String {
    if function.has("from") {
        "polled_envelope(comm, from, wanted)".into()
    } else if function.has("win") {
        "polled_window(win)".into()
    } else {
        format!("polled_requests(thread, {})", request_count(function))
    }
}
