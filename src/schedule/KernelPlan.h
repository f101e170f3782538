/// A kernel's stages as the tile-and-fuse planner sees them.
#pragma once

#include "schedule/Schedule.h"
#include "symbolic/Plan.h"

namespace tw {

struct KernelNodes {
  /// One per stage, the root last.
  SmallVector<Node, 0> nodes;
  /// Per node and read, the tensor that it reads.
  SmallVector<SmallVector<TensorId, 4>> tensors;
};

/// Where the root is attention's product, the rows' maxima and sums have the
/// key as a last dimension, so that the planner tiles them with it.
KernelNodes describeStages(const Graph &graph, ArrayRef<unsigned> stages);

/// The variables of tile loops lie below those of any graph's symbols.
constexpr int firstTileVariable = -(1 << 20);

/// A kernel with its loops in place. `plan` has one step per stage, in order.
struct KernelPlan {
  KernelNodes described;
  SmallVector<TileLoop> loops;
  SmallVector<Index> trips;
  Plan plan;

  /// The variables that stand for the sizes of elastic tiles, each with its
  /// value in terms of symbols. Their product never exceeds `budget`.
  SmallVector<std::pair<int, Index>> sizes;
  int64_t budget = 1;
  /// With elastic tiles, a plan in which every tile is full and none clamped.
  Plan roomy;

  /// The part of its result that `step` writes.
  Box written(const Step &step) const;
  /// `index` in terms of symbols alone.
  Index withSizes(const Index &index) const;
};

/// Whether the call decides how large a tile of the root's `loop` is. `granule`
/// is what the tile should be a multiple of.
bool isElastic(const Stage &root, unsigned loop, int64_t granule);

/// Elastic tiles share out their loop evenly. One that falls short along an
/// inner loop grows along the next outer one, so a tile holds about as much
/// whatever the shape. `extents` and `sizes` are those loops', outermost first.
SmallVector<Index> elasticSizes(ArrayRef<Index> extents,
                                ArrayRef<int64_t> sizes);

KernelPlan planKernel(const Graph &graph, const Kernel &kernel);

/// The reduction loop that may be tiled, with partial results in the output.
std::optional<unsigned> splittableLoop(const Graph &graph, const Stage &root,
                                       const RegisterTile &tile);

/// Every value that `index` takes, in order, where they can be enumerated.
std::optional<SmallVector<int64_t>> valuesOf(const Index &index);

} // namespace tw
