//! A few words for a place, or for what a word refers to.

use objc_isa::heap::{State, Target};
use objc_isa::memory::Place;
use objc_isa::runtime::Class;

use crate::report::word::tagged;

pub fn place(place: Place) -> String {
    match place {
        Place::Image { image, segment, section: Some(section) } => {
            format!("{} {segment},{section}", image.name())
        }
        Place::Image { image, segment, section: None } => format!("{} {segment}", image.name()),
        Place::SharedCache => "the shared cache".into(),
        Place::Stack(thread) => format!("the stack of thread {thread}"),
        Place::Heap => "the heap".into(),
        Place::Absent => "memory that is not in the dump".into(),
    }
}

/// A class's name for a sentence about one of its instances.
pub fn instance_of(class: &Class) -> String {
    class.known_name().map_or_else(|| format!("instance of {}", class.display_name()), String::from)
}

pub fn target(target: &Target) -> String {
    match target {
        Target::Nil => "nil".into(),
        Target::Object(object, offset) => {
            let state = if object.state == State::Live {
                String::new()
            } else {
                format!("{} ", object.state.name())
            };
            let name = instance_of(object.class);
            match (offset, object.class.instance_size) {
                (0, _) => format!("{state}{name}"),
                (_, Some(_)) => format!("{offset} bytes into {state}{name} {:#x}", object.address),
                (_, None) => format!(
                    "{offset} bytes after {state}{name} {:#x}, whose size is unknown",
                    object.address
                ),
            }
        }
        Target::Static(_, Some(text)) => format!("constant string @{text:?}"),
        Target::Static(class, None) => format!("static {}", instance_of(class)),
        Target::Class(class) => format!(
            "{} {}",
            if class.is_meta() { "metaclass" } else { "class" },
            class.known_name().unwrap_or("with no name".into())
        ),
        Target::Isa(class) => format!("isa of {}", instance_of(class)),
        Target::Tagged(class, reading) => {
            let class = class
                .as_ref()
                .map(|class| format!(" ({})", class.display_name()))
                .unwrap_or_default();
            tagged::summary(reading) + &class
        }
        Target::Other(other) => format!("in {}", place(*other)),
    }
}

/// The JSON names for what a word refers to: its kind, and its class.
pub fn kind_and_class<'a>(target: &'a Target) -> (&'static str, Option<&'a Class>) {
    match target {
        Target::Nil => ("nil", None),
        Target::Object(object, 0) => ("object", Some(object.class)),
        Target::Object(object, _) => ("interior", Some(object.class)),
        Target::Static(class, _) => ("static", Some(class)),
        Target::Class(class) => (if class.is_meta() { "metaclass" } else { "class" }, Some(class)),
        Target::Isa(class) => ("isa", Some(class)),
        Target::Tagged(class, _) => ("tagged", class.as_ref()),
        Target::Other(Place::Absent) => ("absent", None),
        Target::Other(_) => ("memory", None),
    }
}
