//! Building a word as the runtime does for a new object.

use super::{CountRule, Family, Field, FieldName, Format};

/// How a word is built, starting from `ISA_MAGIC_VALUE`.
#[derive(Clone, Debug)]
pub struct Encoding {
    /// The layout and class mask.
    pub format: Format,
    /// The class pointer, or the index on a watch.
    pub class: u64,
    /// The fields that were set, in order.
    pub steps: Vec<EncodeStep>,
    /// The finished word.
    pub value: u64,
}

/// One field being set.
#[derive(Clone, Copy, Debug)]
pub struct EncodeStep {
    /// The field.
    pub field: Field,
    /// The word afterwards.
    pub word: u64,
}

/// Why no such word exists.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EncodeError {
    #[error("class pointer {0:#x} is not 8-byte aligned, so >> 3 would lose its low bits")]
    Misaligned(u64),
    #[error("class pointer {class:#x} is too wide: this layout holds only {mask:#x}")]
    ClassTooWide { class: u64, mask: u64 },
    #[error("{value} does not fit in {}, which has {} bits", .field.name.as_str(), .field.width())]
    TooWide { field: Field, value: u64 },
    #[error("no class has index 0")]
    IndexZero,
    #[error("this layout has no field {} on this system", .0.as_str())]
    NoSuchField(FieldName),
}

/// Builds a new object's word for `class`, then sets `fields`. On a watch, `class` is its index.
///
/// ```
/// use objc_isa::word::{Family, FieldName, Format, encode};
///
/// let format = Format::select(Family::X86_64, None);
/// let encoding = encode(format, 0x1_0000_c2a0, &[(FieldName::HasCxxDtor, 1)])?;
/// assert_eq!(encoding.value, 0x011d_8001_0000_c2a5);
/// # Ok::<(), objc_isa::word::EncodeError>(())
/// ```
pub fn encode(
    format: Format,
    class: u64,
    fields: &[(FieldName, u64)],
) -> Result<Encoding, EncodeError> {
    let Format { layout, class_mask } = format;
    let class_field = layout.class_field();
    let class_bits = match layout.family {
        Family::Indexed if class == 0 => return Err(EncodeError::IndexZero),
        Family::Indexed => class,
        _ if !class.is_multiple_of(8) => return Err(EncodeError::Misaligned(class)),
        _ if class & !class_mask != 0 => {
            return Err(EncodeError::ClassTooWide { class, mask: class_mask });
        }
        _ => class_field.get(class),
    };
    let counted = fields.iter().any(|&(name, _)| name == FieldName::ExtraRc);
    let first_retain =
        (layout.count_rule == CountRule::Whole && !counted).then_some((FieldName::ExtraRc, 1));

    let (mut word, mut steps) = (layout.magic_value, Vec::new());
    for &(name, value) in [(class_field.name, class_bits)].iter().chain(fields).chain(&first_retain)
    {
        let field = layout.field(name).ok_or(EncodeError::NoSuchField(name))?;
        if value >> field.width() != 0 {
            return Err(EncodeError::TooWide { field, value });
        }
        word = word & !field.mask | value << field.low();
        steps.push(EncodeStep { field, word });
    }
    Ok(Encoding { format, class, steps, value: word })
}
