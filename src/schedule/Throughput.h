/// How fast a core computes, in cycles, with its operands at hand.
#pragma once

#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

struct TileShape {
  int64_t rows, vectors;
};

/// A product of `rows` by `depth` by `columns` in register tiles of `shape`.
/// `finish` is the cost of each vector's epilogue.
double productCycles(const Costs &costs, int64_t rows, int64_t columns,
                     double depth, TileShape shape, int64_t lanes,
                     double finish = 1);

/// The fastest register tile that the target has registers for.
TileShape bestTileShape(const Target &target, int64_t rows, int64_t columns,
                        int64_t lanes, int64_t maxRows);

/// One evaluation of `roots` on whole vectors. What does not vary with
/// `vectorLoop` is taken to be hoisted.
double bodyCycles(const Costs &costs, ArrayRef<Expr> roots,
                  std::optional<unsigned> vectorLoop, size_t stores = 0);

/// Work and memory traffic that overlap, but for a share of the shorter.
double overlapped(double computeCycles, double memoryCycles, double exposure);

} // namespace tw
