//! The words of pasted text, one line each.

use std::io::{self, Write};

use crate::paste::{Definitions, Item, Pasted};
use crate::word::{Certainty, Family, Identity, Reading};
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::decoded::{self, Decoded};
use super::headline::notes;
use super::{decode, explanation};
use crate::report::output::text::{paragraph, wrap};
use crate::report::{Hex, Output, Palette, Safe, write_record};

/// The items that one thread renders at a time. Threads are not worth starting for fewer.
pub const PART: usize = 192;

/// After the place and the word.
const ANSWER_COLUMN: usize = 35;
/// A narrower terminal is left to fold the lines itself.
const NARROWEST: usize = 60;

/// Supplies what there is to say of each word.
pub trait Explain: Sync {
    fn explain<'a>(&'a self, pasted: &'a Pasted) -> Decoded<'a>;
}

/// Writes the items of one text as they arrive.
pub struct Listing<'a, E> {
    explainer: &'a E,
    /// A lone word gets the full view, so what comes before a second word waits here.
    held: Vec<Item>,
    words: usize,
    caveats: Caveats,
}

/// The settings of an [`Output`], for the threads that render into buffers of their own.
#[derive(Clone, Copy)]
struct Form {
    json: bool,
    palette: Palette,
    width: Option<usize>,
}

/// What the lines leave out, to be said once at the end.
#[derive(Clone, Copy, Default)]
struct Caveats {
    /// A family whose retain counts were shown by one rule of two.
    count_rule: Option<Family>,
    /// Whether a class went unnamed because the slide is unknown.
    slide: bool,
}

impl Caveats {
    fn add(&mut self, other: Self) {
        self.count_rule = self.count_rule.or(other.count_rule);
        self.slide |= other.slide;
    }
}

impl<'a, E: Explain> Listing<'a, E> {
    pub fn new(explainer: &'a E) -> Self {
        Self { explainer, held: Vec::new(), words: 0, caveats: Caveats::default() }
    }

    pub fn add(&mut self, out: &mut Output, items: Vec<Item>) -> io::Result<()> {
        let had_lines = self.words > 1;
        self.words += items.iter().filter(|item| matches!(item, Item::Word(_))).count();
        if self.words <= 1 && !out.json {
            self.held.extend(items);
            return Ok(());
        }
        if !had_lines {
            out.section()?;
        }
        let held = std::mem::take(&mut self.held);
        self.lines(out, &held)?;
        self.lines(out, &items)?;
        out.flush()
    }

    pub fn finish(mut self, out: &mut Output) -> io::Result<()> {
        for item in std::mem::take(&mut self.held) {
            match &item {
                Item::Word(lone) => decoded::in_full(out, &self.explainer.explain(lone))?,
                _ => self.lines(out, &[item])?,
            }
        }
        let Caveats { count_rule, slide } = self.caveats;
        let count_rule = count_rule.map(Family::rule_change).map(|change| {
            format!("Counts depend on whether the system is older than {change}; --os settles it.")
        });
        let slide = slide.then(|| "To name the classes, give --slide or --load-address.".into());
        notes(out, &Vec::from_iter(count_rule.into_iter().chain(slide)))
    }

    fn lines(&mut self, out: &mut Output, items: &[Item]) -> io::Result<()> {
        let form = Form { json: out.json, palette: out.palette, width: out.width };
        let render = |part| self.render(form, part);
        let parts = if items.len() <= PART {
            vec![render(items)]
        } else {
            items.par_chunks(PART).map(render).collect()
        };
        parts.into_iter().try_for_each(|part| {
            let (text, caveats) = part?;
            self.caveats.add(caveats);
            out.write_all(&text)
        })
    }

    fn render(&self, form: Form, part: &[Item]) -> io::Result<(Vec<u8>, Caveats)> {
        let json = form.json;
        let (mut text, mut caveats) = (Vec::with_capacity(part.len() * 512), Caveats::default());
        for item in part {
            match item {
                Item::Word(pasted) if json => {
                    write_record(&mut text, &decoded::record(&self.explainer.explain(pasted)))?;
                }
                Item::Word(pasted) => {
                    caveats.add(line(&mut text, form, pasted, &self.explainer.explain(pasted))?);
                }
                Item::WrongMask { isa, mask } => wrong_mask(&mut text, json, isa, *mask)?,
                Item::Definitions(found) => definitions(&mut text, json, found)?,
                _ => {}
            }
        }
        Ok((text, caveats))
    }
}

