//! The signals by which terminals, batch systems and limits end a process.

use std::ffi::c_int;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

const ENDING: [c_int; 8] = [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2, SIGALRM];

#[expect(unsafe_code, reason = "there is no safe way to ask how a signal is handled")]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Takes over those that would end us. What is ignored, as SIGHUP is under nohup, stays so.
pub(crate) fn catch_ending() -> io::Result<Signals> {
    if !is_ignored(SIGXFSZ) {
        // With a handler, a write past the limit fails as one on a full disk does.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    }
    Signals::new(ENDING.into_iter().filter(|&signal| !is_ignored(signal)))
}

pub(crate) fn leave_nothing_behind() -> io::Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if IS_WATCHING.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    let mut signals = catch_ending()?;
    let watch = move || {
        for signal in signals.forever() {
            crate::write::abandon_output(|| _ = emulate_default_handler(signal));
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}
