//! What Core Foundation's image says that its classes do not.

use crate::memory::Dump;

/// Facts about the Core Foundation that one process had loaded.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Library {
    /// `CFNumber` had other type codes before iOS 11 and macOS 10.13.
    pub(super) has_old_numbers: bool,
    /// The address of `@YES`.
    pub(super) true_address: Option<u64>,
    /// The address of the global that points to the main run loop.
    pub main_run_loop: Option<u64>,
}

impl Library {
    pub fn of(dump: &Dump) -> Self {
        let Some(image) = dump.images.iter().find(|image| image.name() == "CoreFoundation") else {
            return Self::default();
        };
        let release = image.header.as_ref().and_then(|header| header.minimum_os);
        let find = |name| image.symbols(&dump.memory, name).first().map(|&(_, address)| address);
        Self {
            has_old_numbers: release.is_some_and(|os| os.is_before_ios(11)),
            true_address: find("___kCFBooleanTrue"),
            main_run_loop: find("_CFRunLoopGetMain.__main"),
        }
    }
}
