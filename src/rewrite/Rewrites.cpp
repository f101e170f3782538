#include "rewrite/Rewrites.h"
#include "rewrite/Attention.h"
#include "rewrite/Constants.h"
#include "rewrite/Levels.h"
#include "rewrite/Reshapes.h"
#include "rewrite/Scales.h"
#include "rewrite/Simplify.h"
#include "rewrite/Softmax.h"
#include "rewrite/Sums.h"
#include "rewrite/Winograd.h"

namespace tw {

ArrayRef<Rewrite> rewrites() {
  static constexpr Rewrite table[] = {
      {"sums", normaliseSums},
      {"integers", computeOnLevels},
      {"inline", inlineProducers},
      {"split-reshapes", splitReshapedLoops},
      {"widen-sums", widenSums},
      {"mark-known", markKnownStages},
      {"fuse-epilogues", fuseEpilogues},
      {"fold-scales", foldScalesIntoWeights},
      {"mark-exponentials", markShiftedExponentials},
      {"attention", findAttention},
      {"reciprocals", multiplyByReciprocals},
      {"hoist-known", hoistKnownExpressions},
      {"bind-transforms", bindWrittenTransforms},
      {"protect-inputs", protectOverwrittenInputs},
      {"join-pixels", joinPixels},
  };
  return table;
}

} // namespace tw
