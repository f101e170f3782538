/// Plans the loops around a root's tile, and refuses those that are illegal.
#pragma once

#include "analysis/Sweep.h"
#include "script/Fusion.h"
#include "script/Model.h"

namespace tw {

/// No extent is larger, and products of such sizes with strides cannot wrap.
constexpr int64_t maxTileSize = int64_t(1) << 40;

struct RootLoops {
  struct Loop {
    unsigned dimension;
    Counter counter;
    Index extent, step;
    /// Its trips may update the same output elements.
    bool isCarried = false;
  };

  /// Outermost first.
  SmallVector<Loop, 4> loops;
  Box tile;

  Sweep sweep(const Symbols &symbols) const;
  SmallVector<TileLoop> forPlanner() const;
};

/// Refuses an op that cannot be a root at all.
llvm::Error checkRoot(Operation *root);

llvm::Expected<RootLoops> planLoops(const Model &root, const Tiling &tiling,
                                    Symbols &symbols);

llvm::Error refusal(const Twine &cause, const Twine &advice = "");
/// The op's name in quotes.
std::string quoted(Operation *op);
void remarkUnfused(Operation *producer, StringRef reason);

} // namespace tw
