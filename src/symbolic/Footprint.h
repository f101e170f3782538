/// Which part of a tensor or buffer a tile of an op's loops touches.
#pragma once

#include "symbolic/Index.h"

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

  /// How a footprint may exceed the elements that are touched.
  enum class Fit {
    Tight,
    /// A dimension is taken whole if the tile has all of the loops it uses.
    WholeIfUntiled,
    /// A tile that misses a clamped operand gets the nearest element, so that
    /// the operand's producer always has a valid tile.
    NeverEmpty
  };
  Fit fit = Fit::Tight;
  /// The extents of the op's loops. Every fit but `Tight` needs them.
  SmallVector<Index, 4> extents;
};

Box wholeBox(ArrayRef<Index> extents);

/// A box that covers every element that a non-empty `tile` touches, by
/// interval arithmetic. It is the smallest one where indices are linear. A
/// clamped access may give sizes of zero.
Box footprint(const Access &access, const Box &tile);

/// The part of `box` that lies inside `shape`.
Box clampBox(const Box &box, ArrayRef<Index> shape);

/// Whether `inner` provably lies inside `outer`.
bool contains(const Box &outer, const Box &inner);

/// Whether the two provably share no element.
bool areDisjoint(const Box &a, const Box &b);

/// `box` in coordinates that start at the corner of `origin`.
Box relativeTo(const Box &box, const Box &origin);

SmallVector<Index, 4> sizesOf(const Box &box);

/// The smallest box that holds both.
Box boundingBox(const Box &a, const Box &b);

/// The smallest tile of loops with these `extents` whose writes cover `box`.
/// Loops that `write` does not use stay whole. Gives nothing where the write
/// skips or repeats elements, as a scatter does.
std::optional<Box> tileWriting(const Access &write, ArrayRef<Index> extents,
                               const Box &box);

} // namespace tw
