//! The names of Swift classes, where the Objective-C runtime has none or a poorer one.

use super::descriptor::Records;
use super::imports::Imports;
use super::mangling::type_of_symbol;
use super::metadata::Metadata;
use super::model::{Sort, Type};
use super::old_mangling::{demangle, is_plain_class};
use crate::runtime::Reader;

/// Enough for the longest names that SwiftUI makes.
const NAME_BUDGET: usize = 1 << 19;

/// The name of the Swift class at `class` from its descriptor and generic arguments.
/// `None` if `runtime_name` says as much.
pub(in crate::runtime) fn class_name(
    reader: Reader,
    class: u64,
    runtime_name: Option<&str>,
) -> Option<String> {
    name_with(reader, &Imports::default(), class, runtime_name)
}

/// The same, where `imports` name what lies in libraries that are out of sight.
pub(super) fn name_with(
    reader: Reader,
    imports: &Imports,
    class: u64,
    runtime_name: Option<&str>,
) -> Option<String> {
    if runtime_name.is_some_and(is_plain_class) {
        return None;
    }
    let records = Records::with_budget(reader, NAME_BUDGET);
    let named = Type::from(Metadata { records: &records, imports }.class(class)?);
    let runtime_knows_all = || runtime_name.is_some_and(|mangled| demangle(mangled) != mangled);
    named.named().filter(|_| named.is_known() || !runtime_knows_all()).map(|_| named.to_string())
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
