//! Each class that can be read, as a row of data.
//!
//! A class has a row for each form that it has had, newest first. The offsets are those of iOS 14,
//! or of the older release that a comment names, and serve only when the class lists no ivars.

use super::field::Role::*;
use super::field::{Field, Kind, Role, Spec};

/// How the fields of a row are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrangement {
    /// Entries one after another, or in a ring from `Start`. With no `Count` there is one.
    List(Form),
    /// A list that the compiler made.
    ConstantList(Form),
    Empty(Form),
    /// A hash table of elements, in which a deleted one leaves a marker.
    HashedSet,
    /// A hash table whose slots are pairs of a key and a value.
    HashedPairs,
    /// A hash table with its keys at `Keys`, or else at `Items` with the values after them.
    HashedColumns,
    /// `NSSlice`s, whose options say what they own.
    Slices(Form),
    CfArray,
    CfHash,
    /// A CF object with no class of its own, which may be a hash table.
    CfType,
    /// A collection whose elements are in the object at `Items`.
    Wrapper,
    CfString,
    PathString,
    Url,
    CfNumber,
    Boolean,
    Integer,
    Float,
    Decimal,
    Date,
    /// Bytes that may be someone else's.
    Data,
    OwnedData,
    EmptyData,
    CfData,
    DispatchData,
    Subdata,
}

/// What kind of collection it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Array,
    Set,
    Dictionary,
}

pub(super) struct Row {
    pub classes: &'static [&'static str],
    pub arrangement: Arrangement,
    /// The instance sizes for which the offsets in `specs` hold.
    pub sizes: &'static [u32],
    pub specs: &'static [Spec],
}

const fn row(
    classes: &'static [&'static str],
    arrangement: Arrangement,
    sizes: &'static [u32],
    specs: &'static [Spec],
) -> Row {
    Row { classes, arrangement, sizes, specs }
}

const fn at(role: Role, name: &'static str, offset: u64, kind: Kind) -> Spec {
    Spec { role, name: Some(name), usual: Field { first_bit: 8 * offset, kind } }
}

const fn bits(role: Role, name: &'static str, offset: u64, first: u64, width: u32) -> Spec {
    let usual = Field { first_bit: 8 * offset + first, kind: Kind::Bits(width) };
    Spec { role, name: Some(name), usual }
}

const fn unlisted(role: Role, offset: u64, kind: Kind) -> Spec {
    Spec { name: None, ..at(role, "", offset, kind) }
}

const U8: Kind = Kind::Bits(8);
const U16: Kind = Kind::Bits(16);
const U32: Kind = Kind::Bits(32);
const U64: Kind = Kind::Bits(64);
const DOUBLE: Kind = Kind::Float(64);
const POINTER: Kind = Kind::Pointer;
const OBJECT: Kind = Kind::Object;
/// What follows an instance of 16 bytes in its block.
const TAIL: Spec = unlisted(Items, 16, Kind::Inline);

