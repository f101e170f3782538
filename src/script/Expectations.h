/// Tells a lit test of upstream's refusals from a script that wants an answer.
#pragma once

#include "mlir/IR/Operation.h"
#include "support/Mlir.h"

namespace tw {

/// Whether `-verify-diagnostics` is given, and an `expected-error` points at
/// `op`. The engine takes requests that upstream refuses, and scripts count on
/// that, so only such a test gets upstream's refusal. Where `message` is given,
/// the expected text must be part of it.
bool expectsError(Operation *op, StringRef message = "");

} // namespace tw
