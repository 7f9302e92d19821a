//! `isa diff`.

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;
use objc_isa::query;
use objc_isa::query::ClassFilter;
use objc_isa::report::{self, Output};

use super::options::DumpArgs;
use super::ranking::{RankingArgs, Sort};
use super::{Status, class_filter, console};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier dump
    before: PathBuf,
    /// The later dump
    after: PathBuf,
    /// Only the classes with this name, with or without its module; * and ? match
    #[arg(long, value_name = "PATTERN")]
    class: Option<String>,
    /// With --class, also their subclasses
    #[arg(long, requires = "class")]
    subclasses: bool,
    #[command(flatten)]
    ranking: RankingArgs,
    #[command(flatten)]
    dump: DumpArgs,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    args.dump.refuse_for_memgraphs(&[&args.before, &args.after])?;
    let heaps = [args.dump.open(&args.before)?, args.dump.open(&args.after)?];
    let censuses = heaps.each_ref().map(|heap| heap.census());
    for (side, census) in censuses.iter().enumerate() {
        let gaps = census.gaps_beside(&censuses[1 - side]).warning();
        console::warn_of(&heaps[side], gaps.into_iter().chain(census.missing_names()));
    }
    let filter = ClassFilter::new(args.class.as_deref(), args.subclasses).or_short_names(&heaps);
    let is_wanted = |class| heaps.iter().any(|heap| filter.selects_in(heap, class));
    let mut counted = censuses.iter().flat_map(|census| &census.classes);
    if !counted.any(|count| is_wanted(count.class)) {
        class_filter::warn_of_no_objects_in(&filter, &args.after, &censuses[1]);
        return Ok(Status::Negative);
    }
    let mut changes = query::diff(&censuses[0], &censuses[1]);
    changes.retain(|it| {
        [Some(it.class.class), it.earlier, it.later].into_iter().flatten().any(is_wanted)
    });
    if let Some(Sort::Count) = args.ranking.sort {
        changes.sort_by_key(|change| Reverse(change.growth()));
    }
    let top = args.ranking.top(out);
    report::heap::diff::changes(out, &heaps, &changes, top, filter.is_open())?;
    if !out.json {
        let growth = query::Growth::new(&heaps[0], &heaps[1], &censuses[1], &changes);
        report::heap::diff::holders(out, &growth)?;
    }
    Ok(Status::Done)
}
