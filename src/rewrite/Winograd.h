/// Rewrites a convolution as Winograd's three stages.
#pragma once

#include "rewrite/Convolution.h"

namespace tw {

/// Turns `stage` into the output transform, with its init and epilogue, and
/// appends the stages that feed it to `before`. `outputs` is the m of F(m, r)
/// for each direction.
void applyWinograd(Graph &graph, Stage &stage, const Convolution &conv,
                   ArrayRef<int> outputs, std::vector<Stage> &before);

/// Where the program itself has Winograd's transforms, ties the product and the
/// padding to them, as `applyWinograd` does.
void bindWrittenTransforms(Graph &graph);

/// Such as `F_4_3`, or `F_4x2_3` where the directions differ.
std::string variantName(const Convolution &conv, ArrayRef<int> outputs);

} // namespace tw
