//! The wrappers of MPI's functions, as C. They come from one table.
//!
//! The gate exports each as both `MPI_X` and `PMPI_X`. The Fortran bindings of Open MPI and
//! MPICH all end in one of the two, so there are no Fortran wrappers.

use std::fmt::{self, Write};

/// Columns: the calls, their parameters, what is recorded before, what after, and for a poll when it succeeded.
///
/// A parameter's name gives its type, and `requests` are copied before the call changes them.
/// A number stands for that many parameters whose values are not needed.
/// `*` after a name adds MPI 4's form for large counts; `+` adds that and a collective's
/// non-blocking and persistent forms; `!` marks a call that came with MPI 4, and `!!` with 4.1.
const TABLE: &str = "
Init        | 2 | |
Init_thread | 4 | |
Finalize    |   | |

Send* Ssend* Bsend* Rsend*                     | 1 count type to tag comm         | SEND |
Isend* Issend* Ibsend* Irsend*                 | 1 count type to tag comm request | SEND | REQUEST
Send_init* Ssend_init* Bsend_init* Rsend_init* | 1 count type to tag comm request | SEND | PERSISTENT
Recv*               | 3 from wanted comm status                      | RECEIVE       | GOT
Irecv*              | 3 from wanted comm request                     | RECEIVE       | REQUEST
Recv_init*          | 3 from wanted comm request                     | RECEIVE       | PERSISTENT
Sendrecv*           | 1 count type to tag 3 from wanted comm status  | SEND; RECEIVE | GOT
Sendrecv_replace*   | 1 count type to tag from wanted comm status    | SEND; RECEIVE | GOT
Isendrecv!*         | 1 count type to tag 3 from wanted comm request | SEND; RECEIVE | REQUEST
Isendrecv_replace!* | 1 count type to tag from wanted comm request   | SEND; RECEIVE | REQUEST

Probe   | from wanted comm status              | PROBE   | GOT
Iprobe  | from wanted comm flag status         | PROBE   | GOT          | *flag
Mprobe  | from wanted comm message status      | RECEIVE | GOT; MATCHED
Improbe | from wanted comm flag message status | RECEIVE | GOT; MATCHED | *flag
Mrecv*  | 3 message 1                          | RESUME  |
Imrecv* | 3 message request                    | RESUME  | REQUEST

Start          | requests   | shake(thread)                  | activated(thread, 1, requests)
Startall       | n requests | shake(thread)                  | activated(thread, n, requests)
Cancel         | request    | mark(ASKED_TO_CANCEL, request) |
Request_free   | requests   | frees(thread)                  |
Grequest_start | 4 request  |                                | mark(GENERALIZED, request); REQUEST

Wait     | requests status                | | COMPLETED(1, NULL, status)
Test     | requests flag status           | | COMPLETED(1, NULL, status)        | *flag && *thread->requests != MPI_REQUEST_NULL
Waitall  | n requests statuses            | | COMPLETED(n, NULL, statuses)
Testall  | n requests flag statuses       | | COMPLETED(n, NULL, statuses)      | *flag
Waitany  | n requests index status        | | COMPLETED(1, index, status)
Testany  | n requests index flag status   | | COMPLETED(1, index, status)       | *flag && *index != MPI_UNDEFINED
Waitsome | n requests done index statuses | | COMPLETED(*done, index, statuses)
Testsome | n requests done index statuses | | COMPLETED(*done, index, statuses) | *done > 0
Request_get_status        | handle flag status             | | SEEN(1, NULL, status)        | *flag && handle != MPI_REQUEST_NULL
Request_get_status_all!!  | n requests flag statuses       | | SEEN(n, NULL, statuses)      | *flag
Request_get_status_any!!  | n requests index flag status   | | SEEN(1, index, status)       | *flag && *index != MPI_UNDEFINED
Request_get_status_some!! | n requests done index statuses | | SEEN(*done, index, statuses) | *done > 0

