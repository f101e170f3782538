/// The roles of a convolution's loops, read off its indices.
#pragma once

#include "symbolic/Index.h"

namespace tw {

/// What a loop of a sum of products does, apart from indexing the image.
struct LoopUse {
  bool indexesFilter, isReduced;
};

struct ConvolutionLoops {
  /// The image's `dimension` is `stride * output + dilation * tap`.
  struct Window {
    unsigned outputLoop, tapLoop, dimension;
    int64_t stride, dilation;
    bool isDense() const { return stride == 1 && dilation == 1; }
  };
  /// In the order of the image's dimensions.
  SmallVector<Window, 2> windows;
  /// The other parallel loops: the image's own, those that it shares with the
  /// filter, and the filter's own.
  SmallVector<unsigned> batchLoops, groupLoops, filterLoops;
  /// The other loops of the reduction.
  SmallVector<unsigned> channelLoops;
};

/// `accept` is offered each window, last first, and how many it has accepted.
/// The loops of one that it declines get other roles, and idle loops get none.
ConvolutionLoops classifyLoops(
    ArrayRef<Index> image, ArrayRef<LoopUse> loops,
    function_ref<bool(const ConvolutionLoops::Window &, size_t)> accept,
    function_ref<bool(unsigned)> isIdle = nullptr);

} // namespace tw
