/// Asks the compiler what it would do with a copy of some IR.
#pragma once

#include "compile/Compile.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace tw {

/// Ops that the compiler runs in one loop nest.
struct Group {
  linalg::LinalgOp root;
  DenseSet<Operation *> producers;
  /// Per loop of the root; 0 leaves it whole, as every reduction is.
  SmallVector<int64_t> tileSizes;
};

/// In the order of their roots. The error says why the function cannot be
/// compiled.
llvm::Expected<std::vector<Group>> adviseGroups(func::FuncOp function,
                                                CompileOptions options);

/// Linalg's nearest variant to the one that is cheapest for `op` with a filter
/// that changes from call to call. Nothing if the direct algorithm is.
std::optional<linalg::WinogradConv2DFmr>
adviseWinograd(linalg::LinalgOp op, const CompileOptions &options);

} // namespace tw
