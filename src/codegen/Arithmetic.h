/// Emits one op of a body, on scalars or on vectors.
#pragma once

#include "codegen/Emitter.h"
#include "support/Types.h"
#include "target/Target.h"

namespace tw {

/// `node`, an `Op`, applied to `operands`: all scalars or all vectors.
Value emitOp(Emitter &emitter, const Target &target, Expr node,
             ValueRange operands);

/// A constant of `type`, which may be a vector.
Value splat(Emitter &emitter, Type type, TypedAttr element);

/// Whether any lane of an `i1`, or of a vector of them, is true.
Value anyLane(Emitter &emitter, Value mask);

} // namespace tw
