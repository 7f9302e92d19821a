//! The path from a root to an object, and the paths to a class's instances.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anstyle::Style;

use crate::graph::{Hop, Proof};
use crate::heap::Target;
use crate::malloc::Status;
use crate::query::{AnyHeap, Fix, Path, PathGroup, Why, WhyClass};
use serde::{Serialize, Serializer};

use super::holder::{self, HolderRecord};
use super::names::{self, DOUBT};
use super::{chain, fix, leaks, rows, target};
use crate::query::signature::thing;
use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "path")]
struct PathRecord<'a> {
    root: &'static str,
    root_description: String,
    root_address: Option<Hex>,
    hops: Vec<HopRecord<'a>>,
    length: usize,
    holder: Option<HolderRecord<'a>>,
    explanation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
}

#[derive(Serialize)]
struct HopRecord<'a> {
    address: Hex,
    class: Option<&'a str>,
    ivar: Option<&'a str>,
    kind: Option<&'static str>,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder: Option<HolderRecord<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "holders")]
struct HoldersRecord {
    address: Hex,
    retain_count: Option<u64>,
    strong: u64,
    possible: u64,
    certainty: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "unreached")]
struct UnreachedRecord {
    count: u64,
    certain: u64,
}

fn record<'a>(path @ Path { root, location, hops, length }: &'a Path) -> PathRecord<'a> {
    let hop = |Hop { address, occupant, label, ownership, holding, .. }: &'a Hop| HopRecord {
        address: Hex(*address),
        class: occupant.class().and_then(|class| class.any_name()),
        ivar: label.as_ref().and_then(names::member),
        kind: label.as_ref().map(|_| ownership.name()),
        description: names::occupant(*occupant).into_owned()
            + &label.as_ref().map(|label| names::label(label)).unwrap_or_default(),
        holder: holding.as_deref().map(Into::into),
    };
    PathRecord {
        root: root.name(),
        root_description: names::root(*root, location.as_ref()),
        root_address: root.address().map(Hex),
        hops: hops.iter().map(hop).collect(),
        length: *length,
        holder: path.held().map(|held| held.holding.into()),
        explanation: explanation(path).map(|(words, _)| words),
        count: None,
        bytes: None,
    }
}

fn one_line(path: &Path) -> String {
    format!(
        "{} -> {}",
        names::root(path.root, path.location.as_ref()),
        chain::line(&chain::short(&path.hops))
    )
}

/// What the target is to the system's holder on its path, and what frees it.
fn explanation(path: &Path) -> Option<(String, &'static str)> {
    let (held, target) = (path.held()?, path.hops.last()?);
    let relation = holder::relation(&path.hops, &held);
    let words = format!("{}: {relation}{}", thing(target), holder::aside(held.holding, ""));
    Some((words, held.holding.kind.advice))
}

/// Who holds a group's objects: the system's holder and what frees them, or else their path.
pub(super) fn held_by(out: &mut Output, group: &PathGroup) -> io::Result<()> {
    match explanation(&group.example) {
        Some((words, advice)) => {
            rows::group(out, group.count, &words)?;
            rows::detail(out, Style::new(), advice)
        }
        None => rows::group(out, group.count, &one_line(&group.example)),
    }
}

/// The `path` record.
impl Serialize for Path<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        record(self).serialize(serializer)
    }
}

/// From its root to its target on one line, with no address.
impl Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Safe(&one_line(self)).fmt(f)
    }
}

fn middle(Path { hops, length, .. }: &Path) -> Option<String> {
    let left_out = Count((length - hops.len()) as u64, "more hop");
    (left_out.0 > 0).then(|| format!("and {left_out} in the middle"))
}

/// What keeps one block alive.
pub fn address(out: &mut Output, heap: &AnyHeap, target: &Target, why: &Why) -> io::Result<()> {
    let &Why { retain_count, strong_holders: strong, possible_holders: possible, .. } = why;
    if out.json {
        why.path.iter().try_for_each(|path| out.record(path))?;
        why.fix.iter().try_for_each(|fix| out.record(fix))?;
        return out.record(&HoldersRecord {
            address: Hex(why.target.address),
            retain_count,
            strong,
            possible,
            certainty: why.proof.map(Proof::certainty),
        });
    }
    let name = match (target, why.target.occupant) {
        (Target::Object { offset: 1.., .. } | Target::Block { offset: 1.., .. }, occupant) => {
            names::occupant(occupant).into()
        }
        _ => target::target(target),
    };
    let Some(path) = &why.path else {
        out.title(Hex(why.target.address), format_args!("{name}, which no root reaches"))?;
        if let Some(fix) = &why.fix {
            writeln!(out)?;
            fix::entry(out, "", fix)?;
        }
        let verdict = unreached(heap, 1, (why.proof == Some(Proof::Counts)).into());
        return notes(out, &[], why.fix.iter(), [verdict, Some(counts(why))]);
    };
    out.title(
        Hex(why.target.address),
        format_args!("{name}, held by {}", names::root(path.root, path.location.as_ref())),
    )?;
    writeln!(out)?;
    for stage in chain::short(&path.hops) {
        let code = stage.function.map(|code| format!(" in {code}")).unwrap_or_default();
        out.hanging(
            &format!("{:14}  ", Hex(stage.address)),
            out.palette.class,
            &(stage.text + &code),
        )?;
    }
    middle(path).iter().try_for_each(|text| writeln!(out, "{text}"))?;
    let explanation = explanation(path).map(|(words, advice)| format!("{words}. {advice}"));
    notes(out, &[path], [].iter(), [explanation, Some(counts(why))])
}

