/// PyTorch's graphs as Linalg. `python/tilewright/_torch/container.py` writes
/// them, and describes their form.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "reader/Source.h"

namespace tw {

/// Whether `bytes` hold such a graph, or are named as PyTorch's own archive.
bool isAten(const llvm::MemoryBuffer &bytes);

/// A module with one function. Its weights point into `bytes`, which the
/// context keeps. A fault goes to the context's diagnostics, with its node's
/// number for a line, and gives null.
OwningOpRef<ModuleOp> importAten(MLIRContext &context, Source bytes);

} // namespace tw