Barrier+                                            | comm        | JOIN |
Bcast+                                              | 3 root comm | JOIN_ROOT |
Reduce+                                             | 5 root comm | JOIN_ROOT |
Gather+ Scatter+                                    | 6 root comm | JOIN_ROOT |
Gatherv+ Scatterv+                                  | 7 root comm | JOIN_ROOT |
Allreduce+ Scan+ Exscan+ Reduce_scatter+ Reduce_scatter_block+ | 5 comm | JOIN |
Allgather+ Alltoall+ Neighbor_allgather+ Neighbor_alltoall+    | 6 comm | JOIN |
Allgatherv+ Neighbor_allgatherv+                               | 7 comm | JOIN |
Alltoallv+ Alltoallw+ Neighbor_alltoallv+ Neighbor_alltoallw+  | 8 comm | JOIN |
Abort                                               | 2           | |

Comm_dup                              | comm 1         | JOIN |
Comm_dup_with_info                    | comm 2         | JOIN |
Comm_idup                             | comm 1 request | JOIN | REQUEST
Comm_idup_with_info!                  | comm 2 request | JOIN | REQUEST
Comm_create Cart_sub Intercomm_merge  | comm 1 made    | JOIN | MADE
Comm_split                            | comm 2 made    | JOIN | MADE
Comm_split_type                       | comm 3 made    | JOIN | MADE
Cart_create Graph_create              | comm 4 made    | JOIN | MADE
Dist_graph_create                     | comm 7 made    | JOIN | MADE
Dist_graph_create_adjacent            | comm 8 made    | JOIN | MADE
Comm_create_group                     | comm 2 made    |      | MADE
Intercomm_create                      | 5 made         |      | communicator(thread, *made)
Comm_create_from_group!               | 4 made         |      | communicator(thread, *made)
Intercomm_create_from_groups!         | 7 made         |      | communicator(thread, *made)

Put* Get* Comm_spawn                  | 8  | UNFOLLOWED |
Accumulate* Rput* Rget* Comm_spawn_multiple Psend_init! Precv_init! | 9 | UNFOLLOWED |
Raccumulate*                          | 10 | UNFOLLOWED |
Get_accumulate*                       | 12 | UNFOLLOWED |
Rget_accumulate*                      | 13 | UNFOLLOWED |
Fetch_and_op Compare_and_swap         | 7  | UNFOLLOWED |
Comm_connect Comm_accept              | 5  | UNFOLLOWED |
Comm_join                             | 2  | UNFOLLOWED |
Win_complete Win_wait Win_unlock_all Win_flush_all Comm_disconnect | 1 | |
Win_unlock Win_flush Win_lock_all Buffer_detach*                   | 2 | |
Win_start Win_post                                                 | 3 | |
Win_lock                                                           | 4 | |

Win_create*                        | 4 comm window   | JOIN | OPENED(*window)
Win_allocate* Win_allocate_shared* | 3 comm 1 window | JOIN | OPENED(*window)
Win_create_dynamic                 | 1 comm window   | JOIN | OPENED(*window)
Win_fence                          | 1 win           | WITHIN(win) |
Win_free                           | window          | if (window) WITHIN(*window) |
File_open                          | comm 3 file     | JOIN | OPENED(*file)
File_close                         | file            | if (file) WITHIN(*file) |
File_sync                          | fh              | WITHIN(fh) |
File_set_size File_preallocate File_set_info File_set_atomicity | fh 1 | WITHIN(fh) |
File_seek_shared                   | fh 2            | WITHIN(fh) |
File_set_view                      | fh 5            | WITHIN(fh) |
";

/// The calls that access files. Each exists with `read` and with `write` in place of the `%`.
const FILE_ACCESS: &str = "
File_%_all* File_%_ordered* | fh 4 | WITHIN(fh) |
File_%_at_all*              | fh 5 | WITHIN(fh) |
File_%* File_%_shared* File_i%* File_i%_all* File_i%_shared* File_%_at_all_begin* | 5 | |
File_%_at* File_i%_at* File_i%_at_all*                | 6 | |
File_%_all_begin* File_%_ordered_begin*               | 4 | |
File_%_all_end File_%_at_all_end File_%_ordered_end   | 3 | |
";

/// Open MPI 5 claims version 3.1, but lacks only the forms for large counts.
const HAS_MPI_4: &str = "MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5";

