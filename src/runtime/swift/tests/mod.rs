//! What the heaps in `testdata/swift` lack, in memory that is laid out by hand.

mod mangling;
mod memory;
mod values;
