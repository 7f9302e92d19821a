//! The questions that follow a census: `inspect`, `refs`, `cycles` and `diff`.

use std::path::PathBuf;

use anyhow::Result;
use objc_isa::heap::{self, Target};
use objc_isa::memory::Place;
use objc_isa::word;

use super::Status;
use super::options::DumpArgs;
use crate::report::{self, Output};

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A core or a fridump folder
    #[arg(value_name = "DUMP")]
    path: PathBuf,
    /// The address [default: each thread's registers]
    #[arg(value_parser = word::parse_address)]
    address: Option<u64>,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn inspect(args: InspectArgs, out: &mut Output) -> Result<Status> {
    let heap = args.dump.open(&args.path)?;
    let Some(address) = args.address else {
        let threads = heap.registers();
        if threads.is_empty() {
            report::warn(format_args!(
                "{}: it has no threads; give an address",
                args.path.display()
            ));
        }
        report::heap::inspect::registers(out, &threads)?;
        return Ok(Status::done_if(!threads.is_empty()));
    };
    let inspection = heap.inspect(address);
    report::heap::inspect::inspection(out, &heap, address, &inspection)?;
    Ok(Status::done_if(!matches!(inspection.target, Target::Nil | Target::Other(Place::Absent))))
}

#[derive(clap::Args)]
pub struct RefsArgs {
    /// A core or a fridump folder
    #[arg(value_name = "DUMP")]
    path: PathBuf,
    /// The object's address
    #[arg(value_parser = word::parse_address)]
    address: u64,
    /// Follow owners upward for this many levels
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1000))]
    depth: u16,
    /// Write a Graphviz picture
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn refs(args: RefsArgs, out: &mut Output) -> Result<Status> {
    let heap = args.dump.open(&args.path)?;
    let target = heap.inspect(args.address).target;
    match target {
        Target::Nil | Target::Tagged(..) | Target::Isa(_) => {
            anyhow::bail!("{:#x} is not an address; `isa inspect` says what it is", args.address)
        }
        Target::Other(Place::Absent) if args.address < 0x1000 => {
            anyhow::bail!("{:#x} is too low to be an address", args.address)
        }
        Target::Object(object, 1..) => report::warn(format_args!(
            "that is inside the object at {:#x}; these are the references to the inner address",
            object.address
        )),
        _ => {}
    }
    let references = heap.references(args.address, args.depth.into());
    let address = references.first().map_or(args.address, |reference| reference.target);
    let view = if args.dot { report::heap::refs::picture } else { report::heap::refs::references };
    view(out, address, &target, &references)?;
    Ok(Status::done_if(!references.is_empty() || !matches!(target, Target::Other(Place::Absent))))
}

#[derive(clap::Args)]
pub struct CyclesArgs {
    /// A core or a fridump folder
    #[arg(value_name = "DUMP")]
    path: PathBuf,
    /// Write a Graphviz picture of one cycle of each shape
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn cycles(args: CyclesArgs, out: &mut Output) -> Result<Status> {
    let heap = args.dump.open(&args.path)?;
    let cycles = heap.cycles();
    report::heap::runtime::missing_names(&heap, &cycles.census);
    if args.dot {
        report::heap::cycles::picture(out, &cycles)?
    } else {
        report::heap::cycles::cycles(out, &heap.dump().path, &cycles)?
    }
    Ok(Status::done_if(cycles.census.live() > 0))
}

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The earlier dump
    before: PathBuf,
    /// The later dump
    after: PathBuf,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn diff(args: DiffArgs, out: &mut Output) -> Result<Status> {
    let heaps = [args.dump.open(&args.before)?, args.dump.open(&args.after)?];
    let [before, after] = heaps.each_ref().map(|heap| {
        let census = heap.census();
        report::heap::runtime::missing_names(heap, &census);
        census
    });
    report::heap::diff::changes(
        out,
        heaps.each_ref().map(|heap| &*heap.dump().path),
        &heap::diff(&before, &after),
    )?;
    Ok(Status::done_if(before.live() + after.live() > 0))
}
