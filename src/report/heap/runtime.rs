//! Which layout a dump was read with and why, and what the dump lacks.

use std::collections::BTreeMap;
use std::io;

use crate::heap::{Census, Gaps, Heap};
use crate::runtime::{CountForm, CountVote, Counter, Reason};
use crate::word::Family;
use serde::Serialize;

use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output, warn};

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
        _ => "assumed".into(),
    }
}

pub fn runtime(out: &mut Output, heap: &Heap) -> io::Result<()> {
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
        _ => ("dispatch", "dispatch and XPC", ["start at 0", "start at 1"]),
    };
    let objects = Count(sampled as u64, "sampled object");
    let (form, finding) = match form {
        Some(CountForm::Earlier) => (Some("earlier"), format!("{earlier} (from {objects})")),
        Some(_) => (Some("current"), format!("{current} (from {objects})")),
        None => (None, format!("are not read ({objects} cannot show their form)")),
    };
    if out.json {
        return out.record(&CountFormRecord { family, form, sampled });
    }
    paragraph(out, 0, &format!("{subject} counts {finding}"))
}

/// Warns of what was wrong with the dump or its binaries, of objects in an unknown form, and of a
/// rule that rests on a close vote.
pub fn warnings(heap: &Heap) {
    heap.dump().warnings.iter().for_each(warn);
    let kinds = heap.unreadable_kinds();
    if !kinds.is_empty() {
        let kinds = kinds.iter().map(|it| format!("{} ({} of {})", it.name, it.failed, it.checked));
        warn(format_args!(
            "{}: most sampled objects of these kinds could not be read, so their values, counts or \
             references are unknown: {}. The system may be newer than this version of isa",
            heap.dump().path,
            Vec::from_iter(kinds).join(", ")
        ));
    }
    if let Reason::Objects { agreeing, sampled } = heap.runtime().rule_reason
        && 4 * agreeing < 3 * sampled
    {
        let change = heap.runtime().format.layout.family.rule_change();
        warn(format_args!(
            "{}: the objects do not show clearly whether the system is older than {change}, which decides \
             whether extra_rc 0 is alive; give --os",
            heap.dump().path
        ));
    }
}

/// Warns of the pages and the names that the dump lacks.
pub fn gaps(heap: &Heap, census: &Census) {
    missing_memory(heap, &census.gaps());
    missing_names(heap, census);
}

/// What to do about pages that a dump may lack, unless it was saved that way already.
pub fn full_core_advice(heap: &Heap) -> Option<&'static str> {
    (!heap.dump().is_full()).then_some(
        "lldb leaves out compressed pages unless you save with `process save-core --style full`",
    )
}

/// Such as `the stack of thread 0 and 12 blocks in use`. `None` if nothing is known to be missing.
pub fn lacking(gaps: &Gaps) -> Option<String> {
    let some = |count: u64, noun| (count > 0).then_some(Count(count, noun));
    let parts = [
        match gaps.stacks[..] {
            [] => None,
            [only] => Some(format!("the stack of thread {only}")),
            ref many => Some(format!("the stacks of {} threads", many.len())),
        },
        match gaps.images[..] {
            [] => None,
            [only] => Some(format!("data of {}", only.name())),
            [first, ref others @ ..] => Some(format!(
                "data of {} and {}",
                first.name(),
                Count(others.len() as u64, "other image")
            )),
        },
        some(gaps.unsaved_bytes, "byte")
            .map(|it| format!("{it} that it declares and leaves empty")),
        some(gaps.blocks, "block").map(|blocks| format!("{blocks} in use")),
        some(gaps.classes, "class").map(|classes| format!("the records of {classes}")),
        gaps.malloc_records.then(|| "some of malloc's records".into()),
    ];
    (!gaps.is_empty()).then(|| Vec::from_iter(parts.into_iter().flatten()).join("; "))
}

/// Says so if the dump lacks memory that the process wrote.
pub fn missing_memory(heap: &Heap, gaps: &Gaps) {
    let Some(lacking) = lacking(gaps) else { return };
    let advice = full_core_advice(heap).map(|it| format!(". {it}")).unwrap_or_default();
    warn(format_args!(
        "{}: pages are missing, with any objects and references on them. It lacks {lacking}{advice}",
        heap.dump().path,
    ));
}

/// Says which files would name the classes that have no name.
pub fn missing_names(heap: &Heap, census: &Census) {
    const MOST: usize = 8;
    let mut sources = BTreeMap::<String, u64>::new();
    for count in census.classes.iter().filter(|count| count.class.known_name().is_none()) {
        let source = match count.image {
            Some(image) if image.in_cache => {
                "that system's dyld shared cache, or its DeviceSupport folder".into()
            }
            Some(image) => {
                let uuid = image
                    .uuid
                    .map(|uuid| format!(" (UUID {})", hex::encode_upper(uuid)))
                    .unwrap_or_default();
                format!("{}{uuid}", image.path.clone().unwrap_or_else(|| image.name()))
            }
            None => String::new(),
        };
        *sources.entry(source).or_default() += 1;
    }
    let path = &heap.dump().path;
    for (source, &count) in sources.iter().take(MOST) {
        let classes = Count(count, "class");
        match source.as_str() {
            "" => warn(format_args!(
                "{path}: no name for {classes} outside any known image; a dump with read-only memory has the names"
            )),
            _ => warn(format_args!("{path}: no name for {classes}; give --binaries with {source}")),
        }
    }
    if sources.len() > MOST {
        warn(format_args!(
            "{path}: and so on for {}",
            Count((sources.len() - MOST) as u64, "more image")
        ));
    }
}
