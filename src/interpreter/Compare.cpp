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

double errorAt(const Array &found, const Array &wanted, int64_t index,
               double scale) {
  if (!wanted.element().isFloat())
    return found.integer(index) == wanted.integer(index) ? 0 : INFINITY;
  double ours = found.real(index), theirs = wanted.real(index);
  if (ours == theirs || (std::isnan(ours) && std::isnan(theirs)))
    return 0;
  if (!std::isfinite(ours) || !std::isfinite(theirs))
    return INFINITY;
  return std::abs(ours - theirs) / (scale ? scale : 1);
}

} // namespace

Difference compare(const Array &found, const Reference &wanted,
                   double tolerance) {
  const Array &values = wanted.values;
  if (found.shape() != values.shape())
    return {INFINITY};
  double scale = largestMagnitude(wanted);
  Difference difference;
  for (int64_t index : definedIn(wanted)) {
    double error = errorAt(found, values, index, scale);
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
  return llvm::all_of(definedIn(wanted), [&](int64_t index) {
    auto agrees = [&](const Reference *other) {
      return errorAt(found, other->values, index, scale) <=
             (scale ? tolerance : 0);
    };
    return agrees(&wanted) || llvm::any_of(leaning, agrees);
  });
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
