#include "schedule/Grouping.h"
#include "graph/Reduction.h"
#include "schedule/TileSearch.h"
#include <set>

namespace tw {
namespace {

/// Longer kernels gain little more, and take long to search and to compile.
constexpr size_t maxStages = 16;

class Grouper {
public:
  Grouper(const Graph &graph, const Target &target, const Decisions &given,
          ArrayRef<RegisterTile> tiles)
      : graph(graph), target(target), given(given), tiles(tiles),
        readers(graph.readers()), taken(graph.stages.size()) {
    for (auto [position, stage] : llvm::enumerate(graph.stages))
      producers[stage.result] = position;
  }

  /// Grows a kernel from `root`, nearest producers first.
  llvm::Expected<Kernel> grow(unsigned root) {
    auto decision = given.kernels.find(graph.stages[root].name);
    bool isGiven = decision != given.kernels.end();
    Kernel kernel = alone(root);
    std::vector<std::string> remarks;
    for (unsigned limit = root;
         std::optional<unsigned> next = nearestProducer(kernel, limit);) {
      limit = *next;
      const std::string &name = graph.stages[limit].name;
      StringRef obstacle = obstacleTo(kernel.stages, limit);
      std::optional<Kernel> fused;
      if (obstacle.empty() && isGiven &&
          !llvm::is_contained(decision->second.fused, name))
        obstacle = "the schedule says so";
      if (obstacle.empty() && !(fused = search(kernel.stages, limit)))
        obstacle = "its tiles do not line up, or the kernel would be too large";
      if (obstacle.empty() && !isGiven && !pays(kernel, limit, *fused))
        obstacle = "it is faster on its own";
      if (obstacle.empty())
        kernel = *fused;
      else
        remarks.push_back(name + " is not fused: " + obstacle.str());
    }
    kernel.remarks = remarks;
    for (unsigned stage : kernel.stages)
      taken[stage] = true;
    if (isGiven && !decision->second.tileSizes.empty())
      if (llvm::Error error =
              applyTiling(graph, tiles, target, decision->second, kernel))
        return error;
    return kernel;
  }

  bool isTaken(unsigned stage) const { return taken[stage]; }

private:
  SmallVector<unsigned> producersOf(unsigned stage) const {
    SmallVector<unsigned> found;
    for (TensorId tensor : graph.stages[stage].tensorsRead())
      if (producers.count(tensor) && !graph.tensors[tensor].isKnown())
        found.push_back(producers.lookup(tensor));
    return found;
  }

  std::optional<unsigned> nearestProducer(const Kernel &kernel,
                                          unsigned limit) const {
    std::optional<unsigned> nearest;
    for (unsigned stage : kernel.stages)
      for (unsigned producer : producersOf(stage))
        if (producer < limit && !llvm::is_contained(kernel.stages, producer))
          nearest = std::max(nearest.value_or(0), producer);
    return nearest;
  }

  StringRef obstacleTo(ArrayRef<unsigned> stages, unsigned producer) const {
    TensorId result = graph.stages[producer].result;
    if (graph.tensors[result].role == Tensor::Output)
      return "its result is an output";
    if (graph.stages[stages.back()].standsAlone)
      return "it reads what this kernel overwrites";
    if (!llvm::all_of(readers[result], [&](unsigned reader) {
          return llvm::is_contained(stages, reader);
        }))
      return "another kernel reads it too";
    return "";
  }

  /// Adds `stage`, and the stages that stay with it.
  void include(SmallVector<unsigned> &stages, unsigned stage) const {
    stages.insert(llvm::upper_bound(stages, stage), stage);
    for (unsigned producer : producersOf(stage))
      if (graph.stages[producer].staysWithConsumer &&
          !llvm::is_contained(stages, producer) &&
          obstacleTo(stages, producer).empty())
        include(stages, producer);
  }

  std::optional<Kernel> search(SmallVector<unsigned> stages,
                               unsigned added) const {
    include(stages, added);
    if (stages.size() > maxStages)
      return std::nullopt;
    return searchTiles(graph, tiles, target, stages);
  }

  const Kernel &alone(unsigned root) {
    auto [entry, isNew] = unfused.try_emplace(root);
    if (isNew) {
      std::optional<Kernel> kernel = search({}, root);
      entry->second =
          kernel ? *kernel : *searchTiles(graph, tiles, target, root);
    }
    return entry->second;
  }

