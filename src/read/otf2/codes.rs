//! The codes of the records that are read.

pub(super) mod event {
    pub const ATTRIBUTES: u8 = 6;
    pub const BUFFER_FLUSH: u8 = 10;
    pub const ENTER: u8 = 12;
    pub const LEAVE: u8 = 13;
    pub const SEND: u8 = 14;
    pub const ISEND: u8 = 15;
    pub const ISEND_COMPLETE: u8 = 16;
    pub const IRECV_REQUEST: u8 = 17;
    pub const RECV: u8 = 18;
    pub const IRECV: u8 = 19;
    pub const REQUEST_TEST: u8 = 20;
    pub const REQUEST_CANCELLED: u8 = 21;
    pub const COLLECTIVE_BEGIN: u8 = 22;
    pub const COLLECTIVE_END: u8 = 23;
    pub const OMP_FORK: u8 = 24;
    pub const OMP_TASK_CREATE: u8 = 28;
    pub const OMP_TASK_COMPLETE: u8 = 30;
    pub const METRIC: u8 = 31;
    pub const RMA_COLLECTIVE_END: u8 = 38;
    pub const RMA_GROUP_SYNC: u8 = 39;
    pub const RMA_REQUEST_LOCK: u8 = 40;
    pub const RMA_ACQUIRE_LOCK: u8 = 41;
    pub const RMA_RELEASE_LOCK: u8 = 43;
    pub const RMA_PUT: u8 = 46;
    pub const RMA_GET: u8 = 47;
    pub const RMA_ATOMIC: u8 = 48;
    pub const CONTEXT_ENTER: u8 = 66;
    pub const CONTEXT_LEAVE: u8 = 67;
    pub const CONTEXT_SAMPLE: u8 = 68;
    pub const IO_CREATE_HANDLE: u8 = 69;
    pub const IO_DESTROY_HANDLE: u8 = 70;
    pub const IO_BEGIN: u8 = 75;
    pub const IO_TEST: u8 = 76;
    pub const IO_COMPLETE: u8 = 78;
    pub const IO_CANCELLED: u8 = 79;
    pub const COLLECTIVE_REQUEST: u8 = 85;
    pub const COLLECTIVE_COMPLETE: u8 = 86;
    pub const PROBE: u8 = 89;
    pub const MRECV: u8 = 90;
    pub const IMRECV_REQUEST: u8 = 91;
    pub const IMRECV: u8 = 92;
}

pub(super) mod global {
    pub const CLOCK: u8 = 5;
    pub const STRING: u8 = 10;
    pub const SYSTEM_NODE: u8 = 12;
    pub const PROCESS: u8 = 13;
    pub const LOCATION: u8 = 14;
    pub const REGION: u8 = 15;
    pub const GROUP: u8 = 18;
    pub const METRIC_MEMBER: u8 = 19;
    pub const METRIC_CLASS: u8 = 20;
    pub const METRIC_INSTANCE: u8 = 21;
    pub const COMMUNICATOR: u8 = 22;
    pub const WINDOW: u8 = 24;
    pub const SOURCE_POSITION: u8 = 33;
    pub const CALLING_CONTEXT: u8 = 34;
    pub const INTERRUPT_GENERATOR: u8 = 36;
    pub const FILE: u8 = 38;
    pub const HANDLE: u8 = 40;
    pub const INTER_COMMUNICATOR: u8 = 43;
}

pub(super) mod local {
    pub const MAPPING: u8 = 5;
    pub const CLOCK_OFFSET: u8 = 6;
}
