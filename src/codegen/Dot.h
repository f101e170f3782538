/// Emits a product of words.
#pragma once

#include "codegen/Memory.h"

namespace tw {

/// `sums` plus the `Dot` node `dot` of `rows` and `columns`, all three vectors.
Value emitDot(Emitter &emitter, const Target &target, Expr dot, Value sums,
              Value rows, Value columns);

} // namespace tw
