/// Shapes the block of registers that a stage computes at once.
#pragma once

#include "schedule/Decisions.h"
#include "schedule/Schedule.h"
#include "target/Target.h"

namespace tw {

/// For a stage that reduces along `vectorLoop`, or beside it. Needs no layout.
RegisterTile shapeReduction(const Graph &graph, const Stage &stage,
                            const Target &target,
                            std::optional<unsigned> vectorLoop);

/// Gives the tile of a product, which has its loops, the shape for `rows`.
void shapeProduct(const Graph &graph, const Stage &stage, const Target &target,
                  double rows, RegisterTile &tile);

/// For a stage that does not reduce, once its layouts are final.
RegisterTile shapeElementwise(const Graph &graph, const Stage &stage,
                              const Target &target);

/// The loops of the reduction, in the order that walks memory best.
SmallVector<unsigned, 4> orderReduction(const Graph &graph, const Stage &stage,
                                        const RegisterTile &tile);

/// Fills in what depends on the final layouts: the order of the loops, and the
/// operands of a contraction.
void finishTile(const Graph &graph, const Stage &stage, RegisterTile &tile);

/// Says why `stage` cannot have that block.
llvm::Error checkRegisters(const Stage &stage, RegisterDecision decision);

/// For a product, the blocks that `tune` may try in the place of `tile`.
SmallVector<RegisterDecision> otherRegisterTiles(const Graph &graph,
                                                 const Stage &stage,
                                                 const RegisterTile &tile,
                                                 const Target &target);

} // namespace tw
