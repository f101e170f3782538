/// Searches for a faster schedule by measuring.
#pragma once

#include "compile/Compile.h"
#include "support/Array.h"

namespace tw {

struct TuneOptions {
  /// The search starts from the schedule that these give.
  CompileOptions compile;
  /// Asked between trials whether to go on.
  function_ref<bool(int trials, double speedup)> proceed;
  /// Told of the first schedule and of each better one.
  function_ref<llvm::Error(const Compiled &)> keep;
};

struct TuneResult {
  /// Per call, measured in turns at the end.
  double startSeconds = 0, bestSeconds = 0;
  int trials = 0;
  /// Trials that were dropped as their answers differed from the start's.
  int inexact = 0;
};

/// Varies tiles, fusion and Winograd variants. `start` is `module` compiled
/// with `options.compile`. Neither `module` nor `arguments` is changed.
llvm::Expected<TuneResult> tune(ModuleOp module, Compiled start,
                                ArrayRef<Array> arguments,
                                const TuneOptions &options);

} // namespace tw
