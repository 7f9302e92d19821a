//! Files that the command writes out for other programs.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use objc_isa::report::Output;

use super::{Cli, Status};

pub fn lldb(out: &mut Output) -> io::Result<()> {
    // An lldb that Xcode starts does not have the shell's PATH.
    let command = std::env::current_exe().map_or("isa".into(), |path| path.display().to_string());
    let line = format!("INSTALLED = {}", serde_json::to_string(&command)?);
    out.write_all(include_str!("isa_lldb.py").replace("INSTALLED = \"isa\"", &line).as_bytes())
}

pub fn completions(shell: clap_complete::Shell, out: &mut Output) -> io::Result<()> {
    // Into a buffer, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "isa", &mut script);
    out.write_all(&script)
}

pub fn man(folder: Option<&Path>, out: &mut Output) -> Result<Status> {
    match folder {
        Some(folder) => clap_mangen::generate_to(Cli::command(), folder)
            .with_context(|| folder.display().to_string())?,
        None => clap_mangen::Man::new(Cli::command()).render(out)?,
    }
    Ok(Status::Done)
}