const MACROS: &str = "
#define SEND sends(thread, comm, to, tag, count, type)
#define RECEIVE awaits(thread, TAG_RECEIVE, comm, from, wanted)
#define PROBE awaits(thread, TAG_PROBE, comm, from, wanted)
#define GOT got(thread, status)
#define REQUEST HANDLE(TAG_REQUEST, *request)
#define PERSISTENT HANDLE(TAG_PERSISTENT, *request)
#define MATCHED HANDLE(TAG_REQUEST, *message)
#define RESUME HANDLE(TAG_RESUME, *message)
#define COMPLETED(count, indices, statuses) completed(thread, TAG_DONE, result, count, indices, statuses)
#define SEEN(count, indices, statuses) completed(thread, TAG_SEEN, result, count, indices, statuses)
#define JOIN joins(thread, comm, NOBODY)
#define JOIN_ROOT joins(thread, comm, peer(root))
#define MADE number_communicator(thread, *made, communicator(thread, comm))
#define OPENED(object) HANDLE(TAG_OPENED, object)
#define WITHIN(object) HANDLE(TAG_WITHIN, object)
#define UNFOLLOWED RECORD(&thread->stream, TAG_UNFOLLOWED, 0)
";

#[derive(Clone)]
struct Call<'a> {
    name: String,
    parameters: Vec<String>,
    before: &'a str,
    after: &'a str,
    succeeded: Option<&'a str>,
    /// Under which the library has it.
    condition: &'a str,
}

