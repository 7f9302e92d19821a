//! Numbers, booleans and dates that are not tagged pointers.

use super::count::CfInfo;
use super::field::{Instance, Kind, Role};
use super::library::Library;
use crate::memory::saturating_usize;
use crate::runtime::Value;

/// The offset of a `CFNumber`'s value.
const CF_PAYLOAD: u64 = 16;

#[derive(Clone, Copy)]
enum Stored {
    /// With its size in bits.
    Integer(u32),
    Float,
    Double,
    /// The high half comes first.
    Integer128,
}

pub(super) fn cf_number(object: Instance, library: Library) -> Option<Value> {
    let code = CfInfo::of(object)?.flags() & 0x1f;
    let stored = match (library.has_old_numbers, code) {
        (false, 0..=3) => Stored::Integer(8 << code),
        (true, 1..=4) => Stored::Integer(4 << code),
        (false, 4) | (true, 5) => Stored::Float,
        (false, 5) | (true, 6) => Stored::Double,
        (false, 6) | (true, 17) => Stored::Integer128,
        _ => return None,
    };
    let word = object.word(CF_PAYLOAD)?;
    Some(match stored {
        Stored::Integer(bits) => {
            Value::Integer(((word << (64 - bits)).cast_signed() >> (64 - bits)).into())
        }
        Stored::Float => Value::from_f32(f32::from_bits(word as u32)),
        Stored::Double => Value::Float(f64::from_bits(word)),
        Stored::Integer128 => {
            let low = object.word(CF_PAYLOAD + 8)?;
            Value::Integer(i128::from(word.cast_signed()) << 64 | i128::from(low))
        }
    })
}

/// The two booleans differ only in their addresses. They lie side by side, true first, and that
/// order decides when Core Foundation's symbols are missing.
pub(super) fn boolean(object: Instance, library: Library) -> Option<Value> {
    if let Some(address) = library.true_address {
        return Some(Value::Bool(object.address == address));
    }
    let (isa, info) = (object.reader.follow(object.address)?, object.word(8)?);
    let is_twin = |address: u64| {
        object.reader.follow(address) == Some(isa)
            && object.reader.memory.u64(address + 8) == Some(info)
    };
    let has_twin = |direction: i64| {
        let mut neighbours = [16, 24, 32].into_iter().map(|gap| direction * gap);
        neighbours.any(|gap| object.address.checked_add_signed(gap).is_some_and(is_twin))
    };
    let is_first = has_twin(1);
    (is_first != has_twin(-1)).then_some(Value::Bool(is_first))
}

pub(super) fn integer(object: Instance) -> Option<Value> {
    let encoding = *object.reader.memory.rest(object.locate(Role::Encoding)?.address).first()?;
    let bits = object.get(Role::Number)?;
    let is_unsigned = encoding.is_ascii_uppercase();
    Some(Value::Integer(if is_unsigned { bits.into() } else { bits.cast_signed().into() }))
}

pub(super) fn float(object: Instance) -> Option<Value> {
    let bits = object.get(Role::Number)?;
    Some(match object.field(Role::Number)?.kind {
        Kind::Float(32) => Value::from_f32(f32::from_bits(bits as u32)),
        _ => Value::Float(f64::from_bits(bits)),
    })
}

pub(super) fn date(object: Instance) -> Option<Value> {
    Some(Value::Date(f64::from_bits(object.get(Role::Number)?)))
}

/// Exact if it is a whole number that fits, and else the nearest double.
pub(super) fn decimal(object: Instance) -> Option<Value> {
    let (size, exponent) = (object.get(Role::Count)?, object.get(Role::Exponent)? as i8);
    let (size, is_negative) =
        (saturating_usize(size.checked_mul(2)?), object.get(Role::IsNegative)? != 0);
    if size == 0 && is_negative {
        return Some(Value::Float(f64::NAN));
    }
    let mut mantissa = [0; 16];
    let digits = mantissa.get_mut(..size)?;
    digits
        .copy_from_slice(object.reader.memory.bytes(object.slot(Role::Items)?, size).get(..size)?);
    let (mantissa, sign) = (u128::from_le_bytes(mantissa), if is_negative { -1 } else { 1 });
    let whole = || {
        let scale = 10_i128.checked_pow(exponent.try_into().ok()?)?;
        i128::try_from(mantissa).ok()?.checked_mul(scale * i128::from(sign))
    };
    let nearest = || Some(format!("{mantissa}e{exponent}").parse::<f64>().ok()? * f64::from(sign));
    whole().map(Value::Integer).or_else(|| nearest().map(Value::Float))
}
