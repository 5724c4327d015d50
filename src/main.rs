//! The `ranklens` program.

// Reading is bound by page faults, and mimalloc asks for huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    ranklens::run_command_line(std::env::args_os()).into()
}
