//! Which layout a dump was read with and why.

use std::io;

use super::{malloc, memory};
use crate::heap::Heap;
use crate::query::AnyHeap;
use crate::runtime::{CountForm, CountVote, Counter, Reason};
use crate::word::Family;
use serde::Serialize;

use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "runtime")]
struct RuntimeRecord<'a> {
    path: &'a str,
    layout: &'static str,
    layout_reason: String,
    class_mask: Hex,
    retain_count: &'static str,
    retain_count_reason: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "count_form")]
struct CountFormRecord {
    family: &'static str,
    form: Option<&'static str>,
    sampled: usize,
}

fn reason(reason: Reason) -> String {
    match reason {
        Reason::Given => "as given".into(),
        Reason::Symbols => "from libobjc's symbols".into(),
        Reason::Cpu => "the only one for this CPU".into(),
        Reason::Images(os) => format!("the images need {os}"),
        Reason::Classes => "from the form of the classes".into(),
        Reason::Objects { agreeing, sampled } => {
            format!("from {agreeing} of {sampled} sampled objects")
        }
        Reason::Assumed => "assumed".into(),
    }
}

/// What the heap was read from, and how much of malloc's blocks is known.
pub fn source(out: &mut Output, heap: &AnyHeap) -> io::Result<()> {
    match heap {
        AnyHeap::Dump(heap) => runtime(out, heap)?,
        AnyHeap::Memgraph(memgraph) => memory::process(out, memgraph)?,
    }
    malloc::malloc(out, heap.allocations())
}

fn runtime(out: &mut Output, heap: &Heap) -> io::Result<()> {
    let runtime = heap.runtime();
    let layout = runtime.format.layout;
    let record = RuntimeRecord {
        path: &heap.dump().path,
        layout: if runtime.packs_isa { layout.family.name() } else { "raw" },
        layout_reason: reason(runtime.layout_reason),
        class_mask: Hex(runtime.format.class_mask),
        retain_count: layout.count_rule.formula(),
        retain_count_reason: reason(runtime.rule_reason),
    };
    if out.json {
        out.record(&record)?;
    } else {
        layout_lines(out, heap, &record)?;
    }
    heap.count_votes().iter().try_for_each(|vote| count_form(out, vote))
}

fn layout_lines(out: &mut Output, heap: &Heap, record: &RuntimeRecord) -> io::Result<()> {
    let runtime = heap.runtime();
    paragraph(
        out,
        0,
        &format!("layout {} ({}), mask {}", record.layout, record.layout_reason, record.class_mask),
    )?;
    if runtime.packs_isa && runtime.format.layout.family != Family::Arm64e {
        paragraph(
            out,
            0,
            &format!("retain count is {} ({})", record.retain_count, record.retain_count_reason),
        )?;
    }
    Ok(())
}

fn count_form(
    out: &mut Output,
    &CountVote { counter, form, sampled }: &CountVote,
) -> io::Result<()> {
    let (family, subject, [earlier, current]) = match counter {
        Counter::CoreFoundation => ("cf", "CF", ["are in bits 32-63", "are in bits 44-63"]),
        Counter::Dispatch => ("dispatch", "dispatch and XPC", ["start at 0", "start at 1"]),
    };
    let objects = Count(sampled as u64, "sampled object");
    let (form, finding) = match form {
        Some(CountForm::Earlier) => (Some("earlier"), format!("{earlier} (from {objects})")),
        Some(CountForm::Current) => (Some("current"), format!("{current} (from {objects})")),
        None => (None, format!("are not read ({objects} cannot show their form)")),
    };
    if out.json {
        return out.record(&CountFormRecord { family, form, sampled });
    }
    paragraph(out, 0, &format!("{subject} counts {finding}"))
}
