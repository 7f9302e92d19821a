//! Naming a class by the symbol that the compiler gave it.

use crate::memory::Dump;
use crate::runtime::Class;

/// What comes before a class's name in its symbol.
pub(in crate::runtime) const CLASS_PREFIX: &str = "_OBJC_CLASS_$_";

/// Gives `class` a name, if it has none and a symbol has one. Xcode's copies of a device's
/// libraries have nothing else to go by.
pub(crate) fn name_by_symbol(dump: &Dump, class: &mut Class) {
    if class.name.is_none() {
        class.name = dump
            .symbols_starting_at(class.address)
            .find_map(|symbol| symbol.strip_prefix(CLASS_PREFIX).map(String::from));
    }
}
