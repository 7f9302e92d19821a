//! Options that mean the same wherever they apply.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use objc_isa::word::{self, Family, Hints, Number, Os};

#[derive(clap::Args, Clone, Copy)]
pub struct HintArgs {
    /// Use this layout even if its magic does not match [default: worked out]
    #[arg(long, value_parser = family(), ignore_case = true)]
    pub layout: Option<Family>,
    /// The system that it came from: ios13, macos10.15, watchos6, simulator, ...
    ///
    /// Selects the layout's variant, the signature mask and the retain-count rule. With no
    /// version, the newest is meant.
    #[arg(long)]
    pub os: Option<Os>,
}

impl From<HintArgs> for Hints {
    fn from(HintArgs { layout, os }: HintArgs) -> Self {
        Self { layout, os }
    }
}

fn family() -> impl TypedValueParser<Value = Family> {
    PossibleValuesParser::new(Family::ALL.map(Family::name)).try_map(|name| {
        Family::ALL
            .into_iter()
            .find(|family| name.eq_ignore_ascii_case(family.name()))
            .ok_or("no such layout")
    })
}

pub fn parse_value(text: &str, hints: Hints) -> Result<Number> {
    word::parse_value(text, hints).with_context(|| format!("{text:?} is not a value"))
}

/// Ghidra prints negative hex, which clap would take for short options unless it gets a true minus.
pub fn shield_negative_hex(argument: OsString) -> OsString {
    match argument.to_str().and_then(|text| text.strip_prefix("-0x")) {
        Some(digits) => format!("\u{2212}0x{digits}").into(),
        None => argument,
    }
}
