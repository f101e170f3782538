/// ONNX models as Linalg.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "reader/Source.h"

namespace tw {

/// Whether `bytes` start as a model does, or their name says that they are one.
bool isOnnx(const llvm::MemoryBuffer &bytes);

/// A module with one function, named as the graph is. Its weights point into
/// `bytes` and the external data, which the context keeps. The name of `bytes`
/// locates that data. Faults go to the context's diagnostics and give null.
OwningOpRef<ModuleOp> importOnnx(MLIRContext &context, Source bytes);

/// The other files that importing `bytes` reads, mapped. There are none where
/// `bytes` are no model, or where importing will refuse them.
std::vector<Source> externalDataOf(const llvm::MemoryBuffer &bytes);

} // namespace tw
