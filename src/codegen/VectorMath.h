/// Vector code for the ops of `math` that no instruction computes.
#pragma once

#include "codegen/Emitter.h"

namespace tw {

/// Whether `node` becomes a long chain of steps on its one operand.
bool isLongFunction(Expr node);

/// Null where `node` is left to an instruction. Floats are f32 or f64.
Value emitMathFunction(Emitter &emitter, bool hasFma, Expr node,
                       ValueRange operands);

} // namespace tw
