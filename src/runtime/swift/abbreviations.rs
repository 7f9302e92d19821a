//! The types that today's mangling spells with a letter or two.

use super::model::{Level, Named, Sort, Type};

/// After `S`.
pub(super) fn standard(letter: u8) -> Option<Type> {
    use Sort::{Enum, Protocol, Struct};
    let (sort, name) = match letter {
        b'A' => (Struct, "AutoreleasingUnsafeMutablePointer"),
        b'a' => (Struct, "Array"),
        b'B' => (Protocol, "BinaryFloatingPoint"),
        b'b' => (Struct, "Bool"),
        b'D' => (Struct, "Dictionary"),
        b'd' => (Struct, "Double"),
        b'E' => (Protocol, "Encodable"),
        b'e' => (Protocol, "Decodable"),
        b'F' => (Protocol, "FloatingPoint"),
        b'f' => (Struct, "Float"),
        b'G' => (Protocol, "RandomNumberGenerator"),
        b'H' => (Protocol, "Hashable"),
        b'h' => (Struct, "Set"),
        b'I' => (Struct, "DefaultIndices"),
        b'i' => (Struct, "Int"),
        b'J' => (Struct, "Character"),
        b'j' => (Protocol, "Numeric"),
        b'K' => (Protocol, "BidirectionalCollection"),
        b'k' => (Protocol, "RandomAccessCollection"),
        b'L' => (Protocol, "Comparable"),
        b'l' => (Protocol, "Collection"),
        b'M' => (Protocol, "MutableCollection"),
        b'm' => (Protocol, "RangeReplaceableCollection"),
        b'N' => (Struct, "ClosedRange"),
        b'n' => (Struct, "Range"),
        b'O' => (Struct, "ObjectIdentifier"),
        b'P' => (Struct, "UnsafePointer"),
        b'p' => (Struct, "UnsafeMutablePointer"),
        b'Q' => (Protocol, "Equatable"),
        b'q' => (Enum, "Optional"),
        b'R' => (Struct, "UnsafeBufferPointer"),
        b'r' => (Struct, "UnsafeMutableBufferPointer"),
        b'S' => (Struct, "String"),
        b's' => (Struct, "Substring"),
        b'T' => (Protocol, "Sequence"),
        b't' => (Protocol, "IteratorProtocol"),
        b'U' => (Protocol, "UnsignedInteger"),
        b'u' => (Struct, "UInt"),
        b'V' => (Struct, "UnsafeRawPointer"),
        b'v' => (Struct, "UnsafeMutableRawPointer"),
        b'W' => (Struct, "UnsafeRawBufferPointer"),
        b'w' => (Struct, "UnsafeMutableRawBufferPointer"),
        b'X' => (Protocol, "RangeExpression"),
        b'x' => (Protocol, "Strideable"),
        b'Y' => (Protocol, "RawRepresentable"),
        b'y' => (Protocol, "StringProtocol"),
        b'Z' => (Protocol, "SignedInteger"),
        b'z' => (Protocol, "BinaryInteger"),
        _ => return None,
    };
    Some(Type::standard(sort, name, Vec::new()))
}

/// After `Sc`.
pub(super) fn concurrency(letter: u8) -> Option<Type> {
    use Sort::{Class, Protocol, Struct};
    let (sort, name) = match letter {
        b'A' => (Protocol, "Actor"),
        b'C' => (Struct, "CheckedContinuation"),
        b'c' => (Struct, "UnsafeContinuation"),
        b'E' => (Struct, "CancellationError"),
        b'e' => (Struct, "UnownedSerialExecutor"),
        b'F' => (Protocol, "Executor"),
        b'f' => (Protocol, "SerialExecutor"),
        b'G' => (Struct, "TaskGroup"),
        b'g' => (Struct, "ThrowingTaskGroup"),
        b'h' => (Protocol, "TaskExecutor"),
        b'I' => (Protocol, "AsyncIteratorProtocol"),
        b'i' => (Protocol, "AsyncSequence"),
        b'J' => (Struct, "UnownedJob"),
        b'M' => (Class, "MainActor"),
        b'P' => (Struct, "TaskPriority"),
        b'S' => (Struct, "AsyncStream"),
        b's' => (Struct, "AsyncThrowingStream"),
        b'T' => (Struct, "Task"),
        b't' => (Struct, "UnsafeCurrentTask"),
        _ => return None,
    };
    Some(Type::standard(sort, name, Vec::new()))
}

/// After `B`. An integer or a float has its width in bits.
pub(super) fn builtin(letter: u8, width: Option<usize>) -> Option<Type> {
    let (sort, name) = match (letter, width) {
        (b'b', None) => (Sort::Other, "BridgeObject".into()),
        (b'c', None) => (Sort::Other, "RawUnsafeContinuation".into()),
        (b'D', None) => (Sort::Other, "DefaultActorStorage".into()),
        (b'e', None) => (Sort::Other, "Executor".into()),
        (b'f', Some(width)) => (Sort::Other, format!("FPIEEE{width}")),
        (b'i', Some(width)) => (Sort::Other, format!("Int{width}")),
        (b'j', None) => (Sort::Other, "Job".into()),
        (b'O', None) => (Sort::Class, "UnknownObject".into()),
        (b'o', None) => (Sort::Class, "NativeObject".into()),
        (b'p', None) => (Sort::Other, "RawPointer".into()),
        (b'w', None) => (Sort::Other, "Word".into()),
        _ => return None,
    };
    Some(Named::new(sort, vec![Level::new("Builtin"), Level::new(name)]).into())
}
