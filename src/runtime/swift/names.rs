//! The names of Swift classes, where the Objective-C runtime has none or a poorer one.

use super::descriptor::Records;
use super::mangling::type_of_symbol;
use super::metadata::{Imports, Metadata};
use super::model::{Sort, Type};
use super::old_mangling::{demangle, is_plain_class};
use crate::runtime::Reader;

/// The name of the Swift class at `class` from its descriptor and generic arguments.
/// `None` if `runtime_name` says as much.
pub(in crate::runtime) fn class_name(
    reader: Reader,
    class: u64,
    runtime_name: Option<&str>,
) -> Option<String> {
    if runtime_name.is_some_and(is_plain_class) {
        return None;
    }
    let records = Records::new(reader);
    let named =
        Type::from(Metadata { records: &records, imports: &Imports::default() }.class(class)?);
    let name = named.named().map(|_| named.to_string())?;
    let is_partial = !named.is_known() || name.contains('?');
    let runtime_knows_more = || runtime_name.is_some_and(|mangled| demangle(mangled) != mangled);
    (!is_partial || !runtime_knows_more()).then_some(name)
}

/// The runtime name behind a top-level class's metadata (`N`) or metaclass (`Mm`) symbol, and
/// whether it is the metaclass.
pub(in crate::runtime) fn class_of_symbol(symbol: &str) -> Option<(String, bool)> {
    let is_meta = symbol.ends_with("Mm");
    let class = type_of_symbol(symbol, if is_meta { "Mm" } else { "N" })?;
    let named = class.named().filter(|named| named.sort == Sort::Class)?;
    let [module, class] = &named.path[..] else { return None };
    let counted = |name: &str| format!("{}{name}", name.len());
    let module = if module.name == "Swift" { "s".into() } else { counted(&module.name) };
    class.arguments.is_empty().then(|| (format!("_TtC{module}{}", counted(&class.name)), is_meta))
}
