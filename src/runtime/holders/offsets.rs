//! The run loop's and libdispatch's objects, which declare no ivars.
//!
//! The offsets are iOS 14's. Each reader first checks that the words are what their names say, and
//! gives nothing otherwise. They only name references: the blocks are still scanned whole.

use std::time::Duration;

use super::{Detail, Family};
use crate::runtime::{Block, CF_TYPE, Process};

/// Core Foundation's type IDs.
const RUN_LOOP: u64 = 0x2b;
const RUN_LOOP_MODE: u64 = 0x2c;
const RUN_LOOP_OBSERVER: u64 = 0x2d;
/// What `dispatch_block_create` puts first among a block's captures.
const WORK_ITEM_MAGIC: u64 = 0xd159_b10c;
/// The kind of a Swift task's metadata.
const TASK_METADATA: u64 = 0x503;
/// The longest selector or label that is believed.
const MAX_NAME: usize = 256;

/// What the words of such an object say.
#[derive(Clone, Debug, Default)]
pub struct Inside {
    /// What it is, if its class does not say.
    pub name: Option<&'static str>,
    /// The object that it is a private part of.
    pub owner: Option<u64>,
    /// The address and the name of each reference that it has, in itself or in such a part.
    pub slots: Vec<(u64, &'static str)>,
    pub details: Vec<Detail>,
}

impl Inside {
    fn named(name: &'static str) -> Self {
        Self { name: Some(name), ..Self::default() }
    }
}

impl Process {
    /// For the block at `address`, with the name of its class if it is an object.
    pub fn inside(&self, class: Option<&str>, address: u64) -> Option<Inside> {
        let it = Struct { process: self, address };
        match class {
            None => it.source_refs().or_else(|| it.task()),
            Some("__NSCFTimer") => it.timer(),
            Some(CF_TYPE) => it.run_loop().or_else(|| it.mode()).or_else(|| it.observer()),
            Some("OS_dispatch_source") => it.source(),
            Some("OS_dispatch_group") => it.group(),
            Some("OS_dispatch_queue_serial" | "OS_dispatch_queue_concurrent") => it.queue(),
            Some(name) if Block::is_class(name) => it.work_item(),
            Some(_) => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Struct<'p> {
    process: &'p Process,
    address: u64,
}

impl Struct<'_> {
    fn slot(self, offset: u64) -> u64 {
        self.address.wrapping_add(offset)
    }

    fn word(self, offset: u64) -> Option<u64> {
        self.process.dump.memory.u64(self.slot(offset))
    }

    fn follow(self, offset: u64) -> Option<Self> {
        Some(Self { address: self.process.reader().follow(self.slot(offset))?, ..self })
    }

    fn leads_to(self, offset: u64, other: Self) -> bool {
        self.follow(offset).is_some_and(|it| it.address == other.address)
    }

    fn text(self, offset: u64) -> Option<String> {
        let text = self.process.reader().string_at(self.slot(offset))?;
        let is_text = !text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
        (is_text && (1..MAX_NAME).contains(&text.len())).then_some(text)
    }

    fn class_name(self) -> Option<String> {
        self.process.class(self.word(0)? & self.process.reader().class_mask)?.name
    }

    fn is_in_image(self) -> bool {
        self.process.dump.image_at(self.address).is_some()
    }

    fn symbol(self) -> Option<String> {
        self.process.symbol_before(self.address).filter(|it| it.offset == 0).map(|it| it.name)
    }

    fn has_type_id(self, id: u64) -> bool {
        self.word(8).is_some_and(|info| info >> 8 & 0x3ff == id)
    }

    fn run_loop(self) -> Option<Inside> {
        let is_set =
            |at| self.follow(at).and_then(Self::class_name).is_some_and(|it| it == "__NSCFSet");
        (self.has_type_id(RUN_LOOP) && is_set(112) && is_set(136))
            .then(|| Inside::named("CFRunLoop"))
    }

    fn mode(self) -> Option<Inside> {
        let name = self.has_type_id(RUN_LOOP_MODE).then(|| self.follow(80)?.class_name())??;
        name.ends_with("String").then(|| Inside::named("CFRunLoopMode"))
    }

    /// From the word at `offset`, if that is null or a run loop.
    fn scheduling(self, offset: u64) -> Option<Vec<Detail>> {
        if self.word(offset)? == 0 {
            return Some(vec![Detail::Scheduled(false)]);
        }
        let run_loop = self.follow(offset).filter(|it| it.run_loop().is_some())?;
        let main = self.process.core_foundation.main_run_loop;
        let is_main = main.is_some_and(|address| Self { address, ..self }.leads_to(0, run_loop));
        Some(
            [Detail::Scheduled(true)]
                .into_iter()
                .chain(is_main.then_some(Detail::OnMainRunLoop))
                .collect(),
        )
    }

    fn observer(self) -> Option<Inside> {
        let callout = self.follow(112).filter(|it| it.is_in_image())?;
        let activities = self.word(96).filter(|_| self.has_type_id(RUN_LOOP_OBSERVER))?;
        let details = [Detail::Activities(activities)].into_iter().chain(self.scheduling(80)?);
        Some(Inside {
            slots: vec![(self.slot(128), "context")],
            details: callout.symbol().map(Detail::Function).into_iter().chain(details).collect(),
            ..Inside::named("CFRunLoopObserver")
        })
    }

    fn timer(self) -> Option<Inside> {
        let callout = self.follow(144).filter(|it| it.is_in_image())?;
        // A pointer or a count, read as a double, is not normal.
        let seconds =
            |at| self.word(at).map(f64::from_bits).filter(|&it| it == 0.0 || it.is_normal());
        let (_fire_date, interval) = (seconds(104)?, seconds(112)?);
        let interval = Duration::try_from_secs_f64(interval).ok()?;
        let (scheduling, mut inside) = (self.scheduling(88)?, Inside::default());
        inside.details.push(Detail::Repeats(!interval.is_zero()));
        inside.details.extend((!interval.is_zero()).then_some(Detail::Interval(interval)));

        let is_foundations = |info: Self| match callout.symbol() {
            Some(symbol) => symbol == "__NSFireTimer",
            None => info.word(0).is_some_and(|count| count < 0x1000) && info.text(16).is_some(),
        };
        match self.follow(160) {
            Some(info) if info.leads_to(32, self) && info.word(0) != Some(0) => {
                inside.slots = vec![(info.slot(0), "performer"), (info.slot(16), "performer")];
                inside.details.extend(info.text(8).map(Detail::Selector));
            }
            Some(info) if is_foundations(info) => {
                let target = info.follow(8).and_then(Self::class_name);
                let has_block = target.is_some_and(|it| Family::of(&it) == Some(Family::Helper));
                let name = if has_block { "block" } else { "target" };
                inside.slots = vec![(info.slot(8), name), (info.slot(24), "userInfo")];
                inside.details.extend(info.text(16).filter(|_| !has_block).map(Detail::Selector));
            }
            _ => {}
        }
        inside.details.extend(scheduling);
        Some(inside)
    }

    /// A source and its refs point to each other, the refs with every bit inverted.
    fn refs(self) -> Option<Self> {
        self.follow(88).filter(|refs| refs.word(8) == Some(!self.address))
    }

    fn source_refs(self) -> Option<Inside> {
        let source = Self { address: !self.word(8)?, ..self };
        source
            .leads_to(88, self)
            .then(|| Inside { owner: Some(source.address), ..Inside::default() })
    }

    fn source(self) -> Option<Inside> {
        let refs = self.refs()?;
        // A handler is a continuation, which starts with a few flags and has a function.
        let handler = |at| {
            let has_function = |it: &Self| it.follow(32).is_some_and(Self::is_in_image);
            refs.follow(at).filter(|it| it.word(0) < Some(0x1000) && has_function(it))
        };
        let kind = refs.follow(0).and_then(Self::symbol).unwrap_or_default();
        let is_timer = kind.starts_with("_dispatch_source_type_timer");
        let mut inside = Inside::default();
        if let Some(event) = handler(40) {
            let name = match is_timer {
                true => "timerHandler",
                false if event.leads_to(48, self) => "after",
                false => "eventHandler",
            };
            inside.slots.push((event.slot(40), name));
            inside.slots.extend(handler(48).map(|it| (it.slot(40), "cancelHandler")));
        }
        // The interval is in the ticks of a clock whose rate no dump has.
        let interval = refs.word(96).filter(|_| is_timer);
        inside.details.extend(interval.map(|it| Detail::Repeats(it < i64::MAX as u64)));
        Some(inside)
    }

    /// Both ends of a list of continuations, if it is empty or ends where it says.
    fn list(self, head: u64, tail: u64, name: &'static str) -> Option<Inside> {
        let slots = match (self.follow(head), self.follow(tail)) {
            (None, None) => Vec::new(),
            (Some(_), Some(last)) if last.word(16)? == 0 => {
                vec![(self.slot(head), name), (self.slot(tail), name)]
            }
            _ => return None,
        };
        Some(Inside { slots, ..Inside::default() })
    }

    fn group(self) -> Option<Inside> {
        self.list(56, 64, "notify")
    }

    fn queue(self) -> Option<Inside> {
        let mut inside = self.list(104, 48, "items")?;
        if let Some(label) = self.text(72) {
            inside.details.push(Detail::Name(label));
            // The top six bits of its state count the suspensions.
            inside.details.extend((self.word(56)? >> 58 != 0).then_some(Detail::Suspended));
        }
        Some(inside)
    }

    fn work_item(self) -> Option<Inside> {
        (self.word(32)? == WORK_ITEM_MAGIC).then(|| Inside::named("DispatchWorkItem"))
    }

    fn task(self) -> Option<Inside> {
        let metadata = self.follow(0).filter(|it| it.word(0) == Some(TASK_METADATA))?;
        metadata.is_in_image().then(|| Inside::named("AsyncTask"))
    }
}
