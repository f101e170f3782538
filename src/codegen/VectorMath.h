/// Branch-free exp, log, tanh, erf and pow, within a few units in the last
/// place, and with libm's answers for NaN, infinities and zeros.
#pragma once

#include "codegen/Emitter.h"

namespace tw {

/// Whether `node` becomes a long chain of steps on its one operand.
bool isLongFunction(Expr node);

/// Null where `node` is left to libm or to an instruction.
Value emitMathFunction(Emitter &emitter, bool hasFma, Expr node,
                       ValueRange operands);

} // namespace tw
