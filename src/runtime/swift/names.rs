//! The names of Swift classes, where the Objective-C runtime has none or a poorer one.

use super::descriptor::Records;
use super::metadata::Metadata;
use super::model::Type;
use super::old_mangling::{demangle, is_plain_class};
use super::symbols::Imports;
use crate::runtime::MemoryReader;

/// Enough for the longest names that SwiftUI makes.
const NAME_BUDGET: usize = 1 << 19;

/// The name of the Swift class at `class` from its descriptor and generic arguments.
/// `None` if `runtime_name` says as much.
pub(in crate::runtime) fn class_name(
    reader: MemoryReader,
    class: u64,
    runtime_name: Option<&str>,
) -> Option<String> {
    name_with(reader, &Imports::default(), class, runtime_name)
}

/// The same, where `imports` name what lies in libraries that are out of sight.
pub(super) fn name_with(
    reader: MemoryReader,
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
