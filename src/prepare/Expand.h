/// Spells with plainer ops those that upstream lowers wrongly or not at all.
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "support/Mlir.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tw {

void expandTensorOps(ModuleOp module);
/// For the packs that no graph has taken.
void expandPacks(ModuleOp module);
LogicalResult expandArithmetic(ModuleOp module);

/// Replaces each op of these kinds by the value that `expand` gives, if any.
template <typename... Kinds, typename Expand>
void replaceEach(ModuleOp module, Expand expand) {
  module.walk([&](Operation *op) {
    OpBuilder builder(op);
    if (Value replacement = llvm::TypeSwitch<Operation *, Value>(op)
                                .template Case<Kinds...>([&](auto known) {
                                  return expand(builder, known);
                                })
                                .Default(Value())) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

} // namespace tw
