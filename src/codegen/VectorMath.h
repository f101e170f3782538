/// Branch-free exp, log, tanh, erf and pow, within a few units in the last
/// place, and with libm's answers for NaN, infinities and zeros.
#pragma once

#include "codegen/Emitter.h"

namespace tw {

/// Null where `node` is left to libm or to an instruction.
Value emitMathFunction(Emitter &emitter, Expr node, ValueRange operands);

} // namespace tw
