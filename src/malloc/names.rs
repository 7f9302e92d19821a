//! The zones' names, which say whose they are.

use super::record::Record;
use crate::memory::Dump;

/// The zones whose owners hold blocks by packed pointers or offsets, which no scan can follow.
/// Each has the start of its name, and the library whose constant that name is.
const ROOT_ZONES: [(&str, &str); 2] =
    [("AttributeGraph", "AttributeGraph"), ("WebKit Malloc", "JavaScriptCore")];

/// The name of one zone.
#[derive(Debug)]
pub(crate) struct ZoneName {
    /// The zone's address.
    pub zone: u64,
    /// Where the text is: in an image, or in a block that only the zone holds.
    pub address: u64,
    /// If every block of the zone is a root, what such zones are called.
    pub root_zone: Option<&'static str>,
}

impl ZoneName {
    pub(super) fn read(dump: &Dump, zone: Record) -> Self {
        let address = zone.u64(0x48);
        let text = dump.memory.string(address);
        let is_named = |(name, library): &(&str, &str)| match &text {
            Some(text) => text.starts_with(name),
            // A default core lacks the libraries' constants, but says whose they are.
            None => dump.image_at(address).is_some_and(|image| image.name() == *library),
        };
        let root_zone = ROOT_ZONES.into_iter().find(is_named).map(|(name, _)| name);
        Self { zone: zone.address, address, root_zone }
    }
}