  double bytesOf(TensorId id) const {
    return graph.typicalVolume(graph.tensors[id].shape) *
           graph.tensors[id].elementBytes();
  }

  /// Whether the result dwarfs the kernel's own, as attention's scores do.
  /// Keeping that out of memory is worth some time, unless it costs a layer the
  /// reuse of its weights or a halo.
  bool dwarfs(unsigned producer, const Kernel &kernel) const {
    const Stage &stage = graph.stages[producer];
    Expr columns = tiles[producer].columnOperand;
    bool hasWeights = columns && graph.tensors[columns->id].isKnown();
    bool hasHalo = llvm::any_of(kernel.stages, [&](unsigned other) {
      const Stage &user = graph.stages[other];
      return user.storesWindow() ||
             (user.reduces() && slidingLoad(user, user.accumulators[0].update));
    });
    double own = bytesOf(graph.stages[kernel.stages.back()].result);
    // A row's sum is small, but left outside it would keep the row in memory.
    double atStake = bytesOf(stage.result);
    for (unsigned source : producersOf(producer))
      if (TensorId id = graph.stages[source].result; readers[id].size() > 1)
        atStake = std::max(atStake, bytesOf(id));
    return !hasWeights && !hasHalo && !stage.isHelper &&
           !stage.storesWindow() &&
           atStake > std::max<double>(1.9 * own, target.level2Bytes);
  }

  bool pays(const Kernel &kernel, unsigned producer, const Kernel &fused) {

    const Kernel &own = alone(producer);
    bool isLayer = llvm::any_of(
        own.stages, [&](unsigned stage) { return tiles[stage].columnOperand; });
    // A copy of dynamic size may be of any size.
    bool isOpenEnded = graph.stages[producer].isHelper &&
                       !isStatic(graph.stages[producer].extents);
    if (isOpenEnded || dwarfs(producer, kernel))
      return fused.cycles <
             (isOpenEnded ? 1.3 : 1.6) * (kernel.cycles + own.cycles);
    // Separate layers share their code, so a near tie keeps them separate,
    // unless what lies between them would leave the cache.
    bool spills =
        bytesOf(graph.stages[producer].result) > 2 * target.level2Bytes;
    return isLayer ? fused.cycles <
                         kernel.cycles + (spills ? 1.05 : 0.97) * own.cycles
                   : fused.cycles < 1.015 * (kernel.cycles + own.cycles);
  }

  const Graph &graph;
  const Target &target;
  const Decisions &given;
  ArrayRef<RegisterTile> tiles;
  std::vector<SmallVector<unsigned, 2>> readers;
  DenseMap<TensorId, unsigned> producers;
  std::map<unsigned, Kernel> unfused;
  std::vector<bool> taken;
};

} // namespace

llvm::Error groupKernels(const Graph &graph, const Target &target,
                         const Decisions &given, Decisions &made,
                         Schedule &schedule) {
  Grouper grouper(graph, target, given, schedule.registerTiles);
  for (unsigned root = graph.stages.size(); root-- > 0;) {
    const Stage &stage = graph.stages[root];
    if (graph.tensors[stage.result].isKnown()) {
      schedule.folding.push_back(
          {{root}, SmallVector<int64_t>(stage.extents.size()), {}, {true}});
      continue;
    }
    if (grouper.isTaken(root))
      continue;
    llvm::Expected<Kernel> kernel = grouper.grow(root);
    if (!kernel)
      return kernel.takeError();
    KernelDecision &decision = made.kernels[stage.name] = {};
    for (unsigned fused : ArrayRef(kernel->stages).drop_back())
      decision.fused.push_back(graph.stages[fused].name);
    decision.tileSizes.assign(kernel->tileSizes.begin(),
                              kernel->tileSizes.end());
    decision.order.assign(kernel->order.begin(), kernel->order.end());
    schedule.kernels.push_back(std::move(*kernel));
  }
  std::reverse(schedule.folding.begin(), schedule.folding.end());
  std::reverse(schedule.kernels.begin(), schedule.kernels.end());
  return llvm::Error::success();
}

} // namespace tw
