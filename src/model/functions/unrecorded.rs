//! The rest of MPI 5.0, and what earlier versions had. Only other tracers show these functions.

use itertools::iproduct;

use super::MpiFunction;
use super::table::{FILE, LOCAL, UNFOLLOWED, WINDOW};

/// With their names in lower case, without a prefix.
pub(super) fn all() -> impl Iterator<Item = (String, MpiFunction)> {
    let conversions = iproduct!(HANDLES.split(' '), ["c2f", "f2c", "fromint", "toint"])
        .map(|(handle, conversion)| (format!("{handle}_{conversion}"), LOCAL));
    let families = FAMILIES.iter().flat_map(|&(function, prefix, names)| {
        names.split(' ').map(move |name| (format!("{prefix}{name}"), function))
    });
    conversions.chain(families)
}

/// Each has functions that convert it for other languages.
const HANDLES: &str = "comm errhandler file group info message op request session type win";

/// By their prefixes.
const FAMILIES: &[(MpiFunction, &str, &str)] = &[
    (UNFOLLOWED, "", "parrived"),
    // Our name for a call of which the input does not say which it is.
    (LOCAL, "", "unknown"),
    (
        FILE,
        "file_",
        "call_errhandler create_errhandler delete get_amode get_atomicity get_byte_offset get_errhandler \
         get_group get_info get_position get_position_shared get_size get_type_extent get_view seek \
         set_errhandler",
    ),
    (
        WINDOW,
        "win_",
        "attach call_errhandler create_errhandler create_keyval delete_attr detach free_keyval get_attr \
         get_errhandler get_group get_info get_name set_attr set_errhandler set_info set_name \
         shared_query sync",
    ),
    (
        LOCAL,
        "comm_",
        "attach_buffer call_errhandler compare create_errhandler create_keyval delete_attr free \
         free_keyval get_attr get_errhandler get_info get_name get_parent group iflush_buffer rank \
         remote_group remote_size set_attr set_errhandler set_info set_name size test_inter",
    ),
    (
        LOCAL,
        "type_",
        "commit contiguous create_darray create_f90_complex create_f90_integer create_f90_real \
         create_hindexed create_hindexed_block create_hvector create_indexed_block create_keyval \
         create_resized create_struct create_subarray delete_attr dup extent free free_keyval get_attr \
         get_contents get_envelope get_extent get_extent_x get_name get_true_extent get_true_extent_x \
         get_value_index hindexed hvector indexed lb match_size set_attr set_name size size_x struct ub \
         vector",
    ),
    (
        LOCAL,
        "group_",
        "compare difference excl free from_session_pset incl intersection range_excl range_incl rank size \
         translate_ranks union",
    ),
    (
        LOCAL,
        "info_",
        "create create_env delete dup free get get_nkeys get_nthkey get_string get_valuelen set",
    ),
    (
        LOCAL,
        "session_",
        "attach_buffer call_errhandler create_errhandler finalize get_errhandler get_info get_nth_pset \
         get_num_psets get_pset_info iflush_buffer init set_errhandler",
    ),
    (
        LOCAL,
        "status_",
        "c2f c2f08 f082c f082f f2c f2f08 get_error get_source get_tag set_cancelled set_elements \
         set_elements_x set_error set_source set_tag",
    ),
    (
        LOCAL,
        "t_",
        "category_changed category_get_categories category_get_cvars category_get_events \
         category_get_index category_get_info category_get_num category_get_num_events category_get_pvars \
         cvar_get_index cvar_get_info cvar_get_num cvar_handle_alloc cvar_handle_free cvar_read \
         cvar_write enum_get_info enum_get_item event_callback_get_info event_callback_set_info \
         event_copy event_get_index event_get_info event_get_num event_get_source event_get_timestamp \
         event_handle_alloc event_handle_free event_handle_get_info event_handle_set_info event_read \
         event_register_callback event_set_dropped_handler finalize init_thread pvar_get_index \
         pvar_get_info pvar_get_num pvar_handle_alloc pvar_handle_free pvar_read pvar_readreset \
         pvar_reset pvar_session_create pvar_session_free pvar_start pvar_stop pvar_write source_get_info \
         source_get_num source_get_timestamp",
    ),
    (
        LOCAL,
        "",
        "abi_get_fortran_booleans abi_get_fortran_info abi_get_info abi_get_version \
         abi_set_fortran_booleans abi_set_fortran_info add_error_class add_error_code add_error_string \
         address aint_add aint_diff alloc_mem attr_delete attr_get attr_put buffer_attach buffer_iflush \
         cart_coords cart_get cart_map cart_rank cart_shift cartdim_get close_port dims_create \
         dist_graph_neighbors dist_graph_neighbors_count errhandler_create errhandler_free errhandler_get \
         errhandler_set error_class error_string f_sync_reg finalized free_mem get_address get_count \
         get_elements get_elements_x get_hw_resource_info get_library_version get_processor_name \
         get_version graph_get graph_map graph_neighbors graph_neighbors_count graphdims_get \
         grequest_complete initialized is_thread_main keyval_create keyval_free lookup_name \
         op_commutative op_create op_free open_port pack pack_external pack_external_size pack_size \
         pready pready_list pready_range publish_name query_thread reduce_local register_datarep \
         remove_error_class remove_error_code remove_error_string sizeof test_cancelled topo_test unpack \
         unpack_external unpublish_name wtick wtime",
    ),
];
