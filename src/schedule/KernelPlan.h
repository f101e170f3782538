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

KernelNodes describeStages(const Graph &graph, ArrayRef<unsigned> stages);

/// The variables of tile loops lie below those of any graph's symbols.
constexpr int firstTileVariable = -(1 << 20);

/// A kernel with its loops in place. `plan` has one step per stage, in order.
struct KernelPlan {
  KernelNodes described;
  SmallVector<TileLoop> loops;
  SmallVector<Index> trips;
  Plan plan;

  /// The part of its result that `step` writes.
  Box written(const Step &step) const;
};

KernelPlan planKernel(const Graph &graph, const Kernel &kernel);

/// The reduction loop that may be tiled, with partial results in the output.
std::optional<unsigned> splittableLoop(const Graph &graph, const Stage &root,
                                       const RegisterTile &tile);

/// Every value that `index` takes, in order, where they can be enumerated.
std::optional<SmallVector<int64_t>> valuesOf(const Index &index);

} // namespace tw
