//! The functions that DUMPI traces, and the arguments that it writes for each.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::model::{Effect, MpiFunction, Signature};

/// Functions in order of their codes, from 0. Those before one colon have the same arguments, whose words
/// [`Field::named`] explains. After a `?` stands one that only the root writes.
///
/// Codes 282 to 289 are the `MPIO_` forms of their functions, and 290 is unused.
const TABLE: &str = "
    Send: count type to tag comm; Recv: recvcount recvtype from wanted comm status; Get_count: status 6;
    Bsend Ssend Rsend: count type to tag comm; Buffer_attach Buffer_detach: 4;
    Isend Ibsend Issend Irsend: count type to tag comm request; Irecv: recvcount recvtype from wanted comm request;
    Wait: request status; Test: request flag status; Request_free: request;
    Waitany: 4 requests index status; Testany: 4 requests index flag status;
    Waitall: 4 requests status; Testall: 4 requests flag status; Waitsome Testsome: 4 requests flag indices status;
    Iprobe: from wanted comm flag status; Probe: from wanted comm status; Cancel: request; Test_cancelled: status 4;
    Send_init Bsend_init Ssend_init Rsend_init: count type to tag comm request;
    Recv_init: recvcount recvtype from wanted comm request; Start: request; Startall: 4 requests;
    Sendrecv: count type to tag recvcount recvtype from wanted comm status;
    Sendrecv_replace: count type to tag from wanted comm status;

    Type_contiguous: count type newtype; Type_vector Type_hvector: count length 4 type newtype;
    Type_indexed Type_hindexed: count counts [4] type newtype; Type_struct: count counts [4] types newtype;
    Address: 4; Type_extent Type_size Type_lb Type_ub: 6; Type_commit: 2; Type_free: type;
    Get_elements: status 6; Pack Unpack: 20; Pack_size: 12;

    Barrier: comm; Bcast: count type root comm;
    Gather: rank count type root comm ?recvcount ?recvtype;
    Gatherv: rank 4 count type root comm ?recvcounts ?[4] recvtype;
    Scatter: rank recvcount recvtype root comm ?count ?type;
    Scatterv: rank 4 type recvcount recvtype root comm ?counts ?[4];
    Allgather: count type recvcount recvtype comm; Allgatherv: 4 count type recvcounts [4] recvtype comm;
    Alltoall: count type recvcount recvtype comm; Alltoallv: 4 counts [4] type recvcounts [4] recvtype comm;
    Reduce: count type 1 root comm; Op_create: 5; Op_free: 1; Allreduce: count type 1 comm;
    Reduce_scatter: 4 recvcounts recvtype 1 comm; Scan: count type 1 comm;

    Group_size Group_rank: 6; Group_translate_ranks: 6 [4] 2 [4]; Group_compare: 5; Comm_group: comm newgroup;
    Group_union Group_intersection Group_difference: group othergroup newgroup;
    Group_incl Group_excl: group 4 counts newgroup; Group_range_incl Group_range_excl: group 4 ranges newgroup;
    Group_free: 2; Comm_size: comm count; Comm_rank: comm rank; Comm_compare: 5; Comm_dup: comm newcomm;
    Comm_create: comm group newcomm; Comm_split: comm color key newcomm; Comm_free: comm;
    Comm_test_inter Comm_remote_size: 6; Comm_remote_group: comm newgroup;
    Intercomm_create: comm root othercomm to tag newcomm; Intercomm_merge: comm key newcomm;
    Keyval_create Keyval_free: 2; Attr_put: 6; Attr_get: 10; Attr_delete: 6; Topo_test: 3;
    Cart_create: comm 4 counts [4] 4 newcomm; Dims_create: 8 [4] [4]; Graph_create: 4 comm nodes [4] [4] 4 newcomm;
    Graphdims_get: 10; Graph_get: 18 [4] [4]; Cartdim_get: 6; Cart_get: 10 [4] [4] [4]; Cart_rank: 6 [4] 4;
    Cart_coords: 14 [4]; Graph_neighbors_count: 10; Graph_neighbors: 14 [4]; Cart_shift: 18;
    Cart_sub: 4 comm counts newcomm; Cart_map: 6 [4] [4] 4; Graph_map: 10 [4] [4] 4;

    Get_processor_name: [1] 4; Get_version: 8; Errhandler_create: 2; Errhandler_set Errhandler_get: 4;
    Errhandler_free: 2; Error_string: 4 [1] 4; Error_class: 8; Wtime Wtick:;
    Init: argv; Finalize:; Initialized: 4; Abort: 6; Pcontrol:;
    Close_port: [1]; Comm_accept Comm_connect: [1] 10; Comm_disconnect: comm; Comm_get_parent: 2; Comm_join: 6;
    Comm_spawn: rank root 4 ?[1] ?[[1]] ?6 ?[4]; Comm_spawn_multiple: 4 rank root 4 ?4 ?[[1]] ?[[[1]]] ?[4] ?[2] ?[4];
    Lookup_name: [1] 2 [1]; Open_port: 2 [1]; Publish_name Unpublish_name: [1] 2 [1];

    Accumulate: 6 to displacement count type operator win; Get Put: 6 to displacement count type win;
    Win_complete: win; Win_create: 4 length 2 comm newwin; Win_fence: 1 win; Win_free: win;
    Win_get_group: win newgroup; Win_lock: operator to 1 win; Win_post Win_start: group 1 win;
    Win_test: win flag; Win_unlock: to win; Win_wait: win;
    Alltoallw: 4 counts [4] types recvcounts [4] recvtypes comm; Exscan: count type 1 comm;

    Add_error_class: 4; Add_error_code: 8; Add_error_string: 4 [1]; Comm_call_errhandler: 6; Comm_create_keyval: 2;
    Comm_delete_attr: 4; Comm_free_keyval: 2; Comm_get_attr: 8; Comm_get_name: 2 [1] 4; Comm_set_attr: 4;
    Comm_set_name: 2 [1]; File_call_errhandler: 6; Grequest_complete: 4; Grequest_start: request;
    Init_thread: argv 2; Is_thread_main: 4; Query_thread: 1; Status_set_cancelled: status 4;
    Status_set_elements: status 6; Type_create_keyval: 2; Type_delete_attr: 4; Type_dup: type newtype;
    Type_free_keyval: 2; Type_get_attr: 8; Type_get_contents: 26 [4] [4] [2]; Type_get_envelope: 15;
    Type_get_name: 2 [1] 4; Type_set_attr: 4; Type_set_name: 2 [1]; Type_match_size: 7; Win_call_errhandler: 6;
    Win_create_keyval: 2; Win_delete_attr: 4; Win_free_keyval: 2; Win_get_attr: 8; Win_get_name: 2 [1] 4;
    Win_set_attr: 4; Win_set_name: 2 [1]; Alloc_mem: 6; Comm_create_errhandler: 2;
    Comm_get_errhandler Comm_set_errhandler: 4; File_create_errhandler: 2; File_get_errhandler File_set_errhandler: 4;
    Finalized: 4; Free_mem:; Get_address: 4; Info_create: 2; Info_delete: 2 [1]; Info_dup: 4; Info_free: 2;
    Info_get: 2 [1] 4 [1] 4; Info_get_nkeys: 6; Info_get_nthkey: 6 [1]; Info_get_valuelen: 2 [1] 8;
    Info_set: 2 [1] [1]; Pack_external: [1] 18; Pack_external_size: [1] 10; Request_get_status: request flag status;
    Type_create_darray: 12 [4] [1] [4] [4] 3 newtype; Type_create_hindexed: count counts [4] type newtype;
    Type_create_hvector: count length 4 type newtype; Type_create_indexed_block: count length [4] type newtype;
    Type_create_resized: type 8 newtype; Type_create_struct: count counts [4] types newtype;
    Type_create_subarray: 4 [4] indices [4] 1 type newtype; Type_get_extent Type_get_true_extent: 10;
    Unpack_external: [1] 18; Win_create_errhandler: 2; Win_get_errhandler Win_set_errhandler: 4;

    File_open: comm text 3 newfile; File_close: file; File_delete: [1] 2; File_set_size File_preallocate: file 8;
    File_get_size: 10; File_get_group: file newgroup; File_get_amode: 3; File_set_info: file 2; File_get_info: 4;
    File_set_view: file 12 [1] 2; File_get_view: 14 [1];
    File_read_at File_read_at_all File_write_at File_write_at_all: file offset count type status;
    File_iread_at File_iwrite_at: file offset count type request;
    File_read File_read_all File_write File_write_all: file count type status;
    File_iread File_iwrite: file count type request; File_seek: 11; File_get_position: 10; File_get_byte_offset: 18;
    File_read_shared File_write_shared: file count type status;
    File_iread_shared File_iwrite_shared: file count type request;
    File_read_ordered File_write_ordered: file count type status; File_seek_shared: file 9; File_get_position_shared: 10;
    File_read_at_all_begin: file offset count type; File_read_at_all_end: 2 status;
    File_write_at_all_begin: file offset count type; File_write_at_all_end: 2 status;
    File_read_all_begin: file count type; File_read_all_end: 2 status;
    File_write_all_begin: file count type; File_write_all_end: 2 status;
    File_read_ordered_begin: file count type; File_read_ordered_end: 2 status;
    File_write_ordered_begin: file count type; File_write_ordered_end: 2 status;
    File_get_type_extent: 8; Register_datarep: [1]; File_set_atomicity: file 4; File_get_atomicity: 6; File_sync: file;
    Test: request flag status; Wait: request status; Testall: 4 requests flag status; Waitall: 4 requests status;
    Testany: 4 requests flag index status; Waitany: 4 requests index status;
    Waitsome Testsome: 4 requests flag indices status;
    Unused:; Enter Leave: offset";

