//! Working out a dump's runtime: from the user, else libobjc's symbols, else images and objects.

use foldhash::HashMap;

use super::{Class, MemoryReader, Reason, Runtime};
use crate::memory::{Dump, Memory, low_bits};
use crate::word::tagged::{Knowledge, Permutation, Scheme};
use crate::word::{CountRule, Family, Format, Hints, Layout, Os, Platform};

const MAC_ADDRESS_BITS: u32 = 47;
const DEVICE_ADDRESS_BITS: u32 = 36;
/// Recent devices have this many, though their classes stay within 36.
const LARGE_DEVICE_ADDRESS_BITS: u32 = 39;

/// What a sample of a dump's objects shows.
#[derive(Default)]
pub(crate) struct Evidence {
    /// Odd words that lead to a class.
    pub packed: Vec<u64>,
    /// Odd words that lead to a page of an image that the dump lacks.
    pub orphans: Vec<u64>,
    /// Classes, with their metaclasses.
    pub pairs: Vec<(Class, Class)>,
}

impl Evidence {
    /// Masks that need no knowledge of the layout: an address is no wider than the dump's highest.
    pub fn reader(dump: &Dump) -> MemoryReader<'_> {
        let bits = address_bits(dump);
        let class_bits =
            if bits > LARGE_DEVICE_ADDRESS_BITS { bits } else { bits.min(DEVICE_ADDRESS_BITS) };
        let pointer_mask = low_bits(bits.max(DEVICE_ADDRESS_BITS));
        MemoryReader { memory: &dump.memory, class_mask: low_bits(class_bits) & !7, pointer_mask }
    }

    /// With no packed isa whose class is in the dump, words that share a magic still show the layout.
    pub fn fall_back_on_orphans(&mut self) {
        for family in [Family::Arm64, Family::X86_64] {
            let layout = Layout::select(family, None);
            let with_magic = self.orphans.iter().copied().filter(|&it| layout.magic_matches(it));
            let with_magic = Vec::from_iter(with_magic);
            if self.packed.is_empty() && with_magic.len() > 2.max(self.orphans.len() / 2) {
                self.packed = with_magic;
            }
        }
    }

    /// Old runtimes pack every class's own isa. Later ones still pack a few, such as `NSProxy`'s,
    /// and they have flags in each class's cache.
    fn packs_classes(&self, reader: MemoryReader) -> bool {
        let is_old = |(class, metaclass): &&(Class, Class)| {
            class.has_packed_isa && reader.cache_flags_offset(metaclass).is_none()
        };
        2 * self.pairs.iter().filter(is_old).count() > self.pairs.len()
    }

    fn share(&self, test: impl Fn(u64) -> bool) -> (bool, Reason) {
        let (sampled, count) =
            (self.packed.len(), self.packed.iter().filter(|&&word| test(word)).count());
        let reason = Reason::Objects { agreeing: count.max(sampled - count), sampled };
        (2 * count > sampled, if sampled == 0 { Reason::Assumed } else { reason })
    }
}

/// Enough bits for the highest address: 33 on iOS 8, 36 to 39 on a device, or else a Mac's 47.
fn address_bits(dump: &Dump) -> u32 {
    let ends = dump
        .memory
        .regions()
        .iter()
        .map(|region| region.range().end - 1)
        .filter(|end| end >> MAC_ADDRESS_BITS == 0);
    let highest = ends.chain(dump.image_data().map(|range| range.end)).max().unwrap_or(0);
    match 64 - highest.leading_zeros() {
        ..=33 => 33,
        bits @ ..=LARGE_DEVICE_ADDRESS_BITS => bits.max(DEVICE_ADDRESS_BITS),
        _ => MAC_ADDRESS_BITS,
    }
}

/// libobjc's `objc_debug_` symbols, without that prefix.
struct DebugSymbols<'m>(HashMap<String, u64>, &'m Memory);

impl<'m> DebugSymbols<'m> {
    fn of(dump: &'m Dump) -> Self {
        let libobjc = dump.images.iter().filter(|image| image.name().starts_with("libobjc.A."));
        Self(
            libobjc.flat_map(|image| image.symbols(&dump.memory, "_objc_debug_")).collect(),
            &dump.memory,
        )
    }

    fn address(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied()
    }

    fn word(&self, name: &str) -> Option<u64> {
        self.1.u64(self.address(name)?)
    }

