/// Recognises a convolution among structured ops, by its body and its maps.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "symbolic/Convolution.h"

namespace tw {

/// Whether all that `op` does is add the product of its two inputs, each
/// perhaps converted, to its output.
bool isSumOfProducts(linalg::LinalgOp op);

/// The roles of the loops of such an op, with input `image` as the image.
/// Nothing unless plain loops index the filter and the output.
std::optional<ConvolutionLoops> convolutionLoops(linalg::LinalgOp op,
                                                 unsigned image);

/// The dimension of `operand` that `loop` alone indexes.
std::optional<unsigned> dimensionOf(linalg::LinalgOp op, unsigned operand,
                                    unsigned loop);

} // namespace tw
