//! Following isa and superclass links, within a dump or from image to image.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::problem::{ClassField, Mention, Problem, Whereabouts};
use super::read::imported_class;
use crate::memory::{Import, Pointer};
use crate::runtime::{Class, Fault, MemoryReader, Module, ModuleSet};
use crate::word::is_usual_address;

/// One image or dump, in which addresses have a meaning.
pub struct Space<'a> {
    pub location: String,
    pub reader: MemoryReader<'a>,
    /// The bits that a packed isa has for a class, if any is packed.
    pub class_mask: Option<u64>,
    /// `None` for a dump.
    pub module: Option<&'a Module>,
}

impl Space<'_> {
    /// A dump may lack any page. The file beneath it is no stand-in, because it shows a class as it
    /// was before the runtime linked it.
    fn lacks_class_at(&self, address: u64) -> bool {
        const BITS: u64 = 0x20;
        let holds = |offset| self.reader.memory.top_layer_holds(address + offset);
        self.module.is_none() && is_usual_address(address) && !(holds(0) && holds(BITS))
    }
}

/// Where an isa or superclass field leads.
#[derive(Clone)]
pub enum Link {
    Null,
    /// With the index of its space.
    Class(usize, Class),
    /// A class that is out of sight, and whether it is a metaclass if that is known.
    Unseen(Whereabouts, Option<bool>),
}

impl Link {
    const UNKNOWN: Self = Self::Unseen(Whereabouts::Imported(String::new()), None);

    /// Whether both are the same class. `None` when that cannot be told.
    pub fn is(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Class(a, first), Self::Class(b, second)) => {
                Some((a, first.address) == (b, second.address))
            }
            (Self::Unseen(first, Some(a)), Self::Unseen(second, Some(b))) => {
                Some((first, a) == (second, b))
            }
            (Self::Null, _) | (_, Self::Null) => Some(false),
            _ => None,
        }
    }

    pub fn is_meta(&self) -> Option<bool> {
        match self {
            Self::Null => None,
            Self::Class(_, class) => {
                (class.ro.is_some() || class.is_meta()).then(|| class.is_meta())
            }
            Self::Unseen(_, is_meta) => *is_meta,
        }
    }

    pub fn mention(&self) -> Mention {
        let place = match self {
            Self::Null => Whereabouts::Null,
            Self::Class(_, class) => {
                Whereabouts::Read(class.address, class.known_name().map(String::from))
            }
            Self::Unseen(place, _) => place.clone(),
        };
        Mention { is_meta: self.is_meta() == Some(true), place }
    }
}

pub struct ClassGraph<'a> {
    pub spaces: Vec<Space<'a>>,
    /// The same images as `spaces`, in the same order. Empty for a dump.
    pub modules: ModuleSet<'a>,
    /// The end of the chain from each class met so far, so that a long chain is walked once.
    ends: RefCell<HashMap<(usize, u64), Result<Link, Problem>>>,
}

impl<'a> ClassGraph<'a> {
    pub fn new(spaces: Vec<Space<'a>>, modules: &'a [Module]) -> Self {
        Self { spaces, modules: ModuleSet::new(modules), ends: RefCell::default() }
    }

    /// Where `pointer` leads. `field` names it if it breaks a rule.
    pub fn follow(
        &self,
        index: usize,
        pointer: &Pointer,
        field: ClassField,
    ) -> Result<Link, Problem> {
        let space = &self.spaces[index];
        let address = match pointer {
            Pointer::Null => return Ok(Link::Null),
            Pointer::Import(import) => return Ok(self.resolve(space.module, import)),
            Pointer::Address(address) => *address,
        };
        let unseen = || Ok(Link::Unseen(Whereabouts::Missing(address), None));
        if !address.is_multiple_of(space.reader.memory.pointer_size()) {
            return Err(Problem::Misaligned(field, address));
        }
        match space.reader.read(address) {
            _ if space.lacks_class_at(address) => unseen(),
            Ok(_) if space.class_mask.is_some_and(|mask| address & !mask != 0) => {
                Err(Problem::TooWide(field, address))
            }
            Ok(class) => Ok(Link::Class(index, class)),
            Err(Fault::DataUnmapped) if space.module.is_none() => unseen(),
            Err(fault) => Err(Problem::Unreadable(field, address, fault)),
        }
    }

    fn resolve(&self, from: Option<&Module>, import: &Import) -> Link {
        let (name, is_meta) = imported_class(&import.symbol);
        match from.and_then(|from| self.modules.definition(from, import)) {
            // This follows no further import, so two broken images cannot send it back and forth.
            Some((index, class)) if is_meta => (class.isa.address())
                .and_then(|address| self.spaces[index].reader.read(address).ok())
                .map_or(Link::UNKNOWN, |metaclass| Link::Class(index, metaclass)),
            Some((index, class)) => Link::Class(index, class),
            None => Link::Unseen(
                Whereabouts::Imported(name.to_string()),
                (name != import.symbol).then_some(is_meta),
            ),
        }
    }

    pub fn metaclass_of(&self, link: &Link) -> Link {
        match link {
            // A broken isa is reported for its own class, and not again here.
            Link::Class(index, class) => {
                self.follow(*index, &class.isa, ClassField::Isa).unwrap_or(Link::UNKNOWN)
            }
            Link::Unseen(place, is_meta) => Link::Unseen(place.clone(), is_meta.map(|_| true)),
            Link::Null => Link::Null,
        }
    }

    /// The root class, or the first superclass that is out of sight.
    pub fn end_of_chain(&self, mut index: usize, class: &Class) -> Result<Link, Problem> {
        let (mut class, mut path) = (class.clone(), HashSet::default());
        let end = loop {
            if let Some(end) = self.ends.borrow().get(&(index, class.address)) {
                break end.clone();
            }
            if !path.insert((index, class.address)) {
                break Err(Problem::ChainLoops(Link::Class(index, class).mention()));
            }
            match self.follow(index, &class.superclass, ClassField::Superclass) {
                Ok(Link::Class(next_index, next)) if !next.is_meta() => {
                    (index, class) = (next_index, next)
                }
                Ok(Link::Null) if !class.expects_superclass() || class.is_realized() => {
                    break Ok(Link::Class(index, class));
                }
                Ok(unseen @ Link::Unseen(..)) => break Ok(unseen),
                // That class has a failure of its own, or has not been given its superclass.
                _ => break Ok(Link::Unseen(Whereabouts::Above(class.display_name().into()), None)),
            }
        };
        self.ends.borrow_mut().extend(path.into_iter().map(|key| (key, end.clone())));
        end
    }
}