/// The arguments before these versions.
const EARLIER: [(Version, &str, &str); 3] = [
    ([0, 6, 2], "Init", "oldargv"),
    ([0, 6, 8], "Cart_get", "10 [4] [4] 4"),
    ([0, 6, 9], "Type_struct", "count counts 4 types newtype"),
];

pub(super) type Version = [u8; 3];

pub(super) const LATEST_VERSION: Version = [u8::MAX; 3];

/// The codes below this are those of MPI's functions.
pub(super) const MPI_FUNCTIONS: usize = 290;
/// A function of the program's begins or ends. Its address is the record's [`Number::Displacement`].
pub(super) const ENTER: usize = 291;
pub(super) const LEAVE: usize = 292;
pub(super) const END_OF_RECORDS: usize = 293;

/// An argument that is kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    Count,
    Length,
    Type,
    To,
    Tag,
    ReceiveCount,
    ReceiveType,
    From,
    Wanted,
    /// A communicator, a window or a file.
    Object,
    Group,
    /// A second group or communicator.
    Other,
    Made,
    MadeType,
    /// 0 if a poll found nothing.
    Flag,
    Root,
    /// The caller's, in the communicator.
    Rank,
    /// Also the kind of a lock.
    Operator,
    Displacement,
    Color,
    Key,
}

