/// Spares a convolution the products with its padding.
#pragma once

#include "graph/Graph.h"
#include "symbolic/Footprint.h"
#include "llvm/Support/Error.h"

namespace tw {

/// A convolution as one plain product for each tap, over the outputs for which
/// that tap meets the image. A wide dilation leaves most taps few of those.
struct TapProducts {
  /// The two factors' product, read from the image before its padding.
  Expr term;
  /// Per tap, the loops' ranges. The last is the tap that reaches every output.
  std::vector<Box> taps;
  /// Of the multiplications, the share that is left.
  double share;
};

/// `earlier` holds the stages that `stage` reads. The error says why the
/// algorithm does not apply.
llvm::Expected<TapProducts>
findTapProducts(Graph &graph, ArrayRef<Stage> earlier, const Stage &stage);

/// The products of the other taps go to `before`, and start the stage's sums.
void applyTapProducts(Graph &graph, Stage &stage, const TapProducts &products,
                      std::vector<Stage> &before);

} // namespace tw
