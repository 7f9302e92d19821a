//! The `isa` command: arguments and an exit status. All else is in the library.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
