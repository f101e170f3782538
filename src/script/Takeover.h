/// Puts Tilewright's engine behind upstream's transform ops.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "support/Mlir.h"

namespace tw {

/// In contexts made from `registry`, the ops that tile, fuse and apply
/// Winograd's algorithm keep their syntax and verifiers but run our code. So
/// upstream's interpreter, with all its options, serves unchanged.
void takeOverTransformOps(DialectRegistry &registry);

} // namespace tw
