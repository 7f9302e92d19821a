//! Where an image's functions are written, from its DWARF.

use std::fmt;
use std::sync::Mutex;

use addr2line::gimli::{self, AttributeValue, Dwarf, SectionId, UnitOffset, UnitRef};
use self_cell::self_cell;

use super::bytes::{rest_at, saturating_usize, text};
use super::{Bytes, Header};

type Reader<'data> = gimli::EndianSlice<'data, gimli::LittleEndian>;
type Context<'data> = addr2line::Context<Reader<'data>>;

self_cell!(
    struct Parsed {
        owner: Bytes,
        #[not_covariant]
        dependent: Context,
    }
);

/// It parses each compile unit when that is first asked about, so threads take turns.
pub struct SourceLines(Mutex<Parsed>);

impl SourceLines {
    /// `None` if the list of compile units is damaged.
    pub fn read(header: &Header, file: Bytes) -> Option<Self> {
        let parsed = Parsed::try_new(file, |file| {
            let load =
                |id| Ok(Reader::new(section(header, file, id).unwrap_or(&[]), gimli::LittleEndian));
            Dwarf::load(load).and_then(Context::from_dwarf)
        });
        Some(Self(Mutex::new(parsed.ok()?)))
    }

    /// `File.m:12`, for the function that holds the unslid `address`.
    pub fn of(&self, address: u64) -> Option<String> {
        self.0.lock().ok()?.with_dependent(|_, context| line_of(context, address))
    }
}

impl fmt::Debug for SourceLines {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("SourceLines").finish_non_exhaustive()
    }
}

fn section<'data>(header: &Header, file: &'data [u8], id: SectionId) -> Option<&'data [u8]> {
    // Mach-O spells `.debug_info` as `__debug_info`, and cuts a name at 16 bytes.
    let name = format!("__{:.14}", id.name().trim_start_matches('.'));
    let section = header.sections_named(&name).next()?;
    let size = saturating_usize(section.range.end - section.range.start);
    rest_at(file, section.file_offset?)?.get(..size)
}

/// This goes by declarations, since an optimised function's first instruction may be from any line.
///
/// A thunk is declared nowhere. It stands for the outermost function that was inlined into it.
fn line_of(context: &Context, address: u64) -> Option<String> {
    /// How far into a thunk to look, in bytes.
    const THUNK_SIZE: u64 = 256;
    let unit = context.find_dwarf_and_unit(address).skip_all_loads()?;
    let thunk = *functions_at(context, address).first()?;
    (address..address.saturating_add(THUNK_SIZE))
        .map(|address| functions_at(context, address))
        .take_while(|functions| functions.first() == Some(&thunk))
        .find_map(|functions| functions.into_iter().find_map(|it| declaration(unit, it)))
}

/// The function that holds `address`, and then those that are inlined there.
fn functions_at(context: &Context, address: u64) -> Vec<UnitOffset> {
    let mut functions = Vec::new();
    if let Ok(mut frames) = context.find_frames(address).skip_all_loads() {
        while let Ok(Some(frame)) = frames.next() {
            functions.extend(frame.dw_die_offset);
        }
    }
    functions.reverse();
    functions
}

fn declaration(unit: UnitRef<Reader>, function: UnitOffset) -> Option<String> {
    let line = attribute(unit, function, gimli::DW_AT_decl_line)?.udata_value()?;
    let AttributeValue::FileIndex(index) = attribute(unit, function, gimli::DW_AT_decl_file)?
    else {
        return None;
    };
    let file = unit.line_program.as_ref()?.header().file(index)?;
    let path = text(&unit.attr_string(file.path_name()).ok()?);
    let name = path.rsplit('/').next()?;
    (line != 0 && !name.is_empty()).then(|| format!("{name}:{line}"))
}

/// An inlined copy leaves its attributes to the original, and a definition to its declaration.
fn attribute<'data>(
    unit: UnitRef<Reader<'data>>,
    function: UnitOffset,
    name: gimli::DwAt,
) -> Option<AttributeValue<Reader<'data>>> {
    let entries = std::iter::successors(unit.entry(function).ok(), |entry| {
        let links = [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification];
        match links.into_iter().find_map(|link| entry.attr_value(link))? {
            AttributeValue::UnitRef(offset) => unit.entry(offset).ok(),
            AttributeValue::DebugInfoRef(offset) => {
                unit.entry(offset.to_unit_offset(&unit.header)?).ok()
            }
            _ => None,
        }
    });
    entries.take(3).find_map(|entry| entry.attr_value(name))
}
