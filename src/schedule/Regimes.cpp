#include "schedule/Regimes.h"
#include "schedule/KernelKeys.h"
#include "schedule/TileSearch.h"

namespace tw {
namespace {

/// The product of the root's dynamic extents, or of its largest producer's.
Index volumeOf(const Graph &graph, const Kernel &kernel) {
  for (unsigned stage : llvm::reverse(kernel.stages)) {
    Index volume = 1;
    for (const Index &extent : graph.stages[stage].extents)
      if (!extent.constant() && extent.bounds().high > 64)
        volume = volume * extent;
    if (volume != 1)
      return volume;
  }
  return 1;
}

/// Work is taken to grow with the volume, from that of the smallest regime.
void chooseThreads(const Setting &setting, Kernel &kernel) {
  Target alone = setting.target;
  alone.threads = 1;
  Kernel trial = kernel;
  CostModel({setting.graph, setting.registerTiles, alone, setting.weightBytes},
            kernel.stages)
      .estimate(trial, Few);
  kernel.isThreaded = true;
  kernel.threadedFrom = std::ceil(setting.graph.typical(kernel.volume, Few) *
                                  alone.costs.threadedWork() / trial.cycles);
}

} // namespace

void chooseRegimes(const Setting &setting, const Decisions &given,
                   Searches &searches, MutableArrayRef<Kernel> kernels) {
  const Graph &graph = setting.graph;
  if (graph.symbols.empty())
    return;
  KernelKeys keys(graph, setting.registerTiles);
  for (Kernel &kernel : kernels) {
    if ((kernel.volume = volumeOf(graph, kernel)) == 1)
      continue;
    auto decision = given.kernels.find(graph.stages[kernel.stages.back()].name);
    if (decision != given.kernels.end() &&
        !decision->second.tileSizes.empty()) {
      chooseThreads(setting, kernel);
      continue;
    }
    std::optional<Kernel> &known = searches
        [keys.of(kernel.stages).add(int64_t(setting.weightBytes)).digest() +
         "regimes"];
    if (!known) {
      coverRegimes(setting, *(known = kernel));
      for (Kernel &version : known->versions)
        chooseThreads(setting, version);
      chooseThreads(setting, *known);
    }
    known->remarks = kernel.remarks;
    known->stages = kernel.stages;
    known->volume = kernel.volume;
    for (Kernel &version : known->versions)
      version.stages = kernel.stages, version.volume = kernel.volume;
    kernel = *known;
  }
}

} // namespace tw
