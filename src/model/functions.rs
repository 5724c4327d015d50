//! MPI's functions, and what each does. A name that the standard does not have is the program's own.

use std::sync::LazyLock;

use foldhash::HashMap;

use self::Role::{
    Collective, Complete, Exchange, File, Local, PostsReceive, Probe, Receive, Send, Unfollowed, Window,
};
use super::{NameId, Names, Pattern};

/// What a call does for messages and collectives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Also one that starts persistent requests.
    Send {
        is_blocking: bool,
    },
    Receive,
    PostsReceive,
    Exchange,
    /// A wait or a test.
    Complete,
    /// One that blocks.
    Probe,
    Collective(Pattern),
    /// One-sided communication.
    Window,
    File,
    /// It may wait for other processes, in a way that no input shows.
    Unfollowed,
    Local,
}

impl Role {
    pub fn sends(self) -> bool {
        matches!(self, Self::Send { .. } | Self::Exchange)
    }

    pub fn receives(self) -> bool {
        matches!(self, Self::Receive | Self::Exchange | Self::Complete)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    None,
    /// It returns at once if it finds nothing.
    Polls,
    /// Each member has a count of its own, and one without data need not be waited for.
    MaySkipMembers,
    /// All members of the parent communicator call it.
    MakesCommunicator,
    CollectiveOnWindow,
    CollectiveOnFile,
    /// It leaves its message in the program's buffer.
    Buffers,
    /// It returns once the messages in that buffer have gone.
    EmptiesBuffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MpiFunction {
    pub role: Role,
    /// That of the collective which it runs, or prepares as a persistent one.
    pub pattern: Option<Pattern>,
    pub quirk: Quirk,
}

const COMMUNICATING: [(Role, Quirk, &str); 19] = [
    (Send { is_blocking: true }, Quirk::None, "send ssend rsend"),
    (Send { is_blocking: true }, Quirk::Buffers, "bsend"),
    (
        Local,
        Quirk::EmptiesBuffer,
        "buffer_detach buffer_flush comm_detach_buffer comm_flush_buffer session_detach_buffer \
         session_flush_buffer",
    ),
    (
        Send { is_blocking: false },
        Quirk::None,
        "isend issend irsend isendrecv isendrecv_replace start startall",
    ),
    (Send { is_blocking: false }, Quirk::Buffers, "ibsend"),
    (Receive, Quirk::None, "recv mrecv"),
    (PostsReceive, Quirk::None, "irecv imrecv"),
    (
        Unfollowed,
        Quirk::None,
        "comm_accept comm_connect comm_create_from_group comm_create_group comm_disconnect comm_join \
         comm_spawn comm_spawn_multiple intercomm_create intercomm_create_from_groups parrived",
    ),
    (Exchange, Quirk::None, "sendrecv sendrecv_replace"),
    (Probe, Quirk::None, "probe mprobe"),
    (Local, Quirk::Polls, "iprobe improbe"),
    (Complete, Quirk::None, "wait waitall waitany waitsome"),
    (
        Complete,
        Quirk::Polls,
        "test testall testany testsome request_get_status request_get_status_all \
         request_get_status_any request_get_status_some",
    ),
    (Collective(Pattern::Init), Quirk::None, "init init_thread"),
    (Collective(Pattern::Finalize), Quirk::None, "finalize"),
    (
        Local,
        Quirk::MakesCommunicator,
        "comm_dup comm_dup_with_info comm_idup comm_idup_with_info comm_create comm_split \
         comm_split_type cart_create cart_sub graph_create dist_graph_create \
         dist_graph_create_adjacent intercomm_merge",
    ),
    (
        Window,
        Quirk::None,
        "put get accumulate rput rget raccumulate get_accumulate rget_accumulate fetch_and_op \
         compare_and_swap",
    ),
    (
        Window,
        Quirk::CollectiveOnWindow,
        "win_create win_create_dynamic win_allocate win_allocate_shared win_fence win_free",
    ),
    (
        File,
        Quirk::CollectiveOnFile,
        "file_open file_close file_sync file_set_size file_preallocate file_set_info \
         file_set_atomicity file_set_view file_seek_shared file_read_all file_write_all \
         file_read_at_all file_write_at_all file_read_ordered file_write_ordered",
    ),
];

/// Each has a non-blocking and a persistent form too.
const COLLECTIVES: [(Pattern, Quirk, &str); 9] = [
    (Pattern::Barrier, Quirk::None, "barrier"),
    (Pattern::AllToAll, Quirk::None, "allreduce allgather alltoall reduce_scatter_block"),
    (Pattern::AllToAll, Quirk::MaySkipMembers, "allgatherv alltoallv alltoallw reduce_scatter"),
    (Pattern::OneToAll, Quirk::None, "bcast scatter"),
    (Pattern::OneToAll, Quirk::MaySkipMembers, "scatterv"),
    (Pattern::AllToOne, Quirk::None, "reduce gather"),
    (Pattern::AllToOne, Quirk::MaySkipMembers, "gatherv"),
    (Pattern::Scan, Quirk::None, "scan exscan"),
    (
        Pattern::Loose,
        Quirk::None,
        "neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv neighbor_alltoallw",
    ),
];

/// Each has functions that convert it for other languages.
const HANDLES: &str = "comm errhandler file group info message op request session type win";

/// The rest of MPI 5.0, and what earlier versions had, by their prefixes.
const FAMILIES: [(Role, &str, &str); 10] = [
    (
        File,
        "file_",
        "call_errhandler create_errhandler delete get_amode get_atomicity get_byte_offset \
         get_errhandler get_group get_info get_position get_position_shared get_size get_type_extent \
         get_view iread iread_all iread_at iread_at_all iread_shared iwrite iwrite_all iwrite_at \
         iwrite_at_all iwrite_shared read read_all_begin read_all_end read_at read_at_all_begin \
         read_at_all_end read_ordered_begin read_ordered_end read_shared seek set_errhandler write \
         write_all_begin write_all_end write_at write_at_all_begin write_at_all_end \
         write_ordered_begin write_ordered_end write_shared",
    ),
    (
        Window,
        "win_",
        "attach call_errhandler complete create_errhandler create_keyval delete_attr detach flush \
         flush_all flush_local flush_local_all free_keyval get_attr get_errhandler get_group get_info \
         get_name lock lock_all post set_attr set_errhandler set_info set_name shared_query start \
         sync test unlock unlock_all wait",
    ),
    (
        Local,
        "comm_",
        "attach_buffer call_errhandler compare create_errhandler create_keyval delete_attr free \
         free_keyval get_attr get_errhandler get_info get_name get_parent group iflush_buffer rank \
         remote_group remote_size set_attr set_errhandler set_info set_name size test_inter",
    ),
    (
        Local,
        "type_",
        "commit contiguous create_darray create_f90_complex create_f90_integer create_f90_real \
         create_hindexed create_hindexed_block create_hvector create_indexed_block create_keyval \
         create_resized create_struct create_subarray delete_attr dup extent free free_keyval \
         get_attr get_contents get_envelope get_extent get_extent_x get_name get_true_extent \
         get_true_extent_x get_value_index hindexed hvector indexed lb match_size set_attr set_name \
         size size_x struct ub vector",
    ),
    (
        Local,
        "group_",
        "compare difference excl free from_session_pset incl intersection range_excl range_incl rank \
         size translate_ranks union",
    ),
    (
        Local,
        "info_",
        "create create_env delete dup free get get_nkeys get_nthkey get_string get_valuelen set",
    ),
    (
        Local,
        "session_",
        "attach_buffer call_errhandler create_errhandler finalize get_errhandler get_info \
         get_nth_pset get_num_psets get_pset_info iflush_buffer init set_errhandler",
    ),
    (
        Local,
        "status_",
        "c2f c2f08 f082c f082f f2c f2f08 get_error get_source get_tag set_cancelled set_elements \
         set_elements_x set_error set_source set_tag",
    ),
    (
        Local,
        "t_",
        "category_changed category_get_categories category_get_cvars category_get_events \
         category_get_index category_get_info category_get_num category_get_num_events \
         category_get_pvars cvar_get_index cvar_get_info cvar_get_num cvar_handle_alloc \
         cvar_handle_free cvar_read cvar_write enum_get_info enum_get_item event_callback_get_info \
         event_callback_set_info event_copy event_get_index event_get_info event_get_num \
         event_get_source event_get_timestamp event_handle_alloc event_handle_free \
         event_handle_get_info event_handle_set_info event_read event_register_callback \
         event_set_dropped_handler finalize init_thread pvar_get_index pvar_get_info pvar_get_num \
         pvar_handle_alloc pvar_handle_free pvar_read pvar_readreset pvar_reset pvar_session_create \
         pvar_session_free pvar_start pvar_stop pvar_write source_get_info source_get_num \
         source_get_timestamp",
    ),
    (
        Local,
        "",
        "abi_get_fortran_booleans abi_get_fortran_info abi_get_info abi_get_version \
         abi_set_fortran_booleans abi_set_fortran_info abort add_error_class add_error_code \
         add_error_string address aint_add aint_diff alloc_mem attr_delete attr_get attr_put bsend_init \
         buffer_attach buffer_iflush cancel cart_coords cart_get cart_map cart_rank cart_shift \
         cartdim_get close_port dims_create dist_graph_neighbors dist_graph_neighbors_count \
         errhandler_create errhandler_free errhandler_get errhandler_set error_class error_string \
         f_sync_reg finalized free_mem get_address get_count get_elements get_elements_x \
         get_hw_resource_info get_library_version get_processor_name get_version graph_get graph_map \
         graph_neighbors graph_neighbors_count graphdims_get grequest_complete grequest_start \
         initialized is_thread_main keyval_create keyval_free lookup_name op_commutative op_create \
         op_free open_port pack pack_external pack_external_size pack_size pcontrol pready pready_list \
         pready_range precv_init psend_init publish_name query_thread recv_init reduce_local \
         register_datarep remove_error_class remove_error_code remove_error_string request_free \
         rsend_init send_init sizeof ssend_init test_cancelled topo_test unpack unpack_external \
         unpublish_name wtick wtime",
    ),
];

/// What bindings add to a name: for large counts, and for Fortran.
const SUFFIXES: [&str; 6] = ["_f08ts", "_f08", "_fts", "_f", "_cptr", "_c"];

static FUNCTIONS: LazyLock<HashMap<String, MpiFunction>> = LazyLock::new(|| {
    let mut all = HashMap::default();
    let mut add = |name: String, role, pattern, quirk| all.insert(name, MpiFunction { role, pattern, quirk });
    for (role, quirk, names) in COMMUNICATING {
        let pattern = if let Collective(pattern) = role { Some(pattern) } else { None };
        for name in names.split(' ') {
            add(name.into(), role, pattern, quirk);
        }
    }
    for (pattern, quirk, names) in COLLECTIVES {
        for name in names.split(' ') {
            add(name.into(), Collective(pattern), Some(pattern), quirk);
            add(format!("i{name}"), Collective(pattern), Some(pattern), quirk);
            add(format!("{name}_init"), Local, Some(pattern), quirk);
        }
    }
    for (handle, conversion) in itertools::iproduct!(HANDLES.split(' '), ["c2f", "f2c", "fromint", "toint"]) {
        add(format!("{handle}_{conversion}"), Local, None, Quirk::None);
    }
    for (role, prefix, names) in FAMILIES {
        for name in names.split(' ') {
            add(format!("{prefix}{name}"), role, None, Quirk::None);
        }
    }
    // Our name for a call of which the input does not say which it is.
    add("unknown".into(), Local, None, Quirk::None);
    all
});

impl MpiFunction {
    /// Takes a name as any tracer spells it, such as `PMPI_Send`, `mpi_send_` or `MPI_Send()`.
    pub fn named(name: &[u8]) -> Option<Self> {
        let after = |prefix: &str| {
            let (start, rest) = name.split_at_checked(prefix.len())?;
            start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
        };
        let rest = ["mpi_", "pmpi_", "mpix_", "pmpix_"].into_iter().find_map(after)?;
        let length =
            rest.iter().take_while(|letter| letter.is_ascii_alphanumeric() || **letter == b'_').count();
        // A module or a class may have any name.
        if rest[length..].starts_with(b"::") {
            return None;
        }
        let word = str::from_utf8(&rest[..length]).ok()?.to_ascii_lowercase();
        let bare = SUFFIXES
            .iter()
            .fold(word.trim_end_matches('_'), |word, suffix| word.strip_suffix(suffix).unwrap_or(word));
        FUNCTIONS.get(bare).copied()
    }
}

/// Which of a run's names are MPI's functions.
#[derive(Clone, Debug)]
pub(crate) struct Functions(Vec<Option<MpiFunction>>);

impl Functions {
    pub fn of(names: &Names) -> Self {
        Self(names.ids().map(|name| MpiFunction::named(&names[name])).collect())
    }

    #[inline]
    pub fn get(&self, name: NameId) -> Option<MpiFunction> {
        self.0[name.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_known_in_any_spelling_and_a_users_is_not() {
        let role = |name: &str| MpiFunction::named(name.as_bytes()).map(|function| function.role);
        for name in ["MPI_Recv", "PMPI_Recv_c", "mpi_recv__", "MPI_RECV", "MPI_Recv() C", "MPI_Recv_c_f08ts"]
        {
            assert_eq!(role(name), Some(Receive), "{name}");
        }
        for name in ["mpi_worker", "MPI_Send_halo", "mpi_utils::solve", "mpi_barrier::enter", "MPI_", "recv"]
        {
            assert_eq!(role(name), None, "{name}");
        }
        assert_eq!(["MPI_Test_cancelled", "MPIX_Bcast_init"].map(role), [Some(Local); 2]);
    }
}
