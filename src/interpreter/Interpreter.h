/// The reference semantics: runs a function op by op, as it is written. Nothing
/// here is shared with the compiler, so that neither can hide the other's
/// fault.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Array.h"

namespace tw {

enum class Precision {
  /// Every float op rounds to its type.
  AsWritten,
  /// Floats are computed and returned in f64. Only casts round.
  Wide
};

struct InterpretOptions {
  Precision precision = Precision::Wide;
  /// Whether outputs may hold elements without a value.
  bool allowUndefined = false;
  /// With -1 or 1, an inexact value that is about to be compared or rounded to
  /// an integer is first moved down or up, by what f32 arithmetic may have
  /// lost.
  int lean = 0;
  /// Told how many iterations of structured ops are done, and how many the
  /// static shapes foretell.
  std::function<void(size_t done, size_t total)> progress;
};

struct Reference {
  Array values;
  /// The elements without a value, in order.
  std::vector<int64_t> undefined;
};

struct Interpretation {
  /// The results, then the final contents of every memref argument.
  std::vector<Reference> outputs;
  /// The numbers of each printing op that ran, as a row of f64. Nothing where
  /// the program has read the clock, which they may depend on.
  std::optional<std::vector<Reference>> printed;
};

bool isInterpreted(OperationName name);

/// Whether `InterpretOptions::lean` can make a difference.
bool makesCloseCalls(func::FuncOp function);

/// `arguments` fit its signature and are not changed. An access out of bounds,
/// a failed assertion, an uninitialised value that reaches an output and the
/// like go to the context's diagnostic handler.
FailureOr<Interpretation> interpret(func::FuncOp function,
                                    ArrayRef<Array> arguments,
                                    const InterpretOptions &options = {});

} // namespace tw
