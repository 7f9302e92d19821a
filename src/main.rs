//! The `isa` command: arguments in `cli`, views in `report`, and all analysis in the library.

mod cli;
mod report;

fn main() -> std::process::ExitCode {
    cli::main()
}
