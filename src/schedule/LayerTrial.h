/// Prices an algorithm for one convolution by scheduling its real stages.
#pragma once

#include "rewrite/WinogradVariant.h"
#include "schedule/Grouping.h"

namespace tw {

/// What the trials of one graph share.
struct Trials {
  const Target &target;
  double weightBytes;
  Searches searches;
  /// The outcomes so far, for equal layers.
  llvm::StringMap<double> priced;
};

class LayerTrial {
public:
  /// `earlier` are the stages before `layer`.
  LayerTrial(const Graph &graph, ArrayRef<Stage> earlier, const Stage &layer,
             const Convolution &conv, bool centres, Trials &trials);

  /// The least that `variant` could take, for its multiplications and weights.
  double leastCycles(const Variant &variant) const;
  /// Directly where `variant` is empty. One set of weights serves every size,
  /// so for dynamic extents it is the geometric mean over few and typical.
  double cycles(const Variant &variant) const;
  double cyclesByTaps() const;
  /// Whether a group's filters fill under half a vector. Winograd's products
  /// then run across the groups, and take far longer than they are priced.
  bool leavesVectorsIdle() const;

private:
  /// `rewrite` gets the layer, whose earlier stages are the graph's.
  double price(StringRef algorithm,
               function_ref<void(Graph &, Stage &)> rewrite) const;

  /// The layer and the padding before it.
  Graph alone;
  Convolution conv;
  bool centres;
  Trials &trials;
  std::string digest;
};

} // namespace tw