impl Number {
    pub const ALL: usize = Self::Key as usize + 1;
}

/// An array that is kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    Requests,
    Indices,
    Statuses,
    Counts,
    Types,
    ReceiveCounts,
    ReceiveTypes,
    Text,
}

impl List {
    pub const ALL: usize = Self::Text as usize + 1;
}

/// DUMPI counts the handles of each kind by themselves.
#[derive(Clone, Copy)]
pub(super) enum Space {
    Communicator = 1,
    Group,
    Window,
    File,
}

impl Space {
    pub const fn handle(self, number: u16) -> i64 {
        (self as i64) << 16 | number as i64
    }
}

#[derive(Clone, Copy)]
pub(super) enum Field {
    Skipped(usize),
    Byte(Number),
    Short(Number),
    Int(Number),
    Long(Number),
    Handle(Number, Space),
    /// One number of four bytes, where other functions have an array.
    Only(List),
    /// A length of four bytes, and then elements of `width` bytes, or arrays that are less deep.
    Array {
        list: Option<List>,
        depth: usize,
        width: usize,
    },
    Statuses,
    /// As `argv`, with four idle bytes after the length.
    OldArguments,
}

impl Field {
    /// A number stands for that many bytes that tell nothing, and in brackets for an array of such elements.
    fn named(word: &str) -> Self {
        use Number::*;
        let array = |list, depth, width| Self::Array { list: Some(list), depth, width };
        match word {
            "count" => Self::Int(Count),
            "length" => Self::Int(Length),
            "type" => Self::Short(Type),
            "to" => Self::Int(To),
            "tag" => Self::Int(Tag),
            "recvcount" => Self::Int(ReceiveCount),
            "recvtype" => Self::Short(ReceiveType),
            "from" => Self::Int(From),
            "wanted" => Self::Int(Wanted),
            "flag" => Self::Int(Flag),
            "root" => Self::Int(Root),
            "rank" => Self::Int(Rank),
            "operator" => Self::Byte(Operator),
            "displacement" => Self::Int(Displacement),
            "offset" => Self::Long(Displacement),
            "color" => Self::Int(Color),
            "key" => Self::Int(Key),
            "newtype" => Self::Short(MadeType),
            "comm" => Self::Handle(Object, Space::Communicator),
            "win" => Self::Handle(Object, Space::Window),
            "file" => Self::Handle(Object, Space::File),
            "group" => Self::Handle(Group, Space::Group),
            "othercomm" => Self::Handle(Other, Space::Communicator),
            "othergroup" => Self::Handle(Other, Space::Group),
            "newcomm" => Self::Handle(Made, Space::Communicator),
            "newwin" => Self::Handle(Made, Space::Window),
            "newfile" => Self::Handle(Made, Space::File),
            "newgroup" => Self::Handle(Made, Space::Group),
            "request" => Self::Only(List::Requests),
            "index" => Self::Only(List::Indices),
            "nodes" => Self::Only(List::Counts),
            "requests" => array(List::Requests, 1, 4),
            "indices" => array(List::Indices, 1, 4),
            "counts" => array(List::Counts, 1, 4),
            "ranges" => array(List::Counts, 2, 4),
            "types" => array(List::Types, 1, 2),
            "recvcounts" => array(List::ReceiveCounts, 1, 4),
            "recvtypes" => array(List::ReceiveTypes, 1, 2),
            "text" => array(List::Text, 1, 1),
            "argv" => array(List::Text, 2, 1),
            "oldargv" => Self::OldArguments,
            "status" => Self::Statuses,
            _ => {
                let width = word.trim_matches(['[', ']']).parse().expect("the table has only known words");
                match word.matches('[').count() {
                    0 => Self::Skipped(width),
                    depth => Self::Array { list: None, depth, width },
                }
            }
        }
    }
}

