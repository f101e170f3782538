#include "compile/Work.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "prepare/Specialise.h"

namespace tw {
namespace {

/// NaN stands for an unknown number.
double volumeOf(ArrayRef<int64_t> extents) {
  double volume = 1;
  for (int64_t extent : extents)
    volume *= ShapedType::isDynamic(extent) ? NAN : extent;
  return volume;
}

double tripsOf(Operation *op) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (!loop)
    return NAN;
  auto starts = loop.getLoopLowerBounds(), ends = loop.getLoopUpperBounds(),
       steps = loop.getLoopSteps();
  if (!starts || !ends || !steps)
    return NAN;
  auto number = [](OpFoldResult bound) {
    std::optional<int64_t> known = getConstantIntValue(bound);
    return known ? double(*known) : NAN;
  };
  double trips = 1;
  for (auto [start, end, step] : llvm::zip_equal(*starts, *ends, *steps))
    trips *=
        std::max(std::ceil((number(end) - number(start)) / number(step)), 0.0);
  return trips;
}

double flopsOf(Operation *op) {
  // A maximum, a subtraction, an exponential, a sum and a division.
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return 5 * volumeOf(softmax.getInputOperandType().getShape());
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    double each = llvm::count_if(
        structured.getBlock()->without_terminator(), [](Operation &inner) {
          return inner.hasTrait<OpTrait::SameOperandsAndResultType>();
        });
    return each ? each * volumeOf(structured.getStaticLoopRanges()) : 0;
  }
  double inside = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      inside += flopsOf(&inner);
  return inside == 0 || isa<func::FuncOp>(op) ? inside : inside * tripsOf(op);
}

} // namespace

std::optional<double> countFlops(func::FuncOp entry,
                                 ArrayRef<Array> arguments) {
  ScopedDiagnosticHandler silence(entry.getContext(), [](Diagnostic &) {});
  OwningOpRef<ModuleOp> copy = entry->getParentOfType<ModuleOp>().clone();
  auto function = copy->lookupSymbol<func::FuncOp>(entry.getSymName());
  auto shapes = llvm::map_to_vector(
      arguments, [](const Array &array) { return array.shape().vec(); });
  if (failed(specialise(function, shapes)) || !function.getBody().hasOneBlock())
    return std::nullopt;
  double flops = flopsOf(function);
  return std::isnan(flops) ? std::nullopt : std::optional(flops);
}

} // namespace tw
