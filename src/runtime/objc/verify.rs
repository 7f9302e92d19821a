//! The rules of the isa graph.

use std::collections::BTreeMap;

use super::class_graph::{ClassGraph, Link, Space};
use super::problem::{ChainExit, ClassField, Problem, Retainer};
use crate::memory::{Dump, Pointer};
use crate::runtime::objc::read::class_list;
use crate::runtime::{Class, Duplicate, MemoryReader, Module};
use crate::word::Hints;

/// What checking some classes found.
#[derive(Debug, Default)]
pub struct GraphReport {
    /// How many classes were looked at.
    pub classes: u64,
    /// The rules that are broken.
    pub failures: Vec<Finding>,
    /// Where chains leave what was given, and for how many classes. Their roots are not checked.
    pub exits: BTreeMap<ChainExit, u64>,
    /// Class names that several images define.
    pub duplicates: Vec<Duplicate>,
}

impl GraphReport {
    /// Whether no rule is broken. `None` if there was no class to check.
    pub fn passed(&self) -> Option<bool> {
        (self.classes > 0).then_some(self.failures.is_empty())
    }
}

/// A broken rule.
#[derive(Debug)]
pub struct Finding {
    /// The image or dump.
    pub location: String,
    /// The name of the class, if it can be read.
    pub class: Option<String>,
    /// The address of the class, or of the object.
    pub address: u64,
    /// What is wrong.
    pub problem: Problem,
    /// What holds the object, if that is how it was found.
    pub retainer: Option<Retainer>,
}

/// Checks the classes of `modules`, following imports from one to another.
pub fn verify_modules(modules: &[Module], hints: Hints) -> GraphReport {
    let spaces = modules.iter().map(|module| {
        let format = module.format(hints).filter(|format| format.layout.bits() == 64);
        Space {
            location: module.image.to_string(),
            reader: module.reader(),
            class_mask: format.map(|format| format.class_mask),
            module: Some(module),
        }
    });
    let graph = ClassGraph::new(spaces.collect(), modules);
    let classes = (modules.iter().enumerate())
        .flat_map(|(index, module)| module.class_addresses().map(move |address| (index, address)));
    GraphReport { duplicates: graph.modules.duplicates(), ..check_all(&graph, classes) }
}

/// Checks the classes at `known`, and those that the images outside the shared cache list.
pub(crate) fn verify_dump(dump: &Dump, reader: MemoryReader, mut known: Vec<u64>) -> GraphReport {
    for image in dump.images.iter().filter(|image| !image.in_cache) {
        let listed =
            image.header.iter().flat_map(|header| class_list(reader, header, image.slide()));
        known.extend(listed.filter(|&address| dump.memory.top_layer_holds(address)));
    }
    known.sort_unstable();
    known.dedup();
    let space = Space {
        location: dump.path.clone(),
        reader,
        class_mask: Some(reader.class_mask),
        module: None,
    };
    check_all(&ClassGraph::new(vec![space], &[]), known.into_iter().map(|address| (0, address)))
}

/// Each of `classes` is the index of a space, and an address there.
fn check_all(graph: &ClassGraph, classes: impl Iterator<Item = (usize, u64)>) -> GraphReport {
    let mut report = GraphReport::default();
    for (index, address) in classes {
        report.classes += 1;
        match check(graph, index, address) {
            Ok(Some(exit)) => *report.exits.entry(exit).or_default() += 1,
            Ok(None) => {}
            Err(problem) => {
                let Space { location, reader, .. } = &graph.spaces[index];
                let class =
                    reader.read(address).ok().and_then(|class| class.any_name().map(String::from));
                report.failures.push(Finding {
                    location: location.clone(),
                    class,
                    address,
                    problem,
                    retainer: None,
                });
            }
        }
    }
    report
}

/// The first rule that a class breaks, or else where its chain goes out of sight.
fn check(graph: &ClassGraph, index: usize, address: u64) -> Result<Option<ChainExit>, Problem> {
    let exit = |link: &Link| ChainExit::Class(link.mention());
    let this = graph.follow(index, &Pointer::Address(address), ClassField::Listed)?;
    let Link::Class(_, class) = &this else { return Ok(Some(exit(&this))) };
    if class.is_meta() {
        return Err(Problem::ListedMetaclass);
    }
    let isa = graph.follow(index, &class.isa, ClassField::Isa)?;
    if matches!(isa, Link::Null) || isa.is_meta() == Some(false) || isa.is(&this) == Some(true) {
        return Err(Problem::IsaIsNoMetaclass(isa.mention()));
    }
    let superclass = graph.follow(index, &class.superclass, ClassField::Superclass)?;
    if superclass.is_meta() == Some(true) {
        return Err(Problem::SuperclassIsMetaclass(superclass.mention()));
    }
    if let Some(why) = why_superclass_is_unset(&graph.spaces[index], class) {
        return Ok(Some(why));
    }
    let end = graph.end_of_chain(index, class)?;
    let Link::Class(meta_index, metaclass) = &isa else { return Ok(Some(exit(&isa))) };
    let meta_superclass =
        graph.follow(*meta_index, &metaclass.superclass, ClassField::MetaclassSuperclass)?;
    let meta_isa = graph.follow(*meta_index, &metaclass.isa, ClassField::MetaclassIsa)?;

    let parallel = match &superclass {
        // A copy of a root class, such as a zombie class, shares the metaclass of its original.
        Link::Null if graph.metaclass_of(&meta_superclass).is(&isa) == Some(true) => {
            meta_superclass.clone()
        }
        Link::Null => this.clone(),
        superclass => graph.metaclass_of(superclass),
    };
    // The symbols of a Swift class and of its metaclass need not spell the same name.
    let is_swift_import = class.is_swift() && matches!(superclass, Link::Unseen(..));
    if meta_superclass.is(&parallel) == Some(false) && !is_swift_import {
        return Err(Problem::NotParallel(meta_superclass.mention(), parallel.mention()));
    }
    if !may_be_root_metaclass(graph, &meta_isa, &end) {
        return Err(Problem::NotRootMetaclass(meta_isa.mention()));
    }
    Ok(matches!(end, Link::Unseen(..)).then(|| exit(&end)))
}

/// The sound reasons for a class that is no root to have a null superclass.
fn why_superclass_is_unset(space: &Space, class: &Class) -> Option<ChainExit> {
    if class.superclass != Pointer::Null || !class.expects_superclass() {
        None
    } else if class.is_swift() {
        Some(ChainExit::SwiftSuperclass)
    } else {
        // The runtime never realizes such a class, and leaves it in its image's list.
        (space.module.is_none() && !class.is_realized()).then_some(ChainExit::WeakSuperclass)
    }
}

/// Whether `link` can be the root metaclass of a chain that ends at `end`.
fn may_be_root_metaclass(graph: &ClassGraph, link: &Link, end: &Link) -> bool {
    match (link, end) {
        (_, Link::Class(..)) => link.is(&graph.metaclass_of(end)) != Some(false),
        (Link::Unseen(_, is_meta), _) => *is_meta != Some(false),
        // The root is out of sight, but a root metaclass is at least its own isa.
        _ => link.is(&graph.metaclass_of(link)) != Some(false),
    }
}