/// How a call derives a communicator, a window or a file from its [`Number::Object`], or a group.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Making {
    Duplicate,
    FromGroup,
    Split,
    Grid,
    GridSlice,
    Bridge,
    Merge,
    OwnGroup,
    RemoteGroup,
    Union,
    Intersection,
    Difference,
    Include { by_ranges: bool },
    Exclude { by_ranges: bool },
}

/// What a call does with handles, or tells of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handling {
    None,
    Makes(Making),
    Frees,
    TellsRank,
    TellsSize,
    MakesType,
    FreesType,
}

impl Handling {
    fn of(name: &str, arguments: &str) -> Self {
        Self::Makes(match name {
            "Comm_dup" | "Win_create" | "File_open" => Making::Duplicate,
            "Comm_create" => Making::FromGroup,
            "Comm_split" => Making::Split,
            "Cart_create" | "Graph_create" => Making::Grid,
            "Cart_sub" => Making::GridSlice,
            "Intercomm_create" => Making::Bridge,
            "Intercomm_merge" => Making::Merge,
            "Comm_group" | "Win_get_group" | "File_get_group" => Making::OwnGroup,
            "Comm_remote_group" => Making::RemoteGroup,
            "Group_union" => Making::Union,
            "Group_intersection" => Making::Intersection,
            "Group_difference" => Making::Difference,
            "Group_incl" | "Group_range_incl" => Making::Include { by_ranges: arguments.contains("ranges") },
            "Group_excl" | "Group_range_excl" => Making::Exclude { by_ranges: arguments.contains("ranges") },
            "Comm_free" | "Comm_disconnect" | "Win_free" | "File_close" => return Self::Frees,
            "Comm_rank" => return Self::TellsRank,
            "Comm_size" => return Self::TellsSize,
            "Type_free" => return Self::FreesType,
            _ if arguments.ends_with("newtype") => return Self::MakesType,
            _ => return Self::None,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Argument {
    pub field: Field,
    pub is_only_at_root: bool,
}

#[derive(Clone)]
pub(super) struct Layout {
    pub name: String,
    pub arguments: Vec<Argument>,
    /// None for one that does not communicate.
    pub function: Option<MpiFunction>,
    pub effect: Effect,
    pub handling: Handling,
    /// The kept numbers that it has, as bits.
    numbers: u32,
}

impl Layout {
    fn new(name: &str, words: &str, signatures: &HashMap<String, Signature>) -> Self {
        let argument = |word: &str| Argument {
            field: Field::named(word.trim_start_matches('?')),
            is_only_at_root: word.starts_with('?'),
        };
        let arguments = Vec::from_iter(words.split_whitespace().map(argument));
        let bit = |argument: &Argument| {
            if let Field::Int(number) | Field::Long(number) = argument.field { 1 << number as u32 } else { 0 }
        };
        let (handling, name) = (Handling::of(name, words), format!("MPI_{name}"));
        let signature = signatures.get(&name);
        Self {
            numbers: arguments.iter().map(bit).sum(),
            arguments,
            function: signature.and(MpiFunction::named(name.as_bytes())),
            effect: signature.map_or(Effect::None, |signature| signature.effect),
            handling,
            name,
        }
    }

    /// Whether it has this argument of four or eight bytes.
    pub fn has(&self, number: Number) -> bool {
        self.numbers & 1 << number as u32 != 0
    }

    /// By their codes.
    pub fn all(version: Version) -> &'static [Self] {
        /// For the versions before each of [`EARLIER`], and for all later ones.
        static ERAS: LazyLock<Vec<Vec<Layout>>> = LazyLock::new(|| {
            let signatures = HashMap::from_iter(Signature::all().map(|own| (own.symbol(), own)));
            let of_era = |era: usize| {
                let rows = TABLE.split(';').filter_map(|row| row.split_once(':'));
                let rows =
                    rows.flat_map(|(names, words)| names.split_whitespace().map(move |name| (name, words)));
                let layout = |(name, words)| {
                    let earlier = EARLIER[era..].iter().find(|(_, changed, _)| *changed == name);
                    Layout::new(name, earlier.map_or(words, |(.., words)| words), &signatures)
                };
                rows.map(layout).collect()
            };
            (0..=EARLIER.len()).map(of_era).collect()
        });
        &ERAS[EARLIER.partition_point(|(change, ..)| *change <= version)]
    }

    pub fn latest() -> &'static [Self] {
        Self::all(LATEST_VERSION)
    }
}