const ARRAY: Arrangement = Arrangement::List(Form::Array);
const MUTABLE_ARRAYS: &[&str] = &["__NSArrayM", "__NSFrozenArrayM"];
const MUTABLE_DICTIONARIES: &[&str] = &["__NSDictionaryM", "__NSFrozenDictionaryM"];

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row(&["__NSCFString", "__NSCFConstantString"], Arrangement::CfString, &[], &[]),
    row(&["NSPathStore2"], Arrangement::PathString, &[16], &[
        at(Count, "lengthAndRefCount", 8, U32), at(Items, "characters", 12, Kind::Inline),
    ]),
    // It is a CFURL, which its ivars do not describe.
    row(&["NSURL"], Arrangement::Url, &[40], &[
        unlisted(Items, 24, OBJECT), unlisted(Companion, 32, OBJECT),
    ]),

    row(&["__NSCFNumber"], Arrangement::CfNumber, &[], &[]),
    row(&["__NSCFBoolean"], Arrangement::Boolean, &[], &[]),
    row(&["NSConstantIntegerNumber"], Arrangement::Integer, &[24], &[
        at(Encoding, "encoding", 8, POINTER), at(Number, "value", 16, U64),
    ]),
    row(&["NSConstantFloatNumber"], Arrangement::Float, &[16], &[at(Number, "value", 8, Kind::Float(32))]),
    row(&["NSConstantDoubleNumber"], Arrangement::Float, &[16], &[at(Number, "value", 8, DOUBLE)]),
    row(&["NSDecimalNumber"], Arrangement::Decimal, &[16], &[
        at(Exponent, "exponent", 8, U8), bits(Count, "length", 9, 0, 4),
        bits(IsNegative, "isNegative", 9, 4, 1), at(Items, "mantissa", 12, Kind::Inline),
    ]),
    row(&["__NSDate"], Arrangement::Date, &[16], &[at(Number, "time", 8, DOUBLE)]),
    row(&["NSConstantDate"], Arrangement::Date, &[16], &[at(Number, "ti", 8, DOUBLE)]),

    row(&["_NSZeroData", "OS_dispatch_data_empty"], Arrangement::EmptyData, &[], &[]),
    row(&["_NSInlineData"], Arrangement::Data, &[16], &[at(Count, "length", 8, U16), TAIL]),
    row(&["NSConcreteData"], Arrangement::Data, &[32], &[
        at(Count, "length", 8, U64), at(Items, "bytes", 16, POINTER),
    ]),
    row(&["NSConcreteMutableData"], Arrangement::OwnedData, &[40], &[
        at(Count, "length", 16, U64), at(Items, "bytes", 32, POINTER),
    ]),
    row(&["__NSCFData"], Arrangement::CfData, &[8, 48], &[
        at(Count, "length", 16, U64), at(Items, "bytes", 40, POINTER),
    ]),
    row(&["OS_dispatch_data"], Arrangement::DispatchData, &[8], &[
        unlisted(Items, 32, POINTER), unlisted(Count, 48, U64),
    ]),
    row(&["NSSubrangeData"], Arrangement::Subdata, &[32], &[
        at(Start, "location", 8, U64), at(Count, "length", 16, U64), at(Items, "data", 24, OBJECT),
    ]),

    row(&["__NSArray0"], Arrangement::Empty(Form::Array), &[], &[]),
    row(&["__NSSingleObjectArrayI"], ARRAY, &[16], &[at(Items, "object", 8, OBJECT)]),
    row(&["__NSArrayI"], ARRAY, &[16], &[at(Count, "used", 8, U64), TAIL]),
    row(&["__NSArrayI_Transfer"], ARRAY, &[24], &[
        at(Count, "used", 8, U64), at(Items, "list", 16, POINTER),
    ]),
    row(&["NSConstantArray"], Arrangement::ConstantList(Form::Array), &[24], &[
        at(Count, "count", 8, U64), at(Items, "objects", 16, POINTER),
    ]),
    row(MUTABLE_ARRAYS, ARRAY, &[40], &[
        at(Items, "list", 16, POINTER), at(Start, "offset", 24, U32),
        at(Capacity, "size", 28, U32), at(Count, "used", 36, U32),
    ]),
    // Foundation 1428
    row(&["__NSArrayM", "__NSArrayI"], ARRAY, &[40], &[
        at(Count, "used", 8, U64), at(Start, "offset", 16, U64),
        at(Capacity, "size", 24, U64), at(Items, "list", 32, POINTER),
    ]),
    // Before 1428
    row(&["__NSArrayM", "__NSArrayM_Legacy"], ARRAY, &[48], &[
        at(Count, "used", 8, U64), at(Start, "offset", 16, U64),
        bits(Capacity, "size", 24, 0, 60), at(Items, "list", 40, POINTER),
    ]),
    row(&["__NSCFArray"], Arrangement::CfArray, &[8], &[unlisted(Count, 16, U64)]),

    row(&["__NSDictionary0"], Arrangement::Empty(Form::Dictionary), &[], &[]),
    row(&["__NSSingleEntryDictionaryI"], Arrangement::List(Form::Dictionary), &[24], &[
        at(Items, "obj", 8, OBJECT), at(Keys, "key", 16, OBJECT),
    ]),
    row(&["__NSDictionaryI"], Arrangement::HashedPairs, &[16], &[
        bits(Count, "used", 8, 0, 57), bits(SizeIndex, "szidx", 8, 58, 6), TAIL,
    ]),
    row(&["NSConstantDictionary"], Arrangement::ConstantList(Form::Dictionary), &[40], &[
        at(Count, "count", 16, U64), at(Keys, "keys", 24, POINTER),
        at(Items, "objects", 32, POINTER),
    ]),
    row(MUTABLE_DICTIONARIES, Arrangement::HashedColumns, &[32], &[
        at(Items, "buffer", 8, POINTER), bits(Count, "used", 20, 0, 25),
        bits(SizeIndex, "szidx", 20, 26, 6),
    ]),
    // Foundation 1428
    row(&["__NSDictionaryM"], Arrangement::HashedColumns, &[32], &[
        bits(Count, "used", 8, 0, 58), at(Capacity, "size", 16, U64),
        at(Items, "buffer", 24, POINTER),
    ]),
    // Before 1428
    row(&["__NSDictionaryM", "__NSDictionaryM_Legacy"], Arrangement::HashedColumns, &[48], &[
        bits(Count, "used", 8, 0, 58), at(Capacity, "size", 16, U64),
        at(Items, "objs", 32, POINTER), at(Keys, "keys", 40, POINTER),
    ]),
    row(&["__NSCFDictionary"], Arrangement::CfHash, &[8, 56], &[at(Items, "values", 40, POINTER)]),

    row(&["__NSSingleObjectSetI"], Arrangement::List(Form::Set), &[16], &[at(Items, "element", 8, OBJECT)]),
    row(&["__NSSetI"], Arrangement::HashedSet, &[16], &[
        bits(Count, "used", 8, 0, 58), bits(SizeIndex, "szidx", 8, 58, 6), TAIL,
    ]),
    row(&["__NSSetM"], Arrangement::HashedSet, &[32], &[
        at(Items, "objs", 16, POINTER), bits(Count, "used", 28, 0, 26),
        bits(SizeIndex, "szidx", 28, 26, 6),
    ]),
    row(&["__NSFrozenSetM"], Arrangement::HashedSet, &[32], &[
        at(Items, "objs", 8, POINTER), bits(Count, "used", 20, 0, 26),
        bits(SizeIndex, "szidx", 20, 26, 6),
    ]),
    // Foundation 1428
    row(&["__NSSetM"], Arrangement::HashedSet, &[32], &[
        bits(Count, "used", 8, 0, 58), at(Capacity, "size", 16, U64),
        at(Items, "objs", 24, POINTER),
    ]),
    // Before 1428
    row(&["__NSSetM"], Arrangement::HashedSet, &[40], &[
        bits(Count, "used", 8, 0, 58), at(Capacity, "size", 16, U64),
        at(Items, "objs", 32, POINTER),
    ]),
    row(&["__NSCFSet"], Arrangement::CfHash, &[8, 48], &[at(Items, "values", 40, POINTER)]),
    row(&["__NSCFType"], Arrangement::CfType, &[8], &[unlisted(Items, 40, POINTER)]),
    row(&["NSCountedSet"], Arrangement::Wrapper, &[16, 24], &[at(Items, "table", 8, OBJECT)]),
    row(&["__NSOrderedSetI"], ARRAY, &[16], &[bits(Count, "used", 8, 0, 56), TAIL]),
    row(&["__NSOrderedSetM", "__NSFrozenOrderedSetM"], Arrangement::Wrapper, &[32], &[
        at(Cow, "cow", 8, POINTER), at(Companion, "set", 16, POINTER),
        at(Items, "array", 24, OBJECT),
    ]),

    // Each of these is followed by its form since the slice lost its flags, as in iOS 17.
    row(&["NSConcreteHashTable"], Arrangement::Slices(Form::Set), &[152], SLICE_WITH_FLAGS),
    row(&["NSConcreteHashTable"], Arrangement::Slices(Form::Set), &[], SLICE),
    row(&["NSConcretePointerArray"], Arrangement::Slices(Form::Array), &[160], SLICE_WITH_FLAGS),
    row(&["NSConcretePointerArray"], Arrangement::Slices(Form::Array), &[], SLICE),
    row(&["NSConcreteMapTable"], Arrangement::Slices(Form::Dictionary), &[280], TWO_SLICES_WITH_FLAGS),
    row(&["NSConcreteMapTable"], Arrangement::Slices(Form::Dictionary), &[], TWO_SLICES),
];

