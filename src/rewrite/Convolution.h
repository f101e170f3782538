/// Recognises a convolution that Winograd's algorithm can compute.
#pragma once

#include "graph/Graph.h"
#include "symbolic/Convolution.h"
#include "llvm/Support/Error.h"
#include <numeric>

namespace tw {

/// One or two windows, each of which falls apart into dense ones: outputs that
/// are `outputPhases` apart, with taps that are `tapPhases` apart.
struct Convolution : ConvolutionLoops {
  /// The two factors, and the load inside the first.
  Expr image, filter, imageLoad;
  /// Per window, those of one phase.
  SmallVector<int, 2> taps;

  static int64_t outputPhases(const Window &window) {
    return window.dilation / std::gcd(window.stride, window.dilation);
  }
  static int64_t tapPhases(const Window &window) {
    return window.stride / std::gcd(window.stride, window.dilation);
  }
};

/// Whether the stage is a contraction over a sliding window, of any kind.
bool isConvolution(const Stage &stage);

/// Fills in the factors alone. The error says why they are not plain enough.
llvm::Expected<Convolution> matchFactors(const Stage &stage);

/// The roles of the loops around the windows that `accept` takes. It is offered
/// each, last first, and how many it has taken.
ConvolutionLoops
findWindows(const Stage &stage, const Convolution &conv,
            function_ref<bool(const Convolution::Window &, size_t)> accept);

/// The error says why the algorithm does not apply. Without `splits`, only
/// dense windows are taken.
llvm::Expected<Convolution> matchConvolution(const Stage &stage, bool splits);

} // namespace tw
