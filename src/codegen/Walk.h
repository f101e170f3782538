/// Cuts loops into the pieces that register tiles cover, edges included.
#pragma once

#include "codegen/Evaluator.h"
#include "symbolic/Footprint.h"

namespace tw {

/// Some of a stage's loops, over one tile, counted as a single loop.
struct Walk {
  /// Outermost first.
  SmallVector<unsigned, 3> loops;
  Box spans;
  /// The part of the count that is walked.
  Index first = 0, extent = 1;

  Walk() = default;
  Walk(unsigned loop, const Box &tile) { prepend(loop, tile); }
  /// Adds an outer loop.
  void prepend(unsigned loop, const Box &tile);
  /// Sets the walk's loops in `point` for its step `position`.
  void place(Point &point, const Index &position) const;
};

/// How the heights of blocks of rows are chosen.
enum class Heights {
  /// All that fit are full.
  Full,
  /// Even where the extent is known: 16 rows are 6, 5 and 5, never 6, 6 and 4.
  EvenIfKnown,
  /// Even in any case, which takes code for every height.
  Even
};

/// Calls `body` with the first row and the height of each block.
void forEachRowBlock(Emitter &emitter, const Index &extent, int64_t height,
                     Heights heights,
                     function_ref<void(const Index &, int64_t)> body);

/// Calls `body` with the first column and the vectors of each block, threading
/// `carried` through the calls.
Values forEachColumnBlock(
    Emitter &emitter, const Index &extent, int64_t lanes, int64_t vectors,
    Values carried,
    function_ref<Values(const Index &, ArrayRef<Lanes>, Values)> body);

} // namespace tw
