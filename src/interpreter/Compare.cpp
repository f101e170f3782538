#include "interpreter/Compare.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"
#include "reader/Entry.h"
#include <cmath>

namespace tw {
namespace {

constexpr double exactTolerance = 1e-11;

Type partType(Type type) {
  type = getElementTypeOrSelf(type);
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

double toleranceWithin(Operation *root) {
  double tolerance = exactTolerance;
  root->walk([&](Operation *op) {
    // Holding or moving a narrow value is exact.
    if (op->hasTrait<OpTrait::ConstantLike>() ||
        isa<linalg::LinalgOp, func::CallOp>(op) ||
        isa_and_nonnull<tensor::TensorDialect, memref::MemRefDialect>(
            op->getDialect()))
      return;
    // An op on buffers has its types only in its operands.
    for (Type type : isa<linalg::SoftmaxOp>(op) ? TypeRange(op->getOperands())
                                                : TypeRange(op->getResults()))
      if (auto real = dyn_cast<FloatType>(partType(type))) {
        int digits = real.getFPMantissaWidth();
        if (digits <= 24)
          tolerance =
              std::max(tolerance, digits == 24 ? 1e-4 : std::ldexp(8, -digits));
      }
  });
  return tolerance;
}

auto definedIn(const Reference &reference) {
  return llvm::make_filter_range(
      llvm::seq<int64_t>(reference.values.size()), [&](int64_t index) {
        return !llvm::binary_search(reference.undefined, index);
      });
}

double largestMagnitude(const Reference &reference) {
  double scale = 0;
  for (int64_t index : definedIn(reference))
    if (double value = reference.values.real(index); std::isfinite(value))
      scale = std::max(scale, std::abs(value));
  return scale;
}

} // namespace

Difference compare(const Array &found, const Reference &wanted,
                   double tolerance) {
  const Array &values = wanted.values;
  if (found.shape() != values.shape())
    return {INFINITY};
  double scale = largestMagnitude(wanted);
  auto errorAt = [&](int64_t index) -> double {
    if (!values.element().isFloat())
      return found.integer(index) == values.integer(index) ? 0 : INFINITY;
    double ours = found.real(index), theirs = values.real(index);
    if (ours == theirs || (std::isnan(ours) && std::isnan(theirs)))
      return 0;
    if (!std::isfinite(ours) || !std::isfinite(theirs))
      return INFINITY;
    return std::abs(ours - theirs) / (scale ? scale : 1);
  };
  Difference difference;
  for (int64_t index : definedIn(wanted)) {
    double error = errorAt(index);
    difference.beyond += error > tolerance;
    if (error > difference.error) {
      difference.error = error;
      difference.worst = index;
    }
  }
  return difference;
}

bool followsCloseCalls(const Array &found, const Reference &wanted,
                       ArrayRef<const Reference *> leaning, double tolerance) {
  const Array &values = wanted.values;
  if (found.shape() != values.shape() ||
      llvm::any_of(leaning, [&](const Reference *other) {
        return other->values.shape() != values.shape();
      }))
    return false;
  double scale = largestMagnitude(wanted);
  double slack = values.element().isFloat() ? tolerance * scale : 0;
  auto distance = [](const Array &a, const Array &b, int64_t index) {
    double x = a.real(index), y = b.real(index);
    if (!a.element().isFloat() && a.integer(index) != b.integer(index))
      return std::max(std::abs(x - y), 1.0);
    if (x == y || (std::isnan(x) && std::isnan(y)))
      return 0.0;
    return std::isnan(x - y) ? INFINITY : std::abs(x - y);
  };

  struct Spread {
    int64_t count = 0;
    double largest = 0;
  } ours, possible;
  auto note = [&](Spread &spread, double away) {
    spread.count += away > slack;
    spread.largest = std::max(spread.largest, away);
  };
  bool eachMatches = true;
  for (int64_t index : definedIn(wanted)) {
    double nearest = distance(found, values, index), furthest = 0;
    note(ours, nearest);
    for (const Reference *other : leaning) {
      nearest = std::min(nearest, distance(found, other->values, index));
      furthest = std::max(furthest, distance(other->values, values, index));
    }
    note(possible, furthest);
    eachMatches &= nearest <= slack;
  }
  // Later layers mix the calls of earlier ones, and then no element need match.
  constexpr double meaningless = 0.1;
  return eachMatches ||
         (ours.count <= possible.count && ours.largest <= possible.largest &&
          possible.largest < meaningless * scale);
}

double defaultTolerance(func::FuncOp function) {
  double tolerance = 0;
  for (func::FuncOp reached : reachableFunctions(function))
    tolerance = std::max(tolerance, toleranceWithin(reached));
  return tolerance;
}

double defaultTolerance(func::FuncOp function, size_t output) {
  if (output >= function.getNumResults() || !function.getBody().hasOneBlock())
    return defaultTolerance(function);
  Block &body = function.front();
  llvm::SetVector<Operation *> sources;
  bool isTraceable = true;
  auto follow = [&](Value value) {
    isTraceable &= !isa<BaseMemRefType>(value.getType());
    if (Operation *op = value.getDefiningOp(); op && op->getBlock() == &body)
      sources.insert(op);
  };
  follow(body.getTerminator()->getOperand(output));
  double tolerance = exactTolerance;
  for (size_t next = 0; next < sources.size(); ++next) {
    tolerance = std::max(tolerance, toleranceWithin(sources[next]));
    sources[next]->walk([&](Operation *op) {
      isTraceable &= !isa<CallOpInterface>(op);
      llvm::for_each(op->getOperands(), follow);
    });
  }
  return isTraceable ? tolerance : defaultTolerance(function);
}

} // namespace tw