fn line(
    out: &mut impl Write,
    Form { palette: Palette { bold, dim, .. }, width, .. }: Form,
    pasted: &Pasted,
    decoded: &Decoded,
) -> io::Result<Caveats> {
    let candidate = decoded.classes.iter().flatten().next();
    let named = candidate.filter(|it| it.exact).map(|it| it.class.display_name());
    let mut caveats = Caveats { count_rule: None, slide: candidate.is_some_and(|it| !it.exact) };
    let plain = anstyle::Style::new();
    let (place_style, style, answer) = match decoded.explanation.identity() {
        Identity::Isa(isa) if isa.is_starting_word() => (plain, plain, decode::starting_word(isa)),
        Identity::Isa(isa) if isa.certainty == Certainty::Likely || named.is_some() => {
            let class = named.map_or_else(|| decode::class(isa), String::from);
            let count = isa.retain_count().map(|count| format!(", {}", decode::short_count(count)));
            caveats.count_rule = count.as_ref().and(isa.other_rule).map(|other| other.family);
            (
                plain,
                bold,
                format!("{} isa, {class}{}", decode::kind(isa), count.unwrap_or_default()),
            )
        }
        Identity::Isa(isa) if isa.is_bare_address() => {
            (dim, dim, "an odd address, or a dying object's isa".into())
        }
        Identity::Isa(isa) if isa.is_raw() => (dim, dim, "a pointer, or a raw isa".into()),
        Identity::Isa(isa) => {
            (plain, plain, format!("possibly {}, {}", decode::kind(isa), decode::class(isa)))
        }
        Identity::Derived(_) => {
            let name = named.map(|name| format!(" {name}")).unwrap_or_default();
            (plain, plain, explanation::answer(&decoded.explanation) + &name)
        }
        _ => (dim, dim, explanation::answer(&decoded.explanation)),
    };
    let address = pasted.address.map(|address| Hex(address).to_string());
    let place = Safe(address.as_deref().or(pasted.label.as_deref()).unwrap_or_default());
    let answer = match width {
        Some(width @ NARROWEST..) => {
            wrap(&answer, width - ANSWER_COLUMN).join(&format!("\n{:ANSWER_COLUMN$}", ""))
        }
        _ => Safe(&answer).to_string(),
    };
    let value = pasted.value;
    writeln!(
        out,
        "{place_style}{place:14}{place_style:#} {style}{value:#018x}  {answer}{style:#}"
    )?;
    if decoded.has_views {
        decoded::views(out, dim, value)?;
    }
    Ok(caveats)
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "wrong_mask")]
struct WrongMaskRecord {
    value: Hex,
    mask: Hex,
    right_mask: Hex,
    class_pointer: Hex,
}

fn wrong_mask(out: &mut impl Write, json: bool, isa: &Reading, mask: u64) -> io::Result<()> {
    let (value, right, family) = (isa.value, isa.format.class_mask, decode::kind(isa));
    let (got, class) = (value & mask, value & right);
    if json {
        let [value, mask, right_mask, class_pointer] = [value, mask, right, class].map(Hex);
        return write_record(out, &WrongMaskRecord { value, mask, right_mask, class_pointer });
    }
    let result = if got == class {
        "It gives the same class only by luck".into()
    } else {
        format!("It gives {got:#x}, not the class {class:#x}")
    };
    let text = format!(
        "Wrong mask: {value:#x} reads as {family}, whose mask is {right:#x}, not {mask:#x}. {result}."
    );
    paragraph(out, 0, &text)
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "definitions")]
struct DefinitionsRecord<'a> {
    layout: Option<&'static str>,
    os: Option<&'static str>,
    #[serde(serialize_with = "constants")]
    constants: &'a [(String, u64)],
}

fn constants<S: Serializer>(all: &[(String, u64)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(all.iter().map(|(name, value)| (name, Hex(*value))))
}

fn definitions(out: &mut impl Write, json: bool, found: &Definitions) -> io::Result<()> {
    let Definitions { constants, layout } = found;
    if json {
        let (layout, os) = layout.map(|layout| (layout.family.name(), layout.os)).unzip();
        return write_record(out, &DefinitionsRecord { layout, os, constants });
    }
    let subject = if constants.len() == 1 { "This constant fits" } else { "These constants fit" };
    match layout {
        Some(layout) => writeln!(out, "{subject} the layout of {layout}:")?,
        None => writeln!(out, "{subject} none of the layouts that `isa layouts` lists:")?,
    }
    constants.iter().try_for_each(|(name, value)| writeln!(out, "  {name:23}{value:#018x}"))
}