/// The `first` notes, and then what the words in the `paths` and the `fixes` mean.
fn notes<'a>(
    out: &mut Output,
    paths: &[&Path],
    fixes: impl Iterator<Item = &'a Fix<'a>> + Clone,
    first: [Option<String>; 2],
) -> io::Result<()> {
    let has_doubt = paths.iter().any(|path| chain::has_doubt(&path.hops))
        || fixes.clone().any(|fix| chain::has_doubt(&fix.path));
    let causes = fixes.clone().any(fix::is_missing_release).then(|| fix::MISSING_RELEASE.into());
    let notes = first.into_iter().chain([causes, has_doubt.then(|| DOUBT.into())]).flatten();
    let notes = Vec::from_iter(notes.filter(|note| !note.is_empty()));
    if !notes.is_empty() {
        writeln!(out)?;
    }
    notes.iter().try_for_each(|note| paragraph(out, 0, note))
}

/// What is left in doubt about `count` objects that no root reaches, of which `certain` have
/// certainly leaked.
fn unreached(heap: &AnyHeap, count: u64, certain: u64) -> Option<String> {
    (certain < count).then(|| match heap.allocations().status {
        Status::Read => leaks::likely(heap),
        Status::Partial | Status::Unknown => {
            "Where malloc was not read, what no root reaches may have \
            leaked, or have been freed, or have a holder that was not found."
                .into()
        }
    })
}

/// How the retain count compares with the holders that were found.
fn counts(
    &Why { retain_count, strong_holders: strong, possible_holders: possible, .. }: &Why,
) -> String {
    let found = Count(strong, "strong reference");
    match retain_count {
        None if strong == 0 => String::new(),
        None => format!("Its retain count is unknown. It has {found} on the heap."),
        Some(count) if count == strong => {
            format!("Its retain count is {count}, all from {found} on the heap.")
        }
        Some(count) if count < strong => {
            format!("Its retain count is {count}, but {found} hold it: it was released too often.")
        }
        Some(count) => {
            let hint = if possible == 0 { "" } else { " a word of unknown kind," };
            format!(
                "Its retain count is {count}, with {found} on the heap. The other {} may be from a global, a stack, a \
                 pool,{hint} or a retain with no release; `isa refs` lists every pointer.",
                count - strong
            )
        }
    }
}

/// What keeps a class's objects alive, grouped by path.
pub fn class(
    out: &mut Output,
    heap: &AnyHeap,
    pattern: &str,
    why: &WhyClass,
    top: usize,
) -> io::Result<()> {
    if out.json {
        for PathGroup { example, count, bytes } in why.groups.iter().take(top) {
            out.record(&PathRecord {
                count: Some(*count),
                bytes: Some(*bytes),
                ..record(example)
            })?;
        }
        why.fixes.iter().take(top).try_for_each(|(fix, _)| out.record(fix))?;
        return out.record(&UnreachedRecord { count: why.unreached, certain: why.certain });
    }
    let held: u64 = why.groups.iter().map(|group| group.count).sum();
    let (objects, paths) =
        (Count(held + why.unreached, "live object"), Count(why.groups.len() as u64, "path"));
    let answer = match why.unreached {
        0 => format!("{objects}, held through {paths}"),
        _ if held == 0 => format!("{objects}, and no root reaches any"),
        unreached => format!(
            "{objects}, {} held through {paths} and {} by no root",
            Count(held, ""),
            Count(unreached, "")
        ),
    };
    out.title(pattern, answer)?;
    for group @ PathGroup { example, bytes, .. } in why.groups.iter().take(top) {
        writeln!(out)?;
        held_by(out, group)?;
        if example.held().is_some() {
            rows::detail(out, out.palette.class, &one_line(example))?;
        }
        let address = example.hops.last().map_or(0, |hop| hop.address);
        rows::detail(
            out,
            out.palette.dim,
            &format!("{}, such as {address:#x}", Count(*bytes, "byte")),
        )?;
        middle(example).iter().try_for_each(|text| rows::detail(out, out.palette.dim, text))?;
        rows::functions(out, &example.hops)?;
    }
    for (fix, count) in why.fixes.iter().take(top) {
        writeln!(out)?;
        rows::group(out, *count, "leaked")?;
        fix::entry(out, rows::INDENT, fix)?;
    }
    let left_out = rows::left_out(why.groups.len(), top, "more path")
        .or_else(|| rows::left_out(why.fixes.len(), top, "more fix"));
    let paths = Vec::from_iter(why.groups.iter().take(top).map(|group| &group.example));
    let fixes = why.fixes.iter().take(top).map(|(fix, _)| fix);
    notes(out, &paths, fixes, [left_out, unreached(heap, why.unreached, why.certain)])
}

/// Why there is no answer for `address`.
pub fn nothing_alive(address: u64, target: &Target) -> String {
    format!("{address:#x} is in no live object and no block in use: {}", target::target(target))
}
