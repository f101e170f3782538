#include "symbolic/Convolution.h"
#include "llvm/ADT/STLExtras.h"

namespace tw {
namespace {

using Window = ConvolutionLoops::Window;

std::optional<Window> windowOf(ArrayRef<Index> image, unsigned dimension,
                               ArrayRef<LoopUse> loops) {
  const Index &index = image[dimension];
  if (index.terms().size() != 2 || index.constantPart() != 0)
    return std::nullopt;
  Window window{.dimension = dimension};
  for (const Index::Term &term : index.terms()) {
    int loop = Index::of({1, term.atoms}).asVariable().value_or(-1);
    if (loop < 0 ||
        llvm::count_if(
            image, [&](const Index &other) { return other.uses(loop); }) != 1)
      return std::nullopt;
    if (loops[loop].isReduced)
      window.tapLoop = loop, window.dilation = term.coefficient;
    else if (!loops[loop].indexesFilter)
      window.outputLoop = loop, window.stride = term.coefficient;
  }
  return window.stride > 0 && window.dilation > 0 ? std::optional(window)
                                                  : std::nullopt;
}

} // namespace

ConvolutionLoops
classifyLoops(ArrayRef<Index> image, ArrayRef<LoopUse> loops,
              function_ref<bool(const Window &, size_t)> accept,
              function_ref<bool(unsigned)> isIdle) {
  ConvolutionLoops roles;
  SmallVector<bool> taken(loops.size());
  for (unsigned dimension = image.size(); dimension-- > 0;)
    if (std::optional<Window> window = windowOf(image, dimension, loops);
        window && accept(*window, roles.windows.size())) {
      roles.windows.insert(roles.windows.begin(), *window);
      taken[window->outputLoop] = taken[window->tapLoop] = true;
    }
  for (auto [loop, use] : llvm::enumerate(loops)) {
    if (taken[loop] || (isIdle && isIdle(loop)))
      continue;
    bool indexesImage = llvm::any_of(
        image, [&](const Index &index) { return index.uses(loop); });
    (use.isReduced       ? roles.channelLoops
     : !indexesImage     ? roles.filterLoops
     : use.indexesFilter ? roles.groupLoops
                         : roles.batchLoops)
        .push_back(loop);
  }
  return roles;
}

} // namespace tw
