/// Decides whether outputs agree with a function's, interpreted in f64.
#pragma once

#include "check/Check.h"
#include <map>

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
  /// Whether `found` agrees without close calls or narrow types to excuse it.
  bool isWithinTolerance(size_t output, const Array &found) const;
  /// Stricter than `judge`, for whole numbers: one that is off in the program
  /// as written does not excuse them all.
  bool isRightLayer(size_t output, const Array &found);
  /// Whether `found` strays about as far as `right` does, whose close calls
  /// went their own way, or as far as the runs that lean.
  bool isWithinSpread(size_t output, const Array &found, const Array &right);
  Loss lossOf(size_t output, const Array &found) const;
  /// Says how `found` differs.
  std::string describe(size_t output, const Array &found) const;
  /// An error says how `numbers` differ. Nothing where none can be compared.
  llvm::Expected<std::optional<Agreement>>
  judgePrinted(ArrayRef<double> numbers);

  func::FuncOp function;
  ArrayRef<Array> arguments;
  const CheckOptions &options;

private:
  bool isExplainedByCloseCalls(size_t output, const Array &found,
                               double tolerance);
  FailureOr<Interpretation> interpretIn(Precision precision,
                                        int lean = 0) const;
  /// One output of the program as written, or leaning. Null where that faults.
  const Reference *variant(size_t output, Precision precision, int lean);

  bool allowUndefined;
  double widestTolerance;
  FailureOr<Interpretation> wide;
  std::map<std::pair<Precision, int>, FailureOr<Interpretation>> variants;
};

} // namespace tw
