#include "check/Judge.h"
#include "support/Diagnostics.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

const Reference *find(const Interpretation &run, size_t output) {
  if (output < run.outputs.size())
    return &run.outputs[output];
  output -= run.outputs.size();
  return run.printed && output < run.printed->size() ? &(*run.printed)[output]
                                                     : nullptr;
}

bool isAllNaN(const Array &array) {
  return array.size() > 0 &&
         llvm::all_of(llvm::seq(array.size()), [&](int64_t index) {
           return std::isnan(array.real(index));
         });
}

bool isAllWhole(const Array &array) {
  return llvm::all_of(llvm::seq(array.size()), [&](int64_t index) {
    return array.real(index) == std::floor(array.real(index));
  });
}

/// Infinite where shapes, infinities or NaNs disagree.
struct Spread {
  double largest = 0, squares = 0;
};

Spread spreadOf(const Array &found, const Array &wanted) {
  if (found.shape() != wanted.shape())
    return {INFINITY, INFINITY};
  Spread spread;
  for (int64_t index = 0; index < found.size(); ++index) {
    double ours = found.real(index), theirs = wanted.real(index);
    if (ours == theirs || (std::isnan(ours) && std::isnan(theirs)))
      continue;
    double gap = std::isnan(ours - theirs) ? INFINITY : std::abs(ours - theirs);
    spread = {std::max(spread.largest, gap), spread.squares + gap * gap};
  }
  return spread;
}

/// Whether `found` is at most a little further from `wanted` than `other` is.
bool straysLike(const Array &found, const Array &other, const Array &wanted) {
  constexpr double leeway = 2;
  Spread own = spreadOf(found, wanted), theirs = spreadOf(other, wanted);
  return std::isfinite(theirs.largest) &&
         own.squares <= leeway * leeway * theirs.squares &&
         own.largest <= 2 * leeway * theirs.largest;
}

} // namespace

Judge::Judge(func::FuncOp function, ArrayRef<Array> arguments,
             const CheckOptions &options, bool allowUndefined)
    : function(function), arguments(arguments), options(options),
      allowUndefined(allowUndefined),
      widestTolerance(options.tolerance ? options.tolerance
                                        : defaultTolerance(function)) {
  {
    ScopedDiagnosticHandler silence(function.getContext(), [](Diagnostic &) {});
    wide = interpretIn(Precision::Wide);
  }
  // An assertion or an index may hold only in the program's own types.
  if (failed(wide))
    wide = variants[{Precision::AsWritten, 0}] =
        interpretIn(Precision::AsWritten);
}

const Reference &Judge::reference(size_t output) const {
  return *find(*wide, output);
}

double Judge::toleranceOf(size_t output) const {
  return options.tolerance || output >= wide->outputs.size()
             ? widestTolerance
             : defaultTolerance(function, output);
}

std::optional<std::vector<double>> Judge::printedNumbers() const {
  if (!wide->printed)
    return std::nullopt;
  std::vector<double> numbers;
  for (const Reference &row : *wide->printed)
    for (int64_t index = 0; index < row.values.size(); ++index)
      numbers.push_back(row.values.real(index));
  return numbers;
}

std::optional<Agreement> Judge::judge(size_t output, const Array &found) {
  double tolerance = toleranceOf(output);
  double error = compare(found, reference(output), tolerance).error;
  if (error <= tolerance)
    return Agreement{error, /*illConditioned=*/false, isAllNaN(found)};
  // Overflow, cancellation or a comparison can part the program's own types
  // from f64, and then they show what to expect.
  if (const Reference *own = variant(output, Precision::AsWritten, 0)) {
    double ownError = compare(own->values, reference(output), tolerance).error;
    constexpr double leeway = 4, meaningless = 0.1;
    if (compare(found, *own, tolerance).error <= tolerance ||
        (!options.tolerance && ownError < meaningless &&
         error <= leeway * ownError))
      return Agreement{error, /*illConditioned=*/true};
  }
  if (!options.tolerance && makesCloseCalls(function) &&
      isExplainedByCloseCalls(output, found, tolerance))
    return Agreement{error, /*illConditioned=*/true};
  return std::nullopt;
}

bool Judge::isWithinTolerance(size_t output, const Array &found) const {
  return compare(found, reference(output), 0).error <= toleranceOf(output);
}

