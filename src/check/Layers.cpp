#include "check/Layers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"
#include "support/Types.h"

namespace tw {
namespace {

bool rounds(Operation *outer) {
  auto visit = [](Operation *op) {
    return isa<arith::FPToSIOp, arith::FPToUIOp, math::CeilOp, math::FloorOp,
               math::RoundOp, math::RoundEvenOp, math::TruncOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return outer->walk(visit).wasInterrupted();
}

/// The results that end a layer and are read by another, in order.
SmallVector<Value> layersOf(func::FuncOp function) {
  SmallVector<Value> layers;
  if (!function.getBody().hasOneBlock())
    return layers;
  for (Operation &op : function.front())
    for (Value result : op.getResults())
      if (auto type = dyn_cast<RankedTensorType>(result.getType());
          type && storageBytes(type.getElementType()) &&
          !llvm::all_of(result.getUsers(), llvm::IsaPred<func::ReturnOp>) &&
          rounds(&op))
        layers.push_back(result);
  return layers;
}

/// Whether the result numbered `output` is computed from a layer.
bool followsLayer(func::FuncOp function, size_t output) {
  Block &body = function.front();
  if (output >= function.getNumResults())
    return true;
  SmallVector<Value> layers = layersOf(function);
  llvm::SetVector<Value> sources;
  sources.insert(body.getTerminator()->getOperand(output));
  for (size_t next = 0; next < sources.size(); ++next) {
    if (next > 0 && llvm::is_contained(layers, sources[next]))
      return true;
    if (Operation *source = sources[next].getDefiningOp())
      source->walk(
          [&](Operation *op) { sources.insert_range(op->getOperands()); });
  }
  return false;
}

/// A copy of the function's module, and the function in it.
std::pair<OwningOpRef<ModuleOp>, func::FuncOp> copyOf(func::FuncOp function) {
  IRMapping copies;
  Operation *module = function->getParentOp()->clone(copies);
  return {cast<ModuleOp>(module),
          cast<func::FuncOp>(copies.lookup(function.getOperation()))};
}

/// Returns each layer, and takes what its readers see as one more argument.
void cutLayers(func::FuncOp function) {
  SmallVector<Value> layers = layersOf(function);
  for (Value layer : layers) {
    unsigned last = function.getNumArguments();
    (void)function.insertArgument(last, layer.getType(), {}, layer.getLoc());
    layer.replaceUsesWithIf(function.getArgument(last), [](OpOperand &use) {
      return !isa<func::ReturnOp>(use.getOwner());
    });
  }
  returnFirst(function, layers);
}

} // namespace

void returnFirst(func::FuncOp function, ValueRange values) {
  function.front().getTerminator()->insertOperands(0, values);
  (void)function.insertResults(SmallVector<unsigned>(values.size(), 0),
                               values.getTypes(), {});
}

OwningOpRef<ModuleOp> withLayersReturned(func::FuncOp function) {
  auto [module, copy] = copyOf(function);
  if (SmallVector<Value> layers = layersOf(copy); !layers.empty())
    returnFirst(copy, layers);
  return std::move(module);
}

LayerVerdict judgeLayers(Judge &judge, ArrayRef<Array> found, ProbedRun run) {
  func::FuncOp function = judge.function;
  ScopedDiagnosticHandler silence(function.getContext(), [](Diagnostic &) {});
  SmallVector<Value> layers = layersOf(function);
  if (layers.empty() || judge.options.tolerance)
    return {};
  std::vector<Array> probed = run().value_or(std::vector<Array>());
  if (probed.size() != layers.size() + found.size())
    return {};
  auto [module, cut] = copyOf(function);
  cutLayers(cut);
  std::vector<Array> given = judge.arguments.vec();
  FailureOr<Signature> signature = signatureOf(cut);
  if (failed(signature))
    return {};
  for (const Array &layer : ArrayRef(probed).take_front(layers.size())) {
    const ValueType &type = signature->arguments[given.size()];
    // The interpreter's own floats are f64.
    auto typed =
        expectedToOptional(convert(layer, Element::named(type.element)));
    if (!typed || !fits(layer.shape(), type))
      return {};
    given.push_back(*typed);
  }
  Judge each(cut, given, judge.options, /*allowUndefined=*/true);
  if (!each.ready())
    return {};
  for (auto [number, layer] : llvm::enumerate(layers))
    if (!each.isRightLayer(number, probed[number]))
      return {{},
              Culprit{layer.getLoc(), "layer " + std::to_string(number),
                      each.describe(number, probed[number])}};

  LayerVerdict verdict;
  for (auto [output, array] : llvm::enumerate(found)) {
    size_t number = layers.size() + output;
    // Returning the layers may have changed the order of a sum, and with it a
    // rounding. Then both runs have strayed from the interpreter alike.
    if (followsLayer(function, output))
      verdict.outputs[output] =
          each.isRightLayer(number, array) ||
          (each.isRightLayer(number, probed[number]) &&
           judge.isWithinSpread(output, array, probed[number]));
  }
  return verdict;
}

} // namespace tw
