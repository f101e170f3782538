/// In a chain of layers, a tile that follows the one above it keeps the rows
/// that they share, and computes no halo there.
#pragma once

#include "schedule/KernelPlan.h"
#include "target/Target.h"

namespace tw {

/// What is left to do for a tile while the scratch holds the one before it.
struct Slide {
  /// The part of a layer's result that moves up in its scratch.
  struct Kept {
    unsigned node, dimension;
    Box box;
    /// How many separate runs of memory it is. Only one can be kept.
    Index runs;
  };
  /// Per step of the plan.
  SmallVector<Box, 0> tiles;
  SmallVector<Kept, 0> kept;
};

/// Whether the stages are static, with an image between them that is large
/// enough to repay a second copy of their code.
bool maySlide(const Graph &graph, const Target &target,
              ArrayRef<unsigned> stages);

/// `plan` moves with `variable`, which was `before` for the last tile. Gives
/// nothing where no layer's tiles overlap.
std::optional<Slide> planSlide(const Graph &graph, ArrayRef<unsigned> stages,
                               const KernelNodes &described, const Plan &plan,
                               int variable, const Index &before);

/// Along the kernel's innermost loop, if that is right for every trip.
std::optional<Slide> planSlide(const Graph &graph, const Target &target,
                               const Kernel &kernel, const KernelPlan &planned);

} // namespace tw
