//! The rules of the isa graph.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use foldhash::{HashMap, HashSet};

use super::read::imported_class;
use crate::memory::{Dump, Pointer};
use crate::runtime::image::class_list;
use crate::runtime::{Class, Fault, Module, Reader};
use crate::word::{Hints, is_usual_address};

/// What checking some classes found.
#[derive(Default)]
pub struct GraphReport {
    /// How many classes were looked at.
    pub classes: u64,
    /// The rules that are broken.
    pub failures: Vec<Finding>,
    /// Where chains leave what was given, and for how many classes. Their roots are not checked.
    pub exits: BTreeMap<String, u64>,
    /// Class names that several images define, with those images.
    pub duplicates: Vec<(String, Vec<String>)>,
}

/// A broken rule.
pub struct Finding {
    /// The image or dump.
    pub location: String,
    /// The name of the class, if it can be read.
    pub class: Option<String>,
    /// The address of the class, or of the object.
    pub address: u64,
    /// What is wrong.
    pub problem: Problem,
}

/// Which rule is broken, and how.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The rule's name, such as `root-metaclass`.
    pub rule: &'static str,
    /// What was found instead.
    pub detail: String,
}

fn broken<T>(rule: &'static str, detail: impl fmt::Display) -> Result<T, Problem> {
    Err(Problem { rule, detail: detail.to_string() })
}

/// Checks the classes of `modules`, following imports from one to another.
pub fn verify_modules(modules: &[Module], hints: Hints) -> GraphReport {
    let mut graph = Graph::default();
    for (index, module) in modules.iter().enumerate() {
        let class_mask = module
            .format(hints)
            .filter(|format| format.layout.bits() == 64)
            .map(|format| format.class_mask);
        graph.spaces.push(Space {
            location: module.image.to_string(),
            reader: module.reader(),
            class_mask,
            module: Some(module),
        });
        for class in module.classes().flatten() {
            graph
                .definitions
                .entry(class.name.clone().unwrap_or_default())
                .or_default()
                .push((index, class));
        }
    }
    let addresses = modules
        .iter()
        .enumerate()
        .flat_map(|(index, module)| module.class_addresses().map(move |address| (index, address)));
    GraphReport { duplicates: graph.duplicates(modules), ..graph.check_all(addresses) }
}

/// Checks the classes at `known`, and those that the images outside the shared cache list.
pub(crate) fn verify_dump(dump: &Dump, reader: Reader, mut known: Vec<u64>) -> GraphReport {
    for image in dump.images.iter().filter(|image| !image.in_cache) {
        let listed =
            image.header.iter().flat_map(|header| class_list(reader, header, image.slide()));
        // The runtime clears the entry of a class whose weak superclass is missing.
        known
            .extend(listed.filter(|&address| address != 0 && dump.memory.top_layer_holds(address)));
    }
    known.sort_unstable();
    known.dedup();
    let space = Space {
        location: dump.path.clone(),
        reader,
        class_mask: Some(reader.class_mask),
        module: None,
    };
    Graph { spaces: vec![space], ..Graph::default() }
        .check_all(known.into_iter().map(|address| (0, address)))
}

struct Space<'a> {
    location: String,
    reader: Reader<'a>,
    class_mask: Option<u64>,
    /// `None` for a dump, which may lack any page.
    module: Option<&'a Module>,
}

/// Where an isa or superclass field leads.
#[derive(Clone)]
enum Target {
    Null,
    Class(usize, Class),
    /// An import or missing memory: its name, and whether it is a metaclass if that is known.
    Outside(String, Option<bool>),
}

impl Target {
    /// Whether both are the same class. `None` when that cannot be told.
    fn is(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Class(a, first), Self::Class(b, second)) => {
                Some((a, first.address) == (b, second.address))
            }
            (Self::Outside(first, Some(a)), Self::Outside(second, Some(b))) => {
                Some((first, a) == (second, b))
            }
            (Self::Null, _) | (_, Self::Null) => Some(false),
            _ => None,
        }
    }

    fn is_meta(&self) -> Option<bool> {
        match self {
            Self::Null => None,
            Self::Class(_, class) => {
                (class.ro.is_some() || class.is_meta()).then(|| class.is_meta())
            }
            Self::Outside(_, is_meta) => *is_meta,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_meta() == Some(true) { "metaclass" } else { "class" };
        match self {
            Self::Null => f.write_str("null"),
            Self::Class(_, class) => write!(
                f,
                "{kind} {} at {:#x}",
                class.known_name().unwrap_or("?".into()),
                class.address
            ),
            Self::Outside(name, _) => write!(f, "{kind} {name}"),
        }
    }
}

