//! The questions that follow a census: `inspect`, `refs` and `cycles`.

use std::path::PathBuf;

use anyhow::Result;
use objc_isa::graph::Area;
use objc_isa::heap::{Heap, Target};
use objc_isa::word;

use super::options::DumpArgs;
use super::{Status, console};
use objc_isa::report::{self, Output};

#[derive(clap::Args)]
pub struct InspectArgs {
    /// A core, a .memgraph or a fridump folder
    #[arg(value_name = "DUMP")]
    path: PathBuf,
    /// The address [default: each thread's registers]
    #[arg(value_parser = word::parse_address)]
    address: Option<u64>,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn inspect(args: InspectArgs, out: &mut Output) -> Result<Status> {
    let heap = args.dump.open_only(&args.path)?;
    console::warn_of(&heap, heap.as_dump().and_then(|heap| heap.gaps().warning()));
    let Some(address) = args.address else {
        let registers = heap.as_dump().map(Heap::registers).unwrap_or_default();
        if registers.is_empty() {
            let lacks = if heap.as_dump().is_some() {
                "it has no threads"
            } else {
                "a memory graph has no registers"
            };
            console::warn(format_args!("{}: {lacks}; give an address", heap.path()));
        }
        report::heap::inspect::registers(out, &registers)?;
        return Ok(Status::done_if(!registers.is_empty()));
    };
    let inspection = heap.inspect(address);
    report::heap::inspect::inspection(out, &heap, address, &inspection)?;
    console::warn_of(&heap, heap.late_warning());
    Ok(Status::done_if(!matches!(inspection.target, Target::Nil | Target::Other(Area::Absent))))
}

#[derive(clap::Args)]
pub struct RefsArgs {
    /// A core, a .memgraph or a fridump folder
    #[arg(value_name = "DUMP")]
    path: PathBuf,
    /// The object's address
    #[arg(value_parser = word::parse_address)]
    address: u64,
    /// Follow owners upward for this many levels
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1000))]
    depth: u16,
    /// List each of many like holders, not only how many there are
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Write a Graphviz picture
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn refs(args: RefsArgs, out: &mut Output) -> Result<Status> {
    let heap = args.dump.open_only(&args.path)?;
    console::warn_of(&heap, heap.as_dump().and_then(|heap| heap.gaps().warning()));
    let target = heap.inspect(args.address).target;
    match target {
        Target::Nil | Target::Tagged(..) | Target::Isa(_) => {
            anyhow::bail!("{:#x} is not an address; `isa inspect` says what it is", args.address)
        }
        Target::Object { object, offset: 1.., .. } if heap.as_dump().is_some() => {
            console::warn(format_args!(
                "that is inside the object at {:#x}; these are the references to the inner address",
                object.address
            ))
        }
        _ => {}
    }
    let references = heap.references(args.address, args.depth.into());
    anyhow::ensure!(
        references.target >= 0x1000,
        "{:#x} is no address that this process could have",
        args.address
    );
    match args.dot {
        true => report::heap::refs::picture(out, &heap, &target, &references, args.all)?,
        false => report::heap::refs::references(out, &heap, &target, &references, args.all)?,
    }
    let is_absent = matches!(target, Target::Other(Area::Absent));
    Ok(Status::done_if(!references.all().is_empty() || !is_absent))
}

#[derive(clap::Args)]
pub struct CyclesArgs {
    /// A core, a .memgraph or a fridump folder
    #[arg(value_name = "DUMP")]
    path: PathBuf,
    /// Write a Graphviz picture of one cycle of each shape
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn cycles(args: CyclesArgs, out: &mut Output) -> Result<Status> {
    let heap = args.dump.open_only(&args.path)?;
    let (census, cycles) = (heap.census(), heap.cycles());
    console::warn_of(&heap, census.warnings());
    if args.dot {
        report::heap::cycles::picture(out, &cycles)?
    } else {
        report::heap::cycles::cycles(out, &heap, &cycles)?
    }
    Ok(Status::done_if(census.live() > 0))
}
