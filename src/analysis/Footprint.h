/// Which part of a tensor or buffer a tile of an op's loops touches.
#pragma once

#include "analysis/Index.h"

namespace tw {

/// The positions from `offset` to below `offset + size`.
struct Span {
  Index offset, size;
  Index end() const { return offset + size; }
  bool operator==(const Span &) const = default;
};

/// One span per dimension of a tensor, or per loop of an op (a tile).
using Box = SmallVector<Span, 4>;

/// How an op indexes one operand.
///
/// In `indices`, variable `i` is the op's loop `i`. Negative ids are values
/// from outside the op: dynamic extents and the counters of tile loops.
struct Access {
  SmallVector<Index, 4> indices;
  /// The operand's extents.
  SmallVector<Index, 4> shape;
  /// Per dimension, how many consecutive elements each index touches, as a
  /// Winograd transform does. Empty means one everywhere.
  SmallVector<Index, 4> window;
  /// Indices may leave the operand, and touch nothing there, as a pad's do.
  bool clamped = false;
};

Box wholeBox(ArrayRef<Index> extents);

/// A box that covers every element that a non-empty `tile` touches, by
/// interval arithmetic. It is the smallest one where indices are linear. A
/// clamped access may give sizes of zero.
Box footprint(const Access &access, const Box &tile);

/// The part of `box` that lies inside `shape`.
Box clampBox(const Box &box, ArrayRef<Index> shape);

/// The smallest box that holds both.
Box boundingBox(const Box &a, const Box &b);

/// The smallest tile of loops with these `extents` whose writes cover `box`.
/// Loops that `write` does not use stay whole. Gives nothing where the write
/// skips or repeats elements, as a scatter does.
std::optional<Box> tileWriting(const Access &write, ArrayRef<Index> extents,
                               const Box &box);

} // namespace tw