bool Judge::isRightLayer(size_t output, const Array &found) {
  const Reference &wanted = reference(output);
  // Floats that hold whole numbers are held to the standard of integers.
  double tolerance = isAllWhole(wanted.values) ? 0 : toleranceOf(output);
  if (compare(found, wanted, 0).error <= tolerance ||
      isExplainedByCloseCalls(output, found, tolerance))
    return true;
  const Reference *own = variant(output, Precision::AsWritten, 0);
  return own && (compare(found, *own, 0).error <= tolerance ||
                 straysLike(found, own->values, wanted.values));
}

bool Judge::isWithinSpread(size_t output, const Array &found,
                           const Array &right) {
  const Array &wanted = reference(output).values;
  return straysLike(found, right, wanted) ||
         llvm::any_of(ArrayRef{-1, 1}, [&](int lean) {
           const Reference *other = variant(output, Precision::Wide, lean);
           return other && straysLike(found, other->values, wanted);
         });
}

bool Judge::isExplainedByCloseCalls(size_t output, const Array &found,
                                    double tolerance) {
  const Reference *down = variant(output, Precision::Wide, -1),
                  *up = variant(output, Precision::Wide, 1);
  return down && up &&
         followsCloseCalls(found, reference(output), {down, up}, tolerance);
}

Loss Judge::lossOf(size_t output, const Array &found) const {
  const Array &wanted = reference(output).values;
  Difference difference = compare(found, reference(output), 0);
  if (!wanted.element().isFloat() && found.shape() == wanted.shape())
    return {difference.error,
            double(difference.beyond) /
                double(std::max<int64_t>(found.size(), 1)),
            /*isInteger=*/true};
  double squares = 0;
  for (int64_t index = 0; index < wanted.size(); ++index)
    if (double value = wanted.real(index); std::isfinite(value))
      squares += value * value;
  return {difference.error,
          std::sqrt(spreadOf(found, wanted).squares / (squares ? squares : 1))};
}

const Reference *Judge::variant(size_t output, Precision precision, int lean) {
  auto [entry, isNew] = variants.try_emplace({precision, lean});
  if (isNew) {
    ScopedDiagnosticHandler silence(function.getContext(), [](Diagnostic &) {});
    entry->second = interpretIn(precision, lean);
  }
  return failed(entry->second) ? nullptr : find(*entry->second, output);
}

std::string Judge::describe(size_t output, const Array &found) const {
  const Array &wanted = reference(output).values;
  if (found.shape() != wanted.shape())
    return "its shape is " + formatShape(found.shape()) + " instead of " +
           formatShape(wanted.shape());
  double tolerance = toleranceOf(output);
  Difference difference = compare(found, reference(output), tolerance);
  std::string text = llvm::formatv(
      "element {0} is {1} instead of {2}; {3} of {4} elements are off",
      found.formatPosition(difference.worst),
      found.formatElement(difference.worst),
      wanted.formatElement(difference.worst), difference.beyond, found.size());
  if (std::isfinite(difference.error))
    text += llvm::formatv(" (error {0:e1}, tolerance {1:e1})", difference.error,
                          tolerance);
  for (const auto &[how, run] : variants)
    if (const Reference *other =
            how.second && succeeded(run) ? find(*run, output) : nullptr;
        other && compare(other->values, reference(output), tolerance).beyond >=
                     difference.beyond)
      return text + "; as many depend on close calls in rounding or comparing, "
                    "which may be the cause";
  return text;
}

llvm::Expected<std::optional<Agreement>>
Judge::judgePrinted(ArrayRef<double> numbers) {
  std::optional<std::vector<double>> wanted = printedNumbers();
  if (wanted && wanted->size() != numbers.size())
    return makeError(Twine(numbers.size()) + " numbers instead of " +
                     Twine(wanted->size()));
  if (!wanted || wanted->empty())
    return std::nullopt;
  Agreement worst;
  for (auto [number, row] : llvm::enumerate(*wide->printed)) {
    size_t output = wide->outputs.size() + number;
    Array found = Array::borrow(row.values.element(), row.values.shape(),
                                const_cast<double *>(numbers.data()));
    numbers = numbers.drop_front(found.size());
    std::optional<Agreement> agreement = judge(output, found);
    if (!agreement)
      return makeError("in print " + Twine(number) + ", " +
                       describe(output, found));
    if (agreement->error >= worst.error)
      worst = {agreement->error, agreement->illConditioned};
  }
  return worst;
}

FailureOr<Interpretation> Judge::interpretIn(Precision precision,
                                             int lean) const {
  InterpretOptions how{precision, allowUndefined, lean};
  if (options.compile.progress)
    how.progress = [&](size_t done, size_t total) {
      options.compile.progress("interpreting", done, total);
    };
  return interpret(function, arguments, how);
}

} // namespace tw
