//! The `sim` program.

#[global_allocator]
static ALLOCATOR: sim::cli::Allocator = sim::cli::Allocator;

fn main() -> std::process::ExitCode {
    sim::cli::main()
}
