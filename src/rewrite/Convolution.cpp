#include "rewrite/Convolution.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

/// The factor that slides, if one does.
std::optional<int> imageSide(const Stage &stage,
                             const Contraction &contraction) {
  for (int side : {0, 1})
    if (slidingLoad(stage, contraction.factors[side]))
      return side;
  return std::nullopt;
}

bool isTransformable(const Stage &stage, const Convolution::Window &window) {
  int64_t taps = stage.extents[window.tapLoop].constant().value_or(0);
  // A lone window has to be cut off at a known place.
  const Index &outputs = stage.extents[window.outputLoop];
  return window.isDense() && taps > 1 && taps < 64 &&
         (outputs.constant() || outputs.bounds().high >= 8);
}

} // namespace

bool isConvolution(const Stage &stage) {
  std::optional<Contraction> contraction = matchContraction(stage);
  return contraction && imageSide(stage, *contraction);
}

llvm::Expected<Convolution> matchConvolution(const Stage &stage) {
  auto refuse = [](const char *reason) {
    return llvm::createStringError(reason);
  };
  Contraction contraction = *matchContraction(stage);
  int side = *imageSide(stage, contraction);
  Convolution conv{
      {}, contraction.factors[side], contraction.factors[1 - side]};
  if (!isa<FloatType>(conv.image->type))
    return refuse("integers are never transformed");
  conv.imageLoad = slidingLoad(stage, conv.image);
  for (Expr node : nodesOf(conv.image))
    if (node != conv.imageLoad && !node->is<arith::ExtFOp>())
      return refuse("its body computes on the image before multiplying");
  if (llvm::is_contained(stage.extents, Index(0)))
    return refuse("it is empty");

  SmallVector<unsigned> filterLoops = loopsUsed(stage, conv.filter);
  SmallVector<LoopUse> uses;
  for (unsigned loop = 0; loop < stage.extents.size(); ++loop)
    uses.push_back(
        {llvm::is_contained(filterLoops, loop), loop >= stage.parallelLoops});
  static_cast<ConvolutionLoops &>(conv) = classifyLoops(
      conv.imageLoad->indices, uses,
      [&](const Convolution::Window &window, size_t accepted) {
        return accepted < 2 && isTransformable(stage, window);
      },
      [&](unsigned loop) { return stage.extents[loop] == 1; });
  if (conv.windows.empty())
    return refuse("it is strided or dilated");
  for (const Convolution::Window &window : conv.windows)
    conv.taps.push_back(*stage.extents[window.tapLoop].constant());
  return conv;
}

} // namespace tw
