/// Decides whether outputs agree with a function's, interpreted in f64.
#pragma once

#include "driver/Check.h"

namespace tw {

class Judge {
public:
  Judge(func::FuncOp function, ArrayRef<Array> arguments,
        const CheckOptions &options, bool allowUndefined = false);

  /// False where the function has no defined answer, which has been reported.
  bool ready() const { return succeeded(wide); }
  /// The numbers of each printing op count as one more output.
  const Reference &reference(size_t output) const;
  double toleranceOf(size_t output) const;
  /// Nothing where they depend on the clock.
  std::optional<std::vector<double>> printedNumbers() const;

  /// Nothing where `found` differs.
  std::optional<Agreement> judge(size_t output, const Array &found);
  /// Says how `found` differs.
  std::string describe(size_t output, const Array &found) const;
  /// An error says how `numbers` differ. Nothing where none can be compared.
  llvm::Expected<std::optional<Agreement>>
  judgePrinted(ArrayRef<double> numbers);

private:
  FailureOr<Interpretation> interpretIn(Precision precision) const;

  func::FuncOp function;
  ArrayRef<Array> arguments;
  const CheckOptions &options;
  bool allowUndefined;
  double widestTolerance;
  FailureOr<Interpretation> wide;
  std::optional<FailureOr<Interpretation>> asWritten;
};

} // namespace tw
