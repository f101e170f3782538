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

std::optional<Convolution::Direction>
directionOf(const Stage &stage, const Index &index, unsigned dimension) {
  for (unsigned output = 0; output < stage.parallelLoops; ++output)
    for (unsigned tap = stage.parallelLoops; tap < stage.extents.size();
         ++tap) {
      std::optional<int64_t> taps = stage.extents[tap].constant();
      // A lone window has to be cut off at a known place.
      const Index &outputs = stage.extents[output];
      bool isUsable =
          outputs.constant() ? outputs != 1 : outputs.bounds().high >= 8;
      if (taps && *taps > 1 && *taps < 64 && isUsable &&
          index == stage.loop(output) + stage.loop(tap))
        return Convolution::Direction{output, tap, dimension, int(*taps)};
    }
  return std::nullopt;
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
  Convolution conv{contraction.factors[side], contraction.factors[1 - side]};
  if (!isa<FloatType>(conv.image->type))
    return refuse("integers are never transformed");
  conv.imageLoad = slidingLoad(stage, conv.image);
  for (Expr node : nodesOf(conv.image))
    if (node != conv.imageLoad && !node->is<arith::ExtFOp>())
      return refuse("its body computes on the image before multiplying");
  if (llvm::is_contained(stage.extents, Index(0)))
    return refuse("it is empty");

  ArrayRef<Index> indices = conv.imageLoad->indices;
  SmallVector<unsigned> filterLoops = loopsUsed(stage, conv.filter), taken;
  for (unsigned dimension = indices.size(); dimension-- > 0;) {
    std::optional<Convolution::Direction> direction =
        directionOf(stage, indices[dimension], dimension);
    if (!direction || conv.directions.size() == 2 ||
        llvm::is_contained(filterLoops, direction->outputLoop))
      continue;
    auto usesEither = [&](const Index &index) {
      return index.uses(direction->outputLoop) ||
             index.uses(direction->tapLoop);
    };
    if (llvm::count_if(indices, usesEither) != 1)
      continue;
    conv.directions.insert(conv.directions.begin(), *direction);
    taken.append({direction->outputLoop, direction->tapLoop});
  }
  if (conv.directions.empty())
    return refuse("it is strided or dilated");

  SmallVector<unsigned> imageLoops = loopsUsed(stage, conv.image);
  for (unsigned loop = 0; loop < stage.extents.size(); ++loop) {
    if (llvm::is_contained(taken, loop) || stage.extents[loop] == 1)
      continue;
    (loop >= stage.parallelLoops             ? conv.channelLoops
     : !llvm::is_contained(imageLoops, loop) ? conv.filterLoops
     : llvm::is_contained(filterLoops, loop) ? conv.groupLoops
                                             : conv.batchLoops)
        .push_back(loop);
  }
  return conv;
}

} // namespace tw
