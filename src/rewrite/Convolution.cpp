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

int64_t tapsOfPhase(const Stage &stage, const Convolution::Window &window) {
  return llvm::divideCeil(stage.extents[window.tapLoop].constant().value_or(0),
                          Convolution::tapPhases(window));
}

bool isTransformable(const Stage &stage, const Convolution::Window &window) {
  constexpr int64_t mostTaps = 1 << 12;
  int64_t taps = tapsOfPhase(stage, window);
  // A lone window has to be cut off at a known place.
  const Index &outputs = stage.extents[window.outputLoop];
  return taps > 1 && taps < mostTaps &&
         (window.isDense() ||
          outputs.bounds().high > Convolution::outputPhases(window)) &&
         (outputs.constant() ||
          outputs.bounds().high >= 8 * Convolution::outputPhases(window));
}

} // namespace

bool isConvolution(const Stage &stage) {
  std::optional<Contraction> contraction = matchContraction(stage);
  return contraction && imageSide(stage, *contraction);
}

llvm::Expected<Convolution> matchFactors(const Stage &stage) {
  auto refuse = [](const char *reason) {
    return llvm::createStringError(reason);
  };
  Contraction contraction = *matchContraction(stage);
  int side = *imageSide(stage, contraction);
  Convolution conv{
      {}, contraction.factors[side], contraction.factors[1 - side]};
  if (!isa<FloatType>(conv.image->type) && !conv.image->type.isInteger(32))
    return refuse("its integer sums do not have 32 bits");
  conv.imageLoad = slidingLoad(stage, conv.image);
  Expr core = conv.image;
  if (core->is<arith::SubIOp>() && loopsUsed(stage, core->operands[1]).empty())
    core = core->operands[0];
  while (core->is<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp>())
    core = core->operands[0];
  if (core != conv.imageLoad || core->isGuarded())
    return refuse("its body computes on the image before multiplying");
  if (llvm::is_contained(stage.extents, Index(0)))
    return refuse("it is empty");
  return conv;
}

ConvolutionLoops
findWindows(const Stage &stage, const Convolution &conv,
            function_ref<bool(const Convolution::Window &, size_t)> accept) {
  SmallVector<unsigned> filterLoops = loopsUsed(stage, conv.filter);
  SmallVector<LoopUse> uses;
  for (unsigned loop = 0; loop < stage.extents.size(); ++loop)
    uses.push_back(
        {llvm::is_contained(filterLoops, loop), loop >= stage.parallelLoops});
  return classifyLoops(conv.imageLoad->indices, uses, accept,
                       [&](unsigned loop) { return stage.extents[loop] == 1; });
}

llvm::Expected<Convolution> matchConvolution(const Stage &stage, bool splits) {
  llvm::Expected<Convolution> conv = matchFactors(stage);
  if (!conv)
    return conv;
  static_cast<ConvolutionLoops &>(*conv) = findWindows(
      stage, *conv, [&](const Convolution::Window &window, size_t accepted) {
        return accepted < 2 && (splits || window.isDense()) &&
               isTransformable(stage, window);
      });
  if (conv->windows.empty())
    return llvm::createStringError(splits ? "its windows do not overlap"
                                          : "it is strided or dilated");
  for (const Convolution::Window &window : conv->windows)
    conv->taps.push_back(tapsOfPhase(stage, window));
  return conv;
}

} // namespace tw
