//! The constants of the runtime's `isa.h`, by name and by value.

use std::fmt;
use std::sync::LazyLock;

use super::{Family, FieldName, Format, Layout};

/// One constant of one layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant {
    /// Its name in the header, such as `ISA_MASK`.
    pub name: &'static str,
    /// The newest variant that gives it this value.
    pub layout: &'static Layout,
    /// Its value.
    pub value: u64,
}

static ALL: LazyLock<Vec<Constant>> = LazyLock::new(|| {
    let newest = Family::ALL.map(|family| Layout::select(family, None));
    let mut all = Vec::new();
    for layout in newest.into_iter().chain([&Layout::ARM64_IOS8]) {
        all.extend(layout.constants());
        // On iOS 8 it is the same, and the watch's is too ordinary a number to name.
        if let Some(extra_rc) = layout.field(FieldName::ExtraRc)
            && layout.bits() == 64
            && *layout != Layout::ARM64_IOS8
        {
            all.push(Constant { name: "RC_ONE", layout, value: 1 << extra_rc.low() });
        }
    }
    let layout = Layout::select(Family::Arm64e, None);
    let without_signature = [Format::MACOS_CLASS_MASK, Format::DEVICE_CLASS_MASK];
    all.extend(without_signature.map(|value| Constant { name: "ISA_MASK_NOSIG", layout, value }));
    all
});

impl Constant {
    /// Every constant that has this value.
    pub fn with_value(value: u64) -> impl Iterator<Item = Self> {
        ALL.iter().copied().filter(move |constant| constant.value == value)
    }

    /// Whether `name` is one of those that [`Layout::constants`] gives.
    pub fn is_name(name: &str) -> bool {
        name.starts_with("ISA_")
            && Layout::ALL.iter().flat_map(|layout| layout.constants()).any(|it| it.name == name)
    }
}

impl Layout {
    /// The class mask, the magic's mask and the magic's value.
    pub fn constants(&'static self) -> [Constant; 3] {
        let [mask, magic_mask, magic_value] = match self.family {
            Family::Indexed => ["ISA_INDEX_MASK", "ISA_INDEX_MAGIC_MASK", "ISA_INDEX_MAGIC_VALUE"],
            _ => ["ISA_MASK", "ISA_MAGIC_MASK", "ISA_MAGIC_VALUE"],
        };
        [(mask, self.isa_mask), (magic_mask, self.magic_mask), (magic_value, self.magic_value)]
            .map(|(name, value)| Constant { name, layout: self, value })
    }

    /// The newest variant that gives each of these names that value.
    pub fn with_constants(definitions: &[(String, u64)]) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|layout| {
            definitions.iter().all(|(name, value)| {
                layout.constants().iter().any(|it| (it.name, it.value) == (name, *value))
            })
        })
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place = match (self.layout.family, self.value) {
            (Family::Arm64e, Format::MACOS_CLASS_MASK) => " on a Mac",
            (Family::Arm64e, Format::DEVICE_CLASS_MASK) => " on a device",
            _ => "",
        };
        write!(f, "{} of {}{place}", self.name, self.layout)
    }
}
