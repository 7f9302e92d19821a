//! An image's classes: as a table, as a tree, or one with its chain.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use objc_isa::runtime::{Class, ClassRef, Module, demangle};
use objc_isa::word::Hints;
use serde::Serialize;

use crate::report::output::table::Table;
use crate::report::output::text::{file_name, walk_tree};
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
}

pub fn records(out: &mut Output, module: &Module, classes: &[Class]) -> io::Result<()> {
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
        })
    })
}

/// A name, and where it is imported from.
pub fn reference(class: &ClassRef) -> String {
    let name = class.name.as_deref().map_or("?".into(), demangle);
    match (&class.library, class.address) {
        (Some(library), _) => format!("{name} ({})", file_name(library)),
        (None, None) => format!("{name} (imported)"),
        (None, Some(_)) => name.into(),
    }
}

pub fn table(out: &mut Output, module: &Module, classes: &[Class]) -> io::Result<()> {
    let mut table = Table::new([">address", ">metaclass", ">size", "class", "superclass"])
        .styled(3, out.palette.class);
    for class in classes {
        table.row([
            &Hex(class.address),
            &class.isa.address().map_or("?".into(), |address| Hex(address).to_string()),
            &class.instance_size.unwrap_or(0),
            &class.display_name(),
            &module.reference(&class.superclass).as_ref().map_or("-".into(), reference),
        ]);
    }
    table.write(out)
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
                .entry(module.reference(&class.superclass).as_ref().map(reference))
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

/// Instance, class, metaclass and root metaclass across; superclasses down.
pub fn chain(out: &mut Output, module: &Module, class: &Class, hints: Hints) -> io::Result<()> {
    match module.new_instance(class, hints) {
        Some(new) => writeln!(
            out,
            "\nnew instance: {:#018x} ({}, before the slide)",
            new.value,
            new.format.layout.family.name()
        )?,
        None => {
            writeln!(out, "\nnew instance: a raw pointer to the class, or on a watch its index")?
        }
    }
    writeln!(out, "  │ isa\n  ▼")?;
    let at = |class: &ClassRef| {
        class.address.map_or_else(
            || reference(class),
            |address| format!("{} {address:#x}", reference(class)),
        )
    };
    let (links, mut table) =
        (module.chain(class), Table::new(["", "", ""]).styled(0, out.palette.class));
    for (index, link) in links.iter().enumerate() {
        if index > 0 {
            table.row([&"  │ superclass", &"", &"  │ superclass"]);
            table.row([&"  ▼", &"", &"  ▼"]);
        }
        let metaclass = link
            .metaclass
            .as_ref()
            .and_then(|metaclass| metaclass.address)
            .map(|address| format!(" {address:#x}"));
        table.row([
            &at(&link.class),
            &"─isa─▶",
            &format!("metaclass{}", metaclass.unwrap_or_default()),
        ]);
    }
    table.write(out)?;
    let root = links.first().and_then(|link| link.root_metaclass.as_ref()).map_or("?".into(), at);
    writeln!(out, "\neach metaclass ─isa─▶ root metaclass of {}", Safe(&root))
}