    /// A file has only the value from before the process started.
    fn live_word(&self, name: &str) -> Option<u64> {
        self.word(name)
            .filter(|_| self.address(name).is_some_and(|address| self.1.top_layer_holds(address)))
    }

    fn layout(&self) -> Option<&'static Layout> {
        let magic = (self.word("isa_magic_mask")?, self.word("isa_magic_value")?);
        Layout::ALL.into_iter().find(|layout| (layout.magic_mask, layout.magic_value) == magic)
    }

    /// No symbol states the rule, but this one came in the same release.
    fn count_rule(&self) -> Option<CountRule> {
        self.address("isa_magic_mask")?;
        Some(
            self.address("constant_cfstring_tag_bits")
                .map_or(CountRule::PlusOne, |_| CountRule::Whole),
        )
    }
}

/// The newest system that any image needs. With a system library's header, that is the one that ran.
fn images_os(dump: &Dump) -> Option<Os> {
    let all = || dump.images.iter().filter_map(|image| image.header.as_ref()?.minimum_os);
    // A simulator's process has some of its host's libraries, and an iOS app on a Mac has all.
    let platform = [Platform::Simulator, Platform::MacOs]
        .into_iter()
        .find(|&platform| all().any(|os| os.platform == platform));
    let by_path = dump
        .images
        .iter()
        .any(|image| image.path.as_ref().is_some_and(|path| path.contains(".simruntime/")));
    let newest = all()
        .filter(|os| {
            platform.is_none_or(|platform| os.platform == platform) && os.version.is_some()
        })
        .max_by_key(|os| os.version);
    newest.or(by_path.then_some(Os { platform: Platform::Simulator, version: None }))
}

impl Runtime {
    pub(crate) fn infer(dump: &Dump, hints: Hints, evidence: &Evidence) -> Self {
        let (symbols, os) = (DebugSymbols::of(dump), images_os(dump));
        let bits = address_bits(dump).max(dump.address_bits.unwrap_or(0));
        let (layout, mut layout_reason) = choose_layout(dump, hints, &symbols, evidence);
        let platform = hints.os.map(|os| os.platform).unwrap_or(match os {
            Some(os) if !os.platform.is_device() => os.platform,
            _ if bits > LARGE_DEVICE_ADDRESS_BITS || layout.family == Family::X86_64 => {
                Platform::MacOs
            }
            _ => Platform::Ios,
        });
        let (rule, rule_reason) = choose_rule(dump, layout, hints, &symbols, os, evidence);
        let layout =
            if layout.count_rule == rule { layout } else { Layout::with_rule(layout.family, rule) };
        let mut format = Format::new(layout, platform);
        // A simulator never signs, but no class lies above a Mac's addresses.
        format.class_mask &= Format::MACOS_CLASS_MASK;
        if let Some(mask) =
            symbols.word("isa_class_mask").filter(|_| layout_reason == Reason::Symbols)
        {
            format.class_mask = mask & layout.isa_mask & Format::MACOS_CLASS_MASK;
        }

        let raw_only = raw_only_reason(dump, layout.family, hints.os.or(os), &symbols, evidence);
        layout_reason = raw_only.unwrap_or(layout_reason);
        let scheme = match (layout.family, rule) {
            (Family::X86_64, _) if platform == Platform::Simulator => Scheme::Msb,
            (Family::X86_64, _) => Scheme::Lsb,
            (_, CountRule::PlusOne) => Scheme::Msb,
            (_, CountRule::Whole) => Scheme::Split,
        };
        // A device's mask keeps so few bits that random words hit a class now and then. In a
        // process that does not sign, a signature gives those away.
        let unsigned =
            evidence.packed.iter().filter(|&&word| word & format.signature_mask() == 0).count();
        let signs = !platform.is_device() || 50 * unsigned <= 49 * evidence.packed.len();
        Self {
            format,
            packs_isa: raw_only.is_none(),
            layout_reason,
            rule_reason,
            tagged: Knowledge {
                scheme: Some(scheme),
                obfuscator: symbols.live_word("taggedpointer_obfuscator"),
                permutation: symbols
                    .live_word("tag60_permutations")
                    .and_then(|order| Permutation::new(order.to_le_bytes())),
                pair: None,
                os: hints.os,
            },
            pointer_mask: low_bits(if platform.is_device() {
                address_bits(dump).max(DEVICE_ADDRESS_BITS)
            } else {
                MAC_ADDRESS_BITS
            }),
            unsigned_bits: if signs { 0 } else { format.signature_mask() },
            tagged_classes: ["taggedpointer_classes", "taggedpointer_ext_classes"]
                .map(|name| symbols.address(name)),
            side_tables: symbols.address("side_tables_map"),
        }
    }
}