const SLICE: &[Spec] = SLICE_WITH_FLAGS.split_at(4).0;
const SLICE_WITH_FLAGS: &[Spec] = &[
    at(Items, "items", 8, POINTER),
    at(Count, "count", 120, U64),
    at(Capacity, "capacity", 128, U64),
    at(Options, "options", 136, U64),
    at(WantsStrong, "wantsStrong", 16, U8),
    at(WantsWeak, "wantsWeak", 17, U8),
    at(Relinquish, "relinquishFunction", 72, POINTER),
];

const TWO_SLICES: &[Spec] = TWO_SLICES_WITH_FLAGS.split_at(6).0;
const TWO_SLICES_WITH_FLAGS: &[Spec] = &[
    at(Keys, "keys.items", 8, POINTER),
    at(Items, "values.items", 120, POINTER),
    at(Count, "count", 232, U64),
    at(Capacity, "capacity", 240, U64),
    at(KeyOptions, "keyOptions", 248, U64),
    at(Options, "valueOptions", 256, U64),
    at(KeyWantsStrong, "keys.wantsStrong", 16, U8),
    at(KeyWantsWeak, "keys.wantsWeak", 17, U8),
    at(KeyRelinquish, "keys.relinquishFunction", 72, POINTER),
    at(WantsStrong, "values.wantsStrong", 128, U8),
    at(WantsWeak, "values.wantsWeak", 129, U8),
    at(Relinquish, "values.relinquishFunction", 184, POINTER),
];
