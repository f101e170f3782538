/// Describes MLIR's ops to the planner.
#pragma once

#include "analysis/Symbols.h"
#include "symbolic/Plan.h"

namespace tw {

struct Model {
  struct Output {
    /// The result, or the buffer that is written.
    Value value;
    /// The read that is this output's destination, if the op has one.
    std::optional<unsigned> init;
    /// The destination's old contents show in the output.
    bool keepsInit = false;
  };

  Operation *op;
  /// Has one read per tensor or memref operand, none of them fused yet.
  Node node;
  SmallVector<OpOperand *, 3> operands;
  /// One per write.
  SmallVector<Output, 1> outputs;
  /// The loops as functions of a position in the first operand, where that
  /// operand splits them.
  std::optional<Access> sourceInverse;

  Value operand(unsigned read) const { return operands[read]->get(); }
  Box readBox(unsigned read, const Box &tile) const {
    return footprint(node.reads[read].access, tile);
  }
  Box writeBox(unsigned write, const Box &tile) const {
    return footprint(node.writes[write], tile);
  }
};

bool isModelled(Operation *op);
bool worksOnBuffers(Operation *op);
bool hasStaticShapes(Operation *op);
/// Whether `op` may be moved and repeated. The Winograd ops do not say so
/// themselves.
bool isMovable(Operation *op);
/// Whether `op` only renames the elements of a tensor, as a reshape does.
bool isTensorView(Operation *op);

/// Tells `symbols` which extents a modelled op needs to agree. Do so for all
/// the ops of a plan before describing any.
void equateExtents(Operation *op, Symbols &symbols);
Model describe(Operation *op, Symbols &symbols);

} // namespace tw
