//! The lines at which functions are written, from the dSYMs of `testdata/lines/src/Player.m`.

use objc_isa::memory::{Dump, File};
use object::read::macho::MachOFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};
use proptest::prelude::*;

use crate::builder::Own::Strong;
use crate::builder::{APP, Class, Config, FOUNDATION, Process, Style};
use crate::cases::unwrapped;
use crate::run::{Folder, seeded, testdata};

const BLOCK_SYMBOL: &str = "___14-[Player play]_block_invoke";

/// A process whose app is the one that `dsym` belongs to.
pub struct Music {
    pub process: Process,
    pub dsym: Vec<u8>,
}

impl Music {
    /// `build` is `debug` or `release`. A `Player` has leaked, through the block at `Player.m:15`.
    pub fn with_leaked_block(build: &str) -> Self {
        let dsym = testdata(&format!("lines/{build}.dwarf"));
        let mut music = Self { process: Process::new(Config::MAC), dsym };
        music.process.images[APP].uuid = music.parsed().mach_uuid().unwrap().unwrap();
        let (code, process) = (music.code(BLOCK_SYMBOL), &mut music.process);
        let class = process.class("Player", &[("_onEnd", "@?", 8, Strong)]);
        let player = process.allocated(class, &[]);
        let class = process.define(Class {
            name: "__NSMallocBlock__",
            image: FOUNDATION,
            counts_itself: true,
            lacks_arc: true,
            ..Class::default()
        });
        let block = process.allocated_block(class, code, player);
        process.set(player + 8, block);
        music
    }

    fn parsed(&self) -> MachOFile64<'_, Endianness> {
        MachOFile64::parse(&self.dsym[..]).unwrap()
    }

    /// Where the function with this symbol was loaded.
    fn code(&self, symbol: &str) -> u64 {
        self.parsed().symbol_by_name(symbol).expect(symbol).address() + self.process.config.slide
    }

    fn dump(&self, style: Style, binaries: &[File]) -> Dump {
        Dump::from_files(&[File::new("core", self.process.core(style))], None, binaries).unwrap()
    }
}

#[test]
fn a_function_has_the_line_where_it_is_written() {
    for (build, style) in [("debug", Style::Full), ("release", Style::Modified)] {
        let music = Music::with_leaked_block(build);
        let dump = music.dump(style, &[File::new("dsym", music.dsym.clone())]);
        for (symbol, line) in [
            ("-[Player play]", Some("Player.m:14")),
            (BLOCK_SYMBOL, Some("Player.m:15")),
            ("_$s5Music4DeckC4loadyyFyycfU_TA.7", Some("Player.m:27")),
            ("_$s5Music4DeckC4loadyyFyycfU0_TA", (build == "release").then_some("Player.m:28")),
            ("_$sIeg_IeyB_TR", None),
            ("_twin", None),
        ] {
            assert_eq!(dump.source_line(music.code(symbol)).as_deref(), line, "{build} {symbol}");
        }
        assert_eq!(dump.source_line(music.process.heap), None);
        assert_eq!(music.dump(style, &[]).source_line(music.code(BLOCK_SYMBOL)), None);
    }
}

#[test]
fn a_leaked_block_is_named_as_in_source() {
    let music = Music::with_leaked_block("debug");
    let folder = Folder::with("core", music.process.core(Style::Full));
    folder.write("dsym", &music.dsym);
    let run = folder.isa("leaks core --binaries dsym");
    assert!(
        unwrapped(&run.stdout).contains(" -[Player play]_block_invoke"),
        "{}",
        run.transcript()
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn damaged_dwarf_costs_only_the_line(
        section in prop::sample::select(&["__debug_info", "__debug_abbrev", "__debug_line"]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6),
    ) {
        let music = Music::with_leaked_block("release");
        let (start, size) = music.parsed().section_by_name(section).unwrap().file_range().unwrap();
        let mut dsym = music.dsym.clone();
        for (at, byte) in changes {
            dsym[start as usize + at.index(size as usize)] = byte;
        }
        let dump = music.dump(Style::Modified, &[File::new("dsym", dsym)]);
        let code = music.code(BLOCK_SYMBOL);
        // A changed byte may give another line, or none.
        dump.source_line(code);
        prop_assert_eq!(dump.nearest_symbol(code).unwrap().name, BLOCK_SYMBOL);
    }
}