impl Call<'_> {
    fn declaration(&self, parameter: &str) -> String {
        let c_type = match parameter {
            "count" if self.name.ends_with("_c") => "MPI_Count",
            "count" | "n" | "to" | "from" | "tag" | "wanted" | "root" => "int",
            "flag" | "index" | "done" => "int *",
            "type" => "MPI_Datatype",
            "comm" => "MPI_Comm",
            "made" => "MPI_Comm *",
            "handle" => "MPI_Request",
            "request" | "requests" => "MPI_Request *",
            "win" => "MPI_Win",
            "window" => "MPI_Win *",
            "fh" => "MPI_File",
            "file" => "MPI_File *",
            "message" => "MPI_Message *",
            "status" | "statuses" => "MPI_Status *",
            // Every argument of MPI's is an integer or a pointer, and fills one word.
            _ => "intptr_t",
        };
        format!("{c_type} {parameter}")
    }

    fn has(&self, parameter: &str) -> bool {
        self.parameters.iter().any(|own| own == parameter)
    }

    fn body(&self) -> String {
        let (Self { name, before, after, .. }, arguments) = (self, self.parameters.join(", "));
        if name.starts_with("Init") {
            return format!(
                "dl_iterate_phdr(check_library, &(const char *){{NULL}});
                uint64_t began = now();
                return initialized(\"MPI_{name}\", began, real({arguments}));"
            );
        }
        if name == "Finalize" {
            return "return finalize(real);".into();
        }
        let count = if self.has("n") { "n" } else { "1" };
        let unrecorded = match () {
            () if self.has("requests") => format!("!thread || !remember(thread, {count}, requests)"),
            () if self.has("handle") => "!thread || !remember(thread, 1, &handle)".into(),
            () => "!thread".into(),
        };
        let status = match () {
            () if self.has("status") => {
                "MPI_Status own = {0}; if (status == MPI_STATUS_IGNORE) status = &own;"
            }
            () if self.has("statuses") => {
                "if (statuses == MPI_STATUSES_IGNORE && n > 0) statuses = thread->statuses;"
            }
            () => "",
        };
        let label = format!("\"MPI_{}\"", name.trim_end_matches("_c"));
        let real = format!(
            "int result = real({arguments});
            if (!is_current(thread, THIS_FRAME)) return result;"
        );
        let call = match self.succeeded {
            None => format!("enter(thread, {label}, 0); {before}; {real}"),
            Some(succeeded) => format!(
                "uint64_t began = now();
                {real}
                if (result == MPI_SUCCESS && !({succeeded})) return poll_failed(thread, {label});
                enter(thread, {label}, began); {before};"
            ),
        };
        format!(
            "struct thread *thread = begin_call(THIS_FRAME);
            if ({unrecorded}) return real({arguments});
            {status}
            {call}
            if (took_effect(thread, result)) {{ {after}; }}
            return leave(thread, result);"
        )
    }

    fn write_wrapper(&self, out: &mut String) -> fmt::Result {
        let mut declarations =
            Vec::from_iter(self.parameters.iter().map(|parameter| self.declaration(parameter)));
        declarations.push(format!("int (*real)({})", or_void(&declarations)));
        writeln!(out, "int ranklens_{}({}) {{\n{}\n}}", self.name, declarations.join(", "), self.body())
    }

    /// It takes whole words, so that it passes on the handles of any MPI.
    fn write_gate(&self, out: &mut String) -> fmt::Result {
        let words = Vec::from_iter(self.parameters.iter().map(|parameter| format!("intptr_t {parameter}")));
        let (name, arguments, own) = (&self.name, self.parameters.join(", "), or_void(&words));
        let (comma, words) = (if words.is_empty() { "" } else { ", " }, words.join(", "));
        // The label gives the symbol its name, without a clash with the declaration in mpi.h.
        ["MPI", "PMPI"].iter().try_for_each(|prefix| {
            writeln!(
                out,
                "int our_{prefix}_{name}({own}) __asm__(\"{prefix}_{name}\");
                int our_{prefix}_{name}({own}) {{
                static struct route route;
                if (!__atomic_load_n(&route.real, __ATOMIC_ACQUIRE)) find_route(&route, \"ranklens_{name}\", \"{prefix}_{name}\");
                if (!route.wrapper) return ((int (*)({own}))route.real)({arguments});
                return ((int (*)({words}{comma}void *))route.wrapper)({arguments}{comma}route.real);
                }}"
            )
        })
    }
}

fn or_void(declarations: &[String]) -> String {
    if declarations.is_empty() { "void".into() } else { declarations.join(", ") }
}

fn calls_of(row: &str) -> Vec<Call<'_>> {
    let columns = Vec::from_iter(row.split('|').map(str::trim));
    let expand = |(at, word): (usize, &str)| {
        word.parse()
            .map_or(vec![word.into()], |count: usize| (0..count).map(|n| format!("a{at}_{n}")).collect())
    };
    let parameters: Vec<String> = columns[1].split_whitespace().enumerate().flat_map(expand).collect();
    let forms = |marked: &str| {
        let name = marked.trim_end_matches(['*', '+', '!']);
        let (before, after, succeeded) = (columns[2], columns[3], columns.get(4).copied());
        let plain = Call {
            name: name.into(),
            parameters: parameters.clone(),
            before,
            after,
            succeeded,
            condition: ["MPI_VERSION >= 3", HAS_MPI_4, "10 * MPI_VERSION + MPI_SUBVERSION >= 41"]
                [marked.matches('!').count()],
        };
        let mut forms = vec![plain.clone()];
        if marked.contains('+') {
            let with = |more: &[&str]| {
                parameters.iter().cloned().chain(more.iter().map(|&name| name.into())).collect()
            };
            let (immediate, persistent) = (format!("I{}", name.to_lowercase()), format!("{name}_init"));
            forms.push(Call {
                name: immediate,
                parameters: with(&["request"]),
                after: "REQUEST",
                ..plain.clone()
            });
            forms.push(Call {
                name: persistent,
                parameters: with(&["info", "request"]),
                after: "PERSISTENT",
                condition: HAS_MPI_4,
                ..plain
            });
        }
        if marked.contains(['*', '+']) && name != "Barrier" {
            forms.extend(forms.clone().into_iter().map(|form| Call {
                name: format!("{}_c", form.name),
                condition: "MPI_VERSION >= 4",
                ..form
            }));
        }
        forms
    };
    columns[0].split_whitespace().flat_map(forms).collect()
}

fn for_each_call(write: impl Fn(&Call, &mut String) -> fmt::Result) -> String {
    let table = [TABLE, &FILE_ACCESS.replace('%', "read"), &FILE_ACCESS.replace('%', "write")].concat();
    let mut source = String::new();
    let mut guarded = |call: Call| {
        writeln!(source, "#if {}", call.condition)?;
        write(&call, &mut source)?;
        writeln!(source, "#endif")
    };
    let rows = table.lines().filter(|row| !row.is_empty());
    rows.flat_map(calls_of).try_for_each(&mut guarded).expect("writing to a string");
    source
}

/// What the layer exports.
pub(super) fn wrappers() -> String {
    MACROS.to_owned() + &for_each_call(|call, out| call.write_wrapper(out))
}

/// What the gate exports.
pub(super) fn gates() -> String {
    "#include <mpi.h>\n".to_owned() + &for_each_call(|call, out| call.write_gate(out))
}
