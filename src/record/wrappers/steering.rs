//! How a wrapper makes its real call in a replay. `layer/steering.h` has the functions that it uses.

use itertools::Itertools;

use super::body::{request_count, requests};
use crate::model::{Effect, Signature};
use crate::read::recording::turns::digest_of_name;

const RECEIVE: &str = "{(void *)recvbuf, recvcount, recvtype, from, wanted, comm}";

/// An expression for the result of the call, in a replay or not.
pub(super) fn result(function: &Signature, real: &str) -> String {
    format!("script.is_loaded ? ({{ {}; }}) : {real}", steps(function, real))
}

fn steps(function: &Signature, real: &str) -> String {
    let digest = digest(function);
    match function.effect {
        _ if function.is_persistent() && function.has("request") => format!(
            "expect(thread, {digest}); int made = {real}; if (made == MPI_SUCCESS) {}; made",
            keep_persistent(function)
        ),
        Effect::Start => format!("start_steered(thread, {digest}, {}, requests)", request_count(function)),
        Effect::Cancel => format!(
            "expect(thread, {digest});
            !cancelled ? {real} : has_mark(MUST_ARRIVE, *cancelled) ? MPI_SUCCESS : real(acting_for(cancelled))"
        ),
        Effect::Free => format!("expect(thread, {digest}); drop_kept(kept_for(*requests)); {real}"),
        _ if has_outcome(function) => steered(function, &digest),
        _ => format!("expect(thread, {digest}); {real}"),
    }
}

/// A send has one since it may be cancelled.
fn has_outcome(function: &Signature) -> bool {
    let is_open_send = function.has("to") && function.has("request");
    function.polls() || function.has("from") || requests(function).is_some() || is_open_send
}

fn digest(function: &Signature) -> String {
    let name = format!("{:#x}u", digest_of_name(&function.name));
    let envelopes =
        [("to", "peer(to), tag"), ("from", "peer(from), any_tag(wanted)"), ("root", "peer(root), 0")];
    let own = envelopes.into_iter().filter(|(parameter, _)| function.has(parameter));
    own.fold(name, |digest, (_, envelope)| format!("with_envelope({digest}, {envelope})"))
}

fn keep_persistent(function: &Signature) -> String {
    let receive = if function.has("from") { format!("&(struct receive){RECEIVE}") } else { "NULL".into() };
    format!("keep_request(*request, 1, {receive})")
}

fn posts_receive(function: &Signature) -> bool {
    function.has("from") && function.has("request") && !function.has("to")
}

fn steered(function: &Signature, digest: &str) -> String {
    let mut fields = format!(".manner = {}", manner(function));
    if function.has("from") {
        fields += ", .comm = comm, .from = from, .wanted = wanted";
    }
    fields.extend(
        requests(function).map(|own| format!(", .count = {}, .requests = {own}", request_count(function))),
    );
    fields.extend(posts_receive(function).then(|| format!(", .receive = {RECEIVE}")));
    let argument = |parameter: &'_ String| match parameter.as_str() {
        "comm" | "from" | "wanted" if function.has("from") => format!("call.{parameter}"),
        "requests" => "call.shown".into(),
        "handle" => "*call.shown".into(),
        _ => parameter.clone(),
    };
    let real = format!("steered = real({})", function.parameters.iter().map(argument).join(", "));
    // A window cannot be looked at without ending its epoch.
    let attempt = if function.has("win") {
        format!("while (({real}) == MPI_SUCCESS && !*flag && insists(thread, &call)) continue")
    } else if function.polls() && requests(function).is_some() {
        let found = if function.has("done") { "*done" } else { "*flag" };
        format!(
            "while (({real}) == MPI_SUCCESS && !{found} && has_generalized_request(&call) && insists(thread, &call)) continue"
        )
    } else {
        real
    };
    format!(
        "struct steered call = {{{fields}}};
        int steered = MPI_SUCCESS;
        if (steer(thread, {digest}, &call)) {{
          {attempt};
          end_steering(thread, &call, {made});
        }} else {{
          {failure};
        }}
        steered",
        made = if function.has("request") { "request" } else { "NULL" },
        failure = failure(function),
    )
}

fn manner(function: &Signature) -> String {
    let (polls, receives, chooses) = (function.polls(), function.has("from"), function.has("index"));
    let only_receives = receives && !function.has("to");
    let is_single = requests(function).is_some() && !function.has("n");
    let all = [
        ("0", true),
        ("POLLS", polls),
        ("BLOCKS", only_receives && !polls && !function.has("request")),
        ("RECEIVES", receives),
        ("CHOOSES", chooses),
        ("CHOOSES_ONE", chooses && !function.has("done")),
        ("EMPTY_IF_INACTIVE", polls && chooses),
        ("EMPTY_IF_NULL", polls && is_single),
        ("POSTS_RECEIVE", posts_receive(function)),
    ];
    all.into_iter().filter(|&(_, holds)| holds).map(|(name, _)| name).join(" | ")
}

/// What a poll gives that has found nothing.
fn failure(function: &Signature) -> &'static str {
    match (function.has("done"), function.has("index"), function.has("message")) {
        _ if !function.polls() => "",
        (true, ..) => "*done = 0",
        (_, true, _) => "*flag = 0, *index = MPI_UNDEFINED",
        (.., true) => "*flag = 0, *message = MPI_MESSAGE_NULL",
        _ => "*flag = 0",
    }
}