#[derive(Default)]
struct Graph<'a> {
    spaces: Vec<Space<'a>>,
    definitions: HashMap<String, Vec<(usize, Class)>>,
    /// The last class on the chain from each class met so far, which keeps long chains linear.
    ends: RefCell<HashMap<(usize, u64), Result<Target, Problem>>>,
}

impl Graph<'_> {
    fn check_all(&self, addresses: impl Iterator<Item = (usize, u64)>) -> GraphReport {
        let mut report = GraphReport::default();
        for (space, address) in addresses {
            report.classes += 1;
            match self.check(space, address) {
                Ok(Some(exit)) => *report.exits.entry(exit).or_default() += 1,
                Ok(None) => {}
                Err(problem) => {
                    let Space { location, reader, .. } = &self.spaces[space];
                    let class = reader.read(address).ok().and_then(|class| class.name);
                    report.failures.push(Finding {
                        location: location.clone(),
                        class,
                        address,
                        problem,
                    });
                }
            }
        }
        report
    }

    /// The first rule that a class breaks, or else where its chain leaves the given files.
    fn check(&self, space: usize, address: u64) -> Result<Option<String>, Problem> {
        let this = self.follow(space, &Pointer::Address(address), "the class list")?;
        let Target::Class(_, class) = &this else { return Ok(Some(this.to_string())) };
        if class.is_meta() {
            return broken("class", "it is listed as a class, but is a metaclass");
        }
        let isa = self.follow(space, &class.isa, "its isa")?;
        if matches!(isa, Target::Null)
            || isa.is_meta() == Some(false)
            || isa.is(&this) == Some(true)
        {
            return broken("metaclass", format!("its isa is {isa}, not a metaclass"));
        }
        let superclass = self.follow(space, &class.superclass, "its superclass")?;
        if superclass.is_meta() == Some(true) {
            return broken("superclass", format!("its superclass is {superclass}, not a class"));
        }
        let end = self.end_of_chain(space, class)?;
        let Target::Class(meta_space, metaclass) = &isa else { return Ok(Some(isa.to_string())) };
        let meta_superclass =
            self.follow(*meta_space, &metaclass.superclass, "its metaclass's superclass")?;
        let meta_isa = self.follow(*meta_space, &metaclass.isa, "its metaclass's isa")?;

        let parallel = match &superclass {
            // Swift fills in some superclasses at run time.
            Target::Null if class.expects_superclass() && class.is_swift() => {
                return Ok(Some("a superclass that Swift sets up".into()));
            }
            // A duplicate, such as a zombie class, shares the metaclass of its original.
            Target::Null if self.metaclass_of(&meta_superclass).is(&isa) == Some(true) => {
                meta_superclass.clone()
            }
            Target::Null => this.clone(),
            superclass => self.metaclass_of(superclass),
        };
        let both_swift = class.is_swift() && matches!(superclass, Target::Outside(..));
        if meta_superclass.is(&parallel) == Some(false) && !both_swift {
            return broken(
                "parallel",
                format!("its metaclass's superclass is {meta_superclass}, not {parallel}"),
            );
        }
        let (expected, exit) = match &end {
            Target::Class(..) => (self.metaclass_of(&end), None),
            // The root is out of sight, but a root metaclass is at least its own isa.
            _ => (self.metaclass_of(&meta_isa), Some(end.to_string())),
        };
        let is_root = match &meta_isa {
            Target::Outside(_, is_meta) if exit.is_some() => *is_meta != Some(false),
            _ => meta_isa.is(&expected) != Some(false),
        };
        if !is_root {
            return broken(
                "root-metaclass",
                format!("its metaclass's isa is {meta_isa}, not the root metaclass"),
            );
        }
        Ok(exit)
    }

    fn metaclass_of(&self, target: &Target) -> Target {
        match target {
            // If that isa is broken, its own class is reported.
            Target::Class(space, class) => {
                self.follow(*space, &class.isa, "").unwrap_or(Target::Outside(String::new(), None))
            }
            Target::Outside(name, is_meta) => Target::Outside(name.clone(), is_meta.map(|_| true)),
            Target::Null => Target::Null,
        }
    }

    fn follow(&self, space: usize, pointer: &Pointer, field: &str) -> Result<Target, Problem> {
        let Space { reader, class_mask, module, .. } = &self.spaces[space];
        let address = match pointer {
            Pointer::Null => return Ok(Target::Null),
            Pointer::Import(import) => {
                return Ok(self.resolve(*module, &import.symbol, import.library.as_deref()));
            }
            Pointer::Address(address) => *address,
        };
        if !address.is_multiple_of(reader.memory.pointer_size()) {
            return broken(
                "aligned",
                format!("{field} points to {address:#x}, which is not pointer-aligned"),
            );
        }
        match reader.read(address) {
            Ok(_) if class_mask.is_some_and(|mask| address & !mask != 0) => broken(
                "shiftcls",
                format!("{field} points to {address:#x}, which does not fit in shiftcls"),
            ),
            Ok(class) => Ok(Target::Class(space, class)),
            Err(Fault::Unmapped | Fault::DataUnmapped)
                if module.is_none() && is_usual_address(address) =>
            {
                Ok(Target::Outside(format!("at {address:#x}"), None))
            }
            Err(fault) => {
                broken("mapped", format!("{field} points to {address:#x}, which is {fault}"))
            }
        }
    }

    /// The definition that the linker or dyld would pick for an import, if it was given.
    fn resolve(&self, from: Option<&Module>, symbol: &str, library: Option<&str>) -> Target {
        let (name, is_meta) = imported_class(symbol);
        let supplies = |(space, _): &&(usize, Class)| {
            self.spaces[*space].module.zip(from).is_some_and(|(module, from)| {
                let install_name = module.image.header.install_name.as_deref();
                in_one_process(module, from)
                    && library.is_none_or(|library| install_name == Some(library))
            })
        };
        let mut found = self.definitions.get(&*name).into_iter().flatten().filter(supplies);
        match (found.next(), found.next()) {
            (Some((space, class)), None) if is_meta => self.metaclass_of_local(*space, class),
            (Some((space, class)), None) => Target::Class(*space, class.clone()),
            _ => Target::Outside(name.to_string(), (name != symbol).then_some(is_meta)),
        }
    }

    /// Follows no further import, so that two broken images cannot send this back and forth.
    fn metaclass_of_local(&self, space: usize, class: &Class) -> Target {
        let metaclass =
            class.isa.address().and_then(|address| self.spaces[space].reader.read(address).ok());
        metaclass.map_or(Target::Outside(String::new(), None), |metaclass| {
            Target::Class(space, metaclass)
        })
    }

    /// The root class, or the first superclass that is out of sight.
    fn end_of_chain(&self, mut space: usize, class: &Class) -> Result<Target, Problem> {
        let (mut class, mut path) = (class.clone(), HashSet::default());
        let end = loop {
            if let Some(end) = self.ends.borrow().get(&(space, class.address)) {
                break end.clone();
            }
            if !path.insert((space, class.address)) {
                break broken(
                    "chain-ends",
                    format!("its superclass chain loops at {}", Target::Class(space, class)),
                );
            }
            match self.follow(space, &class.superclass, "") {
                Ok(Target::Class(next_space, next)) if !next.is_meta() => {
                    (space, class) = (next_space, next)
                }
                Ok(Target::Null) if !class.expects_superclass() || class.is_realized() => {
                    break Ok(Target::Class(space, class));
                }
                Ok(outside @ Target::Outside(..)) => break Ok(outside),
                // That class has a failure of its own, or Swift sets its superclass up.
                _ => break Ok(Target::Outside(format!("above {}", class.display_name()), None)),
            }
        };
        self.ends.borrow_mut().extend(path.into_iter().map(|key| (key, end.clone())));
        end
    }

    fn duplicates(&self, modules: &[Module]) -> Vec<(String, Vec<String>)> {
        let mut duplicates = BTreeMap::new();
        for (name, places) in &self.definitions {
            let owners = || places.iter().map(|(space, _)| (*space, &modules[*space]));
            let has_twin = |(space, module): &(usize, &Module)| {
                owners().any(|(other, twin)| other != *space && in_one_process(module, twin))
            };
            let mut paths: Vec<_> =
                owners().filter(has_twin).map(|(_, module)| module.image.path.clone()).collect();
            paths.dedup();
            duplicates.extend((paths.len() > 1).then(|| (name.clone(), paths)));
        }
        duplicates.into_iter().collect()
    }
}

/// Slices for other CPUs or platforms, and an app and its extensions, never meet.
fn in_one_process(a: &Module, b: &Module) -> bool {
    let [a, b] = [a, b].map(|module| &module.image.header);

    a.cpu == b.cpu && a.platform == b.platform && !(a.is_executable() && b.is_executable())
}
