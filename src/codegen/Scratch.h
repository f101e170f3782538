/// Lays out the tiles that a kernel's producers write.
#pragma once

#include "schedule/KernelPlan.h"
#include "schedule/Overlay.h"

namespace tw {

struct Scratch {
  /// Holds what a step writes in any tile, whose corner is `origin`.
  struct Tile {
    Layout layout;
    SmallVector<Index, 4> origin;
    /// In bytes.
    Index offset;
  };
  /// Per stage of the kernel, but for its root.
  std::vector<Tile> tiles;
  Index bytes;
  /// Those whose image does lie inside its padding's tile.
  SmallVector<Frame, 1> frames;
  /// The operands and products of the overlays that hold.
  SmallVector<unsigned> overlaid;
  /// The paddings that are not made.
  SmallVector<unsigned, 1> skipped;

  /// Puts `tile` after all that has been placed.
  void append(Tile &tile, const Tensor &tensor);
};

Scratch planScratch(const Graph &graph, const Target &target,
                    const Schedule &schedule, const Kernel &kernel,
                    const KernelPlan &planned);

} // namespace tw
