/// Rewrites a convolution as Winograd's three stages.
#pragma once

#include "rewrite/WinogradVariant.h"

namespace tw {

/// Turns `stage` into the output transform, with its init and epilogue, and
/// appends the stages that feed it to `before`. With `centres`, one element of
/// each window is taken off the others, and multiplied apart.
void applyWinograd(Graph &graph, Stage &stage, const Convolution &conv,
                   const Variant &variant, bool centres,
                   std::vector<Stage> &before);

/// Where the program itself has Winograd's transforms, ties the product and the
/// padding to them, as `applyWinograd` does.
void bindWrittenTransforms(Graph &graph);

} // namespace tw
