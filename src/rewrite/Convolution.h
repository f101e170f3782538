/// Recognises a convolution that Winograd's algorithm can compute.
#pragma once

#include "graph/Graph.h"
#include "llvm/Support/Error.h"

namespace tw {

struct Convolution {
  /// A direction in which the filter slides with unit stride and dilation.
  struct Direction {
    unsigned outputLoop, tapLoop;
    /// The dimension of the image that the two index.
    unsigned dimension;
    int taps;
  };

  /// The two factors, and the load inside the first.
  Expr image, filter, imageLoad;
  /// One or two.
  SmallVector<Direction, 2> directions;
  /// The image's other parallel loops, and the filter's, groups among both.
  SmallVector<unsigned> batchLoops, groupLoops, filterLoops;
  /// The other loops of the reduction.
  SmallVector<unsigned> channelLoops;
};

/// Whether the stage is a contraction over a sliding window, of any kind.
bool isConvolution(const Stage &stage);

/// The error says why the algorithm does not apply.
llvm::Expected<Convolution> matchConvolution(const Stage &stage);

} // namespace tw
