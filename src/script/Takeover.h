/// Puts Tilewright's engine behind upstream's transform ops.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "support/Mlir.h"

namespace tw {

/// Who writes the IR and the errors where both would be right.
enum class Wording {
  /// The engine. The compiler reads its slices best, and saved schedules name
  /// the stages that they give.
  Own,
  /// Upstream's code, to the letter, for people's FileCheck lines.
  Upstream
};

/// In contexts made from `registry`, the ops that tile, split, fuse and apply
/// Winograd's algorithm keep their syntax and verifiers but run our code. So
/// upstream's interpreter, with all its options, serves unchanged.
void takeOverTransformOps(DialectRegistry &registry,
                          Wording wording = Wording::Own);

} // namespace tw
