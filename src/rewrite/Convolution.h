/// Recognises a convolution that Winograd's algorithm can compute.
#pragma once

#include "graph/Graph.h"
#include "symbolic/Convolution.h"
#include "llvm/Support/Error.h"

namespace tw {

/// It has one or two windows, both dense.
struct Convolution : ConvolutionLoops {
  /// The two factors, and the load inside the first.
  Expr image, filter, imageLoad;
  /// Per window.
  SmallVector<int, 2> taps;
};

/// Whether the stage is a contraction over a sliding window, of any kind.
bool isConvolution(const Stage &stage);

/// The error says why the algorithm does not apply.
llvm::Expected<Convolution> matchConvolution(const Stage &stage);

} // namespace tw
