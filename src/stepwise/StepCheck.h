/// Finds the first pass or transform op that changes a program's answers.
#pragma once

#include "mlir/Pass/PassManager.h"
#include "support/Mlir.h"

namespace tw {

/// Makes `passes`, which is complete, interpret the program on random arguments
/// after every pass and transform op, and fail if one changed an answer.
/// `sizes` gives dynamic extents as `resolveSizes` reads them, or is empty.
void checkEachStep(PassManager &passes, StringRef sizes);

} // namespace tw
