//! What the names in PyTorch's traces mean.

use memchr::memmem;

const GLOO: &[u8] = b"gloo:";
/// How the kernels of NCCL, RCCL and MSCCL begin.
const LIBRARIES: [&[u8]; 3] = [b"nccl", b"rccl", b"msccl"];
const LAUNCH: &[u8] = b"c10d::";
const STEP: &[u8] = b"ProfilerStep#";
/// As in PyTorch's own tables.
pub(crate) const ANY_STEP: &str = "ProfilerStep*";

fn mentions(name: &[u8], word: &str) -> bool {
    memmem::find(name, word.as_bytes()).is_some()
}

pub(crate) fn is_nccl_kernel(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"void ").unwrap_or(name);
    LIBRARIES.iter().any(|start| name.starts_with(start)) && mentions(name, "Kernel")
}

/// Communication that runs beside the program, in a thread of Gloo or in a kernel.
pub(crate) fn is_offloaded(name: &[u8]) -> bool {
    name.starts_with(GLOO) || is_nccl_kernel(name)
}

/// Whether such communication has a partner of its own for each part of its data, and so may skip some.
pub(crate) fn is_pairwise(name: &[u8]) -> bool {
    mentions(name, "SendRecv") || mentions(name, "all_to_all")
}

/// The operator that starts offloaded communication.
pub(crate) fn is_launch(name: &[u8]) -> bool {
    name.starts_with(LAUNCH)
}

/// Only threads that run the program have such a state.
pub(crate) fn is_programs(name: &[u8]) -> bool {
    is_launch(name) || is_step(name)
}

pub(crate) fn is_step(name: &[u8]) -> bool {
    name.starts_with(STEP)
}

/// An operator that computes, and never waits for another rank.
pub(crate) fn computes(name: &[u8]) -> bool {
    name.starts_with(b"aten::")
}

/// A call that does nothing but wait: for a device, or for a collective.
pub(crate) fn only_waits(name: &[u8]) -> bool {
    let is_runtime = name.starts_with(b"cu") || name.starts_with(b"hip");
    (is_runtime && mentions(name, "Synchronize"))
        || name.starts_with(b"<built-in method wait ")
        || name.ends_with(b"::wait_tensor")
        || name == b"c10d::monitored_barrier_"
}

/// What a stream shows beside its kernels: the annotation around one of NCCL's, or that it waits for another stream.
pub(crate) fn is_no_work(name: &[u8]) -> bool {
    name.starts_with(b"nccl:") || name.ends_with(b" Sync") || name == b"Stream Wait Event"
}

/// A name without what differs from one step or process to the next, if it has any such part.
pub(crate) fn generic(name: &[u8]) -> Option<Vec<u8>> {
    if is_step(name) {
        return Some(ANY_STEP.into());
    }
    let address = name.starts_with(b"<built-in ").then(|| memmem::rfind(name, b" at 0x"))??;
    Some([&name[..address], b">"].concat())
}
