//! The `sim` program.

#[global_allocator]
static ALLOCATOR: sim::cli::ExitingAllocator = sim::cli::ExitingAllocator;

fn main() -> std::process::ExitCode {
    sim::cli::main()
}
