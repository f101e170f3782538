/// What a box that moves with some loops does over all of their trips.
#pragma once

#include "analysis/Symbols.h"

namespace tw {

/// A nest of loops, outermost first. Every answer errs towards "no".
struct Sweep {
  const Symbols &symbols;
  SmallVector<Counter> counters;
  /// The outermost loop, or null if the loops have yet to be built.
  Operation *outermost = nullptr;

  Sweep outer(unsigned depth) const;

  /// Whether `index` stands still within a trip of the innermost loop.
  bool determines(const Index &index) const;
  bool determines(const Box &box) const;

  /// Whether different trips of `loop` never give boxes that overlap.
  bool separates(const Box &box, const Counter &loop) const;
  /// Whether that holds for all the loops.
  bool separates(const Box &box) const;

  /// Whether every element of `shape` is in the box on some trip.
  bool covers(const Box &box, ArrayRef<Index> shape) const;
  /// The shape that the box covers and never leaves, if there is one.
  std::optional<SmallVector<Index, 4>> reach(const Box &box) const;
};

} // namespace tw
