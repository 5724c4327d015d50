//! The `ranklens` program.

#[global_allocator]
static ALLOCATOR: ranklens::Allocator = ranklens::Allocator;

fn main() -> std::process::ExitCode {
    ranklens::run_command_line(std::env::args_os()).into()
}
