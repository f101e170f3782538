/// Holds a compiled program, or a transformed one, to the interpreter.
#pragma once

#include "compile/Compile.h"
#include "interpreter/Compare.h"

namespace tw {

struct CheckOptions {
  CompileOptions compile;
  /// May be null.
  ModuleOp schedule;
  /// 0 takes `defaultTolerance`.
  double tolerance = 0;
  /// Whether a mismatch is traced to a kernel, which takes a second
  /// compilation.
  bool findKernel = true;
};

/// How one output compares.
struct Agreement {
  /// From the interpreter in f64.
  double error = 0;
  /// Whether that is over the tolerance, and passed because the program is no
  /// more exact when it is interpreted in its own types.
  bool illConditioned = false;
  /// Then it says little about the program.
  bool isAllNaN = false;
  /// Whether it is over the tolerance, and passed because each quantised layer
  /// is right for what the layers before it gave.
  bool isByLayers = false;
};

/// What rounding the weights has cost one output.
struct Loss {
  /// As in `Agreement`.
  double error = 0;
  /// The root of the summed squares of the differences, over that of the
  /// reference. For integers, the share of them that differ.
  double distance = 0;
  bool isInteger = false;
};

struct CheckResult {
  enum class Verdict {
    Agrees,
    Differs,
    /// The program is refused, or has no defined answer for these arguments.
    Refused,
    Undefined
  };
  Verdict verdict;
  /// The largest that any output was given.
  double tolerance = 0;
  /// The results, then every memref argument.
  std::vector<Agreement> outputs;
  /// The worst of the numbers that the program prints, if any were compared.
  std::optional<Agreement> printed;
  /// Per output, where weights are rounded. `outputs` are those of exact ones.
  std::vector<Loss> losses;
};

/// Compiles a copy of `module` and runs it beside the interpreter. Any verdict
/// but `Agrees` is explained to the context's diagnostic handler. `arguments`
/// fit the entry and are not changed.
CheckResult checkCompiled(ModuleOp module, ArrayRef<Array> arguments,
                          const CheckOptions &options);

/// Interprets both modules, so that the compiler has no say in the verdict.
CheckResult checkEquivalent(ModuleOp before, ModuleOp after,
                            ArrayRef<Array> arguments,
                            const CheckOptions &options);

} // namespace tw
