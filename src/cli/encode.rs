//! `isa encode`.

use anyhow::{Result, bail};
use objc_isa::report::{self, Output};
use objc_isa::word::{self, Family, FieldName, Format, Hints, Os, Platform};

use super::Status;
use super::options::HintArgs;

#[derive(clap::Args)]
#[command(mut_arg("layout", |layout| layout.required(true).help("The layout to build")))]
pub struct Args {
    /// The class pointer
    #[arg(long, value_name = "PTR", value_parser = word::parse_address, required_unless_present = "index")]
    class: Option<u64>,
    /// The class's index, for the indexed layout
    #[arg(long, value_name = "N", conflicts_with = "class", value_parser = number)]
    index: Option<u64>,
    #[command(flatten)]
    hints: HintArgs,
    /// Set has_assoc
    #[arg(long)]
    has_assoc: bool,
    /// Set has_cxx_dtor
    #[arg(long)]
    has_cxx_dtor: bool,
    /// Set weakly_referenced
    #[arg(long)]
    weakly_referenced: bool,
    /// Set deallocating (before iOS 14 and macOS 11)
    #[arg(long)]
    deallocating: bool,
    /// Set unused (from iOS 14 and macOS 11)
    #[arg(long)]
    unused: bool,
    /// Set has_sidetable_rc
    #[arg(long)]
    has_sidetable_rc: bool,
    /// Set extra_rc [default: that of a new object]
    #[arg(long, value_name = "N", value_parser = number)]
    extra_rc: Option<u64>,
    /// Set the magic to something else
    #[arg(long, value_name = "HEX", value_parser = word::parse_hex)]
    magic: Option<u64>,
}

fn number(text: &str) -> Result<u64, word::NumberError> {
    text.parse().or_else(|_| word::parse_hex(text))
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let Hints { layout, os } = args.hints.into();
    let (family, class) = match (layout, args.class, args.index) {
        (Some(Family::Indexed), _, Some(index)) => (Family::Indexed, index),
        (Some(family), Some(class), _) if family != Family::Indexed => (family, class),
        _ => bail!("the indexed layout takes --index, and every other takes --class"),
    };
    if let Some(os) = os.filter(|&os| !family.is_used_on(os)) {
        bail!("{os} has no {} words; `isa layouts` shows who uses which", family.name());
    }
    let flags = [
        (FieldName::HasAssoc, args.has_assoc),
        (FieldName::HasCxxDtor, args.has_cxx_dtor),
        (FieldName::WeaklyReferenced, args.weakly_referenced),
        (FieldName::Deallocating, args.deallocating),
        (FieldName::Unused, args.unused),
        (FieldName::HasSidetableRc, args.has_sidetable_rc),
    ];
    let numbers = [(FieldName::Magic, args.magic), (FieldName::ExtraRc, args.extra_rc)];
    let fields = flags.map(|(name, set)| (name, set.then_some(1))).into_iter().chain(numbers);
    let fields: Vec<_> = fields.filter_map(|(name, value)| Some((name, value?))).collect();

    let encoding = word::encode(Format::select(family, os), class, &fields)?;
    let os = os.or(Some(Os::newest(Platform::MacOs)));
    report::word::encoding(out, &encoding, &word::decode(encoding.value, Hints { layout, os }))?;
    Ok(Status::Done)
}
