//! An image's classes: as records, as a table or as a tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::runtime::{Class, Declarations, Module, ModuleSet};
use crate::word::Hints;
use serde::Serialize;

use super::chain::{plain_name, with_library};
use super::fitted;
use super::ivars::{self, Ivars};
use crate::report::output::text::{paragraph, walk_tree};
use crate::report::{Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "class")]
struct ClassRecord<'a> {
    image: &'a str,
    arch: &'static str,
    address: Hex,
    name: Option<&'a str>,
    display_name: Cow<'a, str>,
    superclass: Option<String>,
    superclass_library: Option<String>,
    metaclass: Option<Hex>,
    instance_size: Option<u32>,
    runtime_size: Option<u32>,
    #[serde(flatten)]
    details: Option<Details>,
}

#[derive(Serialize)]
struct Details {
    new_instance: Option<Hex>,
    #[serde(flatten)]
    ivars: Ivars,
}

/// With `details`, each record also has what the text shows of one chosen class.
pub fn records<'m>(
    out: &mut Output,
    set: &ModuleSet<'m>,
    module: &'m Module,
    classes: &[Class],
    details: Option<Hints>,
) -> io::Result<()> {
    let mut declarations = Declarations::new(set, module);
    classes.iter().try_for_each(|class| {
        let (superclass, superclass_library) = module
            .reference(&class.superclass)
            .map(|found| (found.name, found.library))
            .unwrap_or_default();
        out.record(&ClassRecord {
            image: &module.image.path,
            arch: module.image.header.cpu.name(),
            address: Hex(class.address),
            name: class.name.as_deref(),
            display_name: class.display_name(),
            superclass,
            superclass_library,
            metaclass: class.isa.address().map(Hex),
            instance_size: class.instance_size,
            runtime_size: set.runtime_size(module, class),
            details: details.map(|hints| Details {
                new_instance: set.new_instance(module, class, hints).map(|new| Hex(new.value)),
                ivars: ivars::records(declarations.of_class(class)),
            }),
        })
    })
}

pub fn table<'m>(
    out: &mut Output,
    set: &ModuleSet<'m>,
    module: &'m Module,
    classes: &[Class],
) -> io::Result<()> {
    let (mut rows, mut any_unslid, mut any_slid) = (Vec::new(), false, false);
    for class in classes {
        let (compiled, size) = (class.instance_size.unwrap_or(0), set.runtime_size(module, class));
        any_unslid |= size.is_none();
        any_slid |= size.is_some_and(|size| size != compiled);
        rows.push([
            Hex(class.address).to_string(),
            size.map_or_else(|| format!("≥{compiled}"), |size| size.to_string()),
            class.display_name().into(),
            module
                .reference(&class.superclass)
                .map_or("-".into(), |class| plain_name(&class).into()),
        ]);
    }
    fitted::write(out, ["address", "size", "class", "superclass"], &rows)?;

    let notes = [
        (any_slid, "Sizes are as in a running process, after ivars slide past the superclass's."),
        (
            any_unslid,
            "≥ marks a size from before the runtime slides the ivars or Swift lays them out. \
                      Give the superclass's binary too, or a dump.",
        ),
    ];
    let notes =
        Vec::from_iter(notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)));
    if notes.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    paragraph(out, 0, &notes.join(" "))
}

pub fn tree(out: &mut Output, module: &Module, classes: &[Class]) -> io::Result<()> {
    let mut sorted: Vec<_> = classes.iter().collect();
    sorted.sort_by_cached_key(|class| class.display_name());
    let mut children: foldhash::HashMap<u64, Vec<&Class>> =
        classes.iter().map(|class| (class.address, Vec::new())).collect();
    // The classes whose superclass is not listed, by that superclass.
    let mut tops: BTreeMap<Option<String>, Vec<&Class>> = BTreeMap::new();
    for &class in &sorted {
        match class.superclass.address().and_then(|address| children.get_mut(&address)) {
            Some(siblings) => siblings.push(class),
            None => tops
                .entry(module.reference(&class.superclass).as_ref().map(with_library))
                .or_default()
                .push(class),
        }
    }
    let roots = tops.remove(&None).unwrap_or_default().into_iter().map(Node::Class);
    let outside =
        tops.into_iter().map(|(name, classes)| Node::Outside(name.unwrap_or_default(), classes));
    let (style, dim) = (out.palette.class, out.palette.dim);
    // Classes whose superclasses loop are under no root, so whatever is left over comes last.
    for root in roots.chain(outside).chain(sorted.iter().map(|class| Node::Class(class))) {
        if matches!(root, Node::Class(class) if !children.contains_key(&class.address)) {
            continue;
        }
        walk_tree(root, |node, branches| {
            let (name, style, mut below) = match node {
                Node::Class(class) => (
                    class.display_name(),
                    style,
                    children.remove(&class.address).unwrap_or_default(),
                ),
                Node::Outside(name, below) => (name.into(), dim, below),
            };
            writeln!(out, "{branches}{style}{}{style:#}", Safe(&name))?;
            below.retain(|class| children.contains_key(&class.address));
            Ok(below.into_iter().map(Node::Class))
        })?;
    }
    Ok(())
}

enum Node<'a> {
    Class(&'a Class),
    Outside(String, Vec<&'a Class>),
}
