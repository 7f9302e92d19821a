//! Which layout a dump was read with and why, and what the dump lacks.

use std::collections::BTreeMap;
use std::io;

use objc_isa::heap::{Census, Heap};
use objc_isa::runtime::{CountForm, CountVote, Counter, Reason};
use objc_isa::word::Family;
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
    missing_pages(heap, census);
    missing_names(heap, census);
}

/// Says so if the dump lacks pages that the process wrote.
pub fn missing_pages(heap: &Heap, census: &Census) {
    let lost = match (heap.lost_blocks(), census.lost_classes()) {
        (0, 0) if heap.malloc().lacks_pages => "some of malloc's records".into(),
        (0, 0) => return,
        (0, classes) => format!("the records of {}", Count(classes, "class")),
        (blocks, _) => format!("{} in use", Count(blocks, "block")),
    };
    warn(format_args!(
        "{}: pages are missing that held {lost}, and any objects on such pages with them. \
         lldb leaves out compressed pages unless you save with `process save-core --style full`",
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
