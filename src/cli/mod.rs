//! Arguments, one call into the library, a view, and an exit status.

mod decode;
mod encode;
mod options;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::report::{self, Output};

/// Decode Objective-C isa words, and find the objects in Mach-O images and memory dumps
#[derive(Parser)]
#[command(name = "isa", version, max_term_width = 100)]
#[command(override_usage = "isa [OPTIONS] [VALUE]...\n       isa <COMMAND>")]
#[command(after_help = "Examples:\n  isa 0x000021a100d88e3b\n  pbpaste | isa\n  isa scan app.core")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    decode: decode::Args,
    /// Write JSON Lines
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Say what an isa word holds, or find the words in pasted text
    #[command(
        after_help = "Examples:\n  isa decode 0x000021a100d88e3b --os ios13\n  pbpaste | isa decode"
    )]
    Decode(decode::Args),
    /// Build a new object's isa word, step by step
    #[command(after_help = "Example:\n  isa encode --layout arm64 --class 0x100d88e38 --has-assoc")]
    Encode(encode::Args),
    /// Check a word's magic and class, or the isa graph of images and dumps
    #[command(
        after_help = "Examples:\n  isa verify 0x000021a100d88e3b --class 0x100d88e38\n  isa verify MyApp.app"
    )]
    Verify(verify::Args),
    /// List the isa layouts, their constants and who uses them
    #[command(after_help = "Example:\n  isa layouts")]
    Layouts,
}

/// The exit status. Of several, the greatest stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done = 0,
    /// A verification failed, or there was nothing to decode or list.
    Negative = 1,
    /// Bad usage or unreadable input.
    Error = 2,
}

impl Status {
    fn done_if(condition: bool) -> Self {
        if condition { Self::Done } else { Self::Negative }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::parse_from(std::env::args_os().map(options::shield_negative_hex));
    let mut out = Output::new(cli.json);
    let result = run(cli, &mut out);
    let flushed = out.flush();
    let status = result.and_then(|status| Ok(flushed.map(|()| status)?)).unwrap_or_else(|error| {
        // Errors on input come with context, so a bare one is about the output.
        match error.chain().next().and_then(|cause| cause.downcast_ref::<io::Error>()) {
            Some(error) if error.kind() == io::ErrorKind::BrokenPipe => return Status::Done,
            Some(error) => report::error(format_args!("cannot write the output: {error}")),
            None => report::error(format_args!("{error:#}")),
        }
        Status::Error
    });
    ExitCode::from(status as u8)
}

fn run(cli: Cli, out: &mut Output) -> Result<Status> {
    match cli.command.unwrap_or(Command::Decode(cli.decode)) {
        Command::Decode(args) => decode::run(args, out),
        Command::Encode(args) => encode::run(args, out),
        Command::Verify(args) => verify::run(args, out),
        Command::Layouts => Ok(report::layouts::layouts(out).map(|()| Status::Done)?),
    }
}