fn choose_layout(
    dump: &Dump,
    hints: Hints,
    symbols: &DebugSymbols,
    evidence: &Evidence,
) -> (&'static Layout, Reason) {
    let select = |family| Layout::select(family, hints.os);
    if let Some(family) = hints.layout {
        return (select(family), Reason::Given);
    }
    if let Some(layout) = symbols.layout() {
        return (layout, Reason::Symbols);
    }
    if dump.cpu.is_some_and(|cpu| cpu.is_intel()) {
        return (select(Family::X86_64), Reason::Cpu);
    }
    // An iOS 8 word has the later magic too, but no later dump ends below 8 GiB with that class bit set.
    let ios8 = (address_bits(dump) == 33).then_some(&Layout::ARM64_IOS8);
    let intel = dump.cpu.is_none().then(|| select(Family::X86_64));
    for layout in [intel, ios8, Some(select(Family::Arm64))].into_iter().flatten() {
        if let (true, reason) = evidence.share(|word| layout.magic_matches(word)) {
            return (layout, reason);
        }
    }
    (select(Family::Arm64e), evidence.share(|word| select(Family::Arm64).magic_matches(word)).1)
}

fn choose_rule(
    dump: &Dump,
    layout: &Layout,
    hints: Hints,
    symbols: &DebugSymbols,
    os: Option<Os>,
    evidence: &Evidence,
) -> (CountRule, Reason) {
    let reader = Evidence::reader(dump);
    let newer = Layout::with_rule(layout.family, CountRule::Whole);
    let older = Layout::with_rule(layout.family, CountRule::PlusOne);
    if hints.os.is_some_and(|os| os.version.is_some()) {
        (Layout::select(layout.family, hints.os).count_rule, Reason::Given)
    } else if let Some(rule) = symbols.count_rule() {
        (rule, Reason::Symbols)
    } else if newer == older {
        (CountRule::Whole, Reason::Cpu)
    } else if evidence.packs_classes(reader) {
        (CountRule::PlusOne, Reason::Classes)
    } else if evidence.pairs.iter().any(|(class, metaclass)| reader.is_recent(class, metaclass)) {
        (CountRule::Whole, Reason::Classes)
    } else if let Some(os) = os.filter(|os| os.version.is_some() && !os.is_before_ios(14)) {
        (CountRule::Whole, Reason::Images(os))
    } else {
        // Most objects have one owner. Under the newer rule, the older form of that says dead,
        // and the older form of dead is never seen.
        let (is_older, reason) =
            evidence.share(|word| newer.is_deallocating(word) || older.is_deallocating(word));
        (if is_older { CountRule::PlusOne } else { CountRule::Whole }, reason)
    }
}

/// How it is known that the process has no packed isa, if it has none.
fn raw_only_reason(
    dump: &Dump,
    family: Family,
    os: Option<Os>,
    symbols: &DebugSymbols,
    evidence: &Evidence,
) -> Option<Reason> {
    let reader = Evidence::reader(dump);
    let root_needs_raw = |(class, metaclass): &(Class, Class)| {
        class.name.as_deref() == Some("NSObject") && reader.instances(class, metaclass).need_raw_isa
    };
    // Built without nonpointer isa, a runtime has no use for the flag and packs no class.
    let unflagged = |(class, metaclass): &(Class, Class)| {
        !class.has_packed_isa && reader.cache_flags_offset(metaclass).is_none()
    };
    if symbols.word("isa_magic_value") == Some(0) {
        Some(Reason::Symbols)
    } else if evidence.pairs.iter().any(root_needs_raw) {
        Some(Reason::Classes)
    } else if !evidence.packed.is_empty() {
        None
    } else if let Some(os) =
        os.filter(|os| family == Family::X86_64 && os.platform == Platform::Simulator)
    {
        Some(Reason::Images(os))
    } else {
        (!evidence.pairs.is_empty() && evidence.pairs.iter().all(unflagged))
            .then_some(Reason::Classes)
    }
}
