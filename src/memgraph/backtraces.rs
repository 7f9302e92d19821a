//! Where each block was allocated, if the process ran with Malloc Stack Logging.

use plist::Dictionary;

use super::container::{Blob, Inflater, is_set, number};
use super::nodes::Nodes;
use super::regions::Regions;
use super::stream::RangeMap;
use crate::graph::{Frame, Node};
use crate::memory::{Cause, is_system_path, u32_at, u64_at};

/// The table of frames is a hash table that is nearly all empty. A real one takes 128 MiB.
const LARGEST_TABLE: u32 = 1 << 30;
/// As many as the logger records.
const MAX_FRAMES: usize = 512;
/// Enough to pass a helper and an initialiser, and reach their caller.
const FRAMES_GIVEN: usize = 3;

#[derive(Debug)]
pub struct Backtraces {
    /// The slots in use, in order.
    slots: Vec<Slot>,
    /// For each node, the slot of its innermost frame.
    innermost: Vec<u32>,
    functions: RangeMap,
    sources: RangeMap,
    /// Whether each backtrace ends with the id of its thread, in place of a frame.
    ends_with_thread: bool,
}

#[derive(Clone, Copy, Debug)]
struct Slot {
    number: u32,
    parent: u32,
    return_address: u64,
}

impl Backtraces {
    pub fn read(
        inflater: &Inflater,
        process: &Dictionary,
        nodes: &Nodes,
    ) -> Result<Option<Self>, Cause> {
        let Some(log) = inflater.archive(process, "stackLogReader")? else { return Ok(None) };
        let Some(table) = Blob::at(&log, "backtraceUniquingTableContents")? else {
            return Err(Cause::Unsupported(
                "they are in the form for a full history, which is not read".into(),
            ));
        };
        let flags = number(&log, "backtraceUniquingTableFlags");
        let slot_size = if flags.unwrap_or(0) & 2 == 0 { 16 } else { 24 };
        // The file's order is the graph's, but for the roots and the dead.
        let by_number = inflater.table(&log, "nodeToStackIdTable")?;
        let numbered = by_number.as_chunks().0.iter().zip(&nodes.numbers);
        let of_nodes = numbered.filter(|&(_, &node)| (node as usize) < nodes.len());
        Ok(Some(Self {
            slots: slots_in_use(inflater, &table, slot_size)?,
            innermost: of_nodes.map(|(&slot, _)| u32::from_le_bytes(slot)).collect(),
            functions: RangeMap::read(inflater, &log, "functionNameRanges")?,
            sources: RangeMap::read(inflater, &log, "sourceInfoRanges")?,
            ends_with_thread: !is_set(&log, "coldestFrameIsNotThreadId"),
        }))
    }

    /// The program's own innermost frames for `node`. If it has none, they are the innermost
    /// ones outside malloc.
    pub fn of(&self, node: Node, regions: &Regions) -> Vec<Frame> {
        let slot = |number| {
            self.slots.binary_search_by_key(&number, |it| it.number).ok().map(|at| self.slots[at])
        };
        let first = self.innermost.get(node as usize).copied().and_then(slot);
        let slots = std::iter::successors(first, |frame| slot(frame.parent)).take(MAX_FRAMES);
        let frames =
            slots.filter(|slot| !self.ends_with_thread || slot.parent != u32::MAX).map(|slot| {
                (slot.return_address, regions.at(slot.return_address).map_or("", |it| &it.detail))
            });
        let (own, system): (Vec<_>, Vec<_>) =
            frames.partition(|(_, path)| !path.is_empty() && !is_system_path(path));
        let outside_malloc =
            system.into_iter().filter(|(_, path)| !path.ends_with("/libsystem_malloc.dylib"));
        let chosen = if own.is_empty() { outside_malloc.collect() } else { own };
        let frames = chosen.into_iter().take(FRAMES_GIVEN).map(|(address, path)| Frame {
            address,
            function: self.functions.at(address).map(|(name, _)| name.into()),
            image: path.rsplit('/').next().filter(|name| !name.is_empty()).map(String::from),
            source: self.source(address),
        });
        frames.collect()
    }

    /// A source is `d:f:line`, where `d` and `f` number its folder and its file among the strings.
    fn source(&self, address: u64) -> Option<String> {
        let (_, rest) = self.sources.at(address)?.0.split_once(':')?;
        let (file, line) = rest.split_once(':')?;
        let file = self.sources.strings.get(file.parse::<usize>().ok()?)?;
        // Code that the compiler added has line 0, and may have no real file either.
        match line {
            "0" => (!file.starts_with('<')).then(|| file.clone()),
            _ => Some(format!("{file}:{line}")),
        }
    }
}

/// Streams the table, so that its empty slots take no memory.
fn slots_in_use(inflater: &Inflater, table: &Blob, slot_size: usize) -> Result<Vec<Slot>, Cause> {
    if table.size > LARGEST_TABLE {
        return Err(Cause::damaged(format!("their table claims over {} MiB", LARGEST_TABLE >> 20)));
    }
    let (mut slots, mut buffer, mut numbers) = (Vec::new(), vec![0; 4096 * slot_size], 0..);
    table.read(|reader| {
        for done in (0..table.size as usize).step_by(buffer.len()) {
            let (length, before) = (buffer.len().min(table.size as usize - done), slots.len());
            reader.read_exact(&mut buffer[..length])?;
            slots.extend(buffer[..length].chunks_exact(slot_size).zip(&mut numbers).filter_map(
                |(slot, number)| {
                    let return_address = u64_at(slot, 0).filter(|&address| address != 0)?;
                    Some(Slot { number, parent: u32_at(slot, 8)?, return_address })
                },
            ));
            inflater.spend(size_of_val(&slots[before..]) as u64).map_err(std::io::Error::other)?;
        }
        Ok(())
    })?;
    Ok(slots)
}
