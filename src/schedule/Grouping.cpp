#include "schedule/Grouping.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "schedule/KernelKeys.h"
#include "schedule/SumOrder.h"
#include "schedule/TileSearch.h"
#include <map>
#include <numeric>

namespace tw {
namespace {

/// Longer kernels gain little more, and take long to search and to compile.
constexpr size_t maxStages = 16;

class Grouper {
public:
  Grouper(const Setting &setting, const Decisions &given, Searches &searches)
      : setting(setting), graph(setting.graph), target(setting.target),
        given(given), tiles(setting.registerTiles), keys(graph, tiles),
        searches(searches), readers(graph.readers()),
        taken(graph.stages.size()) {
    DenseMap<TensorId, unsigned> producers;
    for (auto [position, stage] : llvm::enumerate(graph.stages)) {
      SmallVector<unsigned> &own = producersOf.emplace_back();
      for (TensorId tensor : stage.tensorsRead())
        if (producers.count(tensor) && !graph.tensors[tensor].isKnown())
          own.push_back(producers.lookup(tensor));
      producers[stage.result] = position;
    }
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
      if (llvm::Error error = applyTiling(setting, decision->second, kernel))
        return error;
    return kernel;
  }

  bool isTaken(unsigned stage) const { return taken[stage]; }

private:
  std::optional<unsigned> nearestProducer(const Kernel &kernel,
                                          unsigned limit) const {
    std::optional<unsigned> nearest;
    for (unsigned stage : kernel.stages)
      for (unsigned producer : producersOf[stage])
        if (producer < limit && !llvm::is_contained(kernel.stages, producer))
          nearest = std::max(nearest.value_or(0), producer);
    return nearest;
  }

  StringRef obstacleTo(ArrayRef<unsigned> stages, unsigned producer) const {
    TensorId result = graph.stages[producer].result;
    if (graph.tensors[result].isPinned())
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
    for (unsigned producer : producersOf[stage])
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
    auto [entry, isNew] = searches.try_emplace(
        keys.of(stages).add(int64_t(setting.weightBytes)).digest());
    if (isNew)
      entry->second = searchTiles(setting, stages);
    if (entry->second)
      entry->second->stages = stages;
    return entry->second;
  }

  const Kernel &alone(unsigned root) {
    auto [entry, isNew] = unfused.try_emplace(root);
    if (isNew) {
      std::optional<Kernel> kernel = search({}, root);
      entry->second = kernel ? *kernel : *searchTiles(setting, root);
    }
    return entry->second;
  }

  double bytesOf(TensorId id, Regime regime = Typical) const {
    return graph.typicalVolume(graph.tensors[id].shape, regime) *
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
    double own = bytesOf(graph.stages[kernel.stages.back()].result, Many);
    // A row's sum is small, but left outside it would keep the row in memory.
    double atStake = bytesOf(stage.result, Many);
    for (unsigned source : producersOf[producer])
      if (TensorId id = graph.stages[source].result; readers[id].size() > 1)
        atStake = std::max(atStake, bytesOf(id, Many));
    return !hasWeights && !hasHalo && !stage.isAdded && !stage.storesWindow() &&
           atStake > std::max<double>(1.9 * own, target.level2Bytes);
  }

  bool pays(const Kernel &kernel, unsigned producer, const Kernel &fused) {
    // Whether attention keeps a running maximum must not depend on costs.
    if (keyBlockOf(graph.stages[producer]))
      return false;
    if (graph.stages[producer].attention &&
        keyBlockOf(graph.stages[kernel.stages.back()]))
      return true;
    const Kernel &own = alone(producer);
    bool isLayer = llvm::any_of(
        own.stages, [&](unsigned stage) { return tiles[stage].columnOperand; });
    // A copy of dynamic size may be of any size.
    bool isOpenEnded = graph.stages[producer].isAdded &&
                       !isStatic(graph.stages[producer].extents);
    // What grows faster than the kernel's result must never reach memory.
    bool isDwarfing = dwarfs(producer, kernel);
    if (isDwarfing && !isStatic(graph.stages[producer].extents) &&
        graph.stages[kernel.stages.back()].attention == Stage::Mix)
      return true;
    if (isOpenEnded || isDwarfing)
      return fused.cycles <
             (isOpenEnded ? 1.3 : 1.6) * (kernel.cycles + own.cycles);
    // An image that outgrows every cache is worth keeping out of memory.
    if (bytesOf(graph.stages[producer].result) > target.level3Bytes / 2.0 &&
        !fused.order.empty() && isStatic(graph.stages[producer].extents))
      return fused.cycles < kernel.cycles + 1.2 * own.cycles;
    // Separate layers share their code, so a near tie keeps them separate,
    // unless what lies between them would leave the cache.
    bool spills =
        bytesOf(graph.stages[producer].result) > 2 * target.level2Bytes &&
        !fused.order.empty();
    return isLayer ? fused.cycles <
                         kernel.cycles + (spills ? 1.05 : 0.97) * own.cycles
                   : fused.cycles < 1.015 * (kernel.cycles + own.cycles);
  }

  const Setting &setting;
  const Graph &graph;
  const Target &target;
  const Decisions &given;
  ArrayRef<RegisterTile> tiles;
  KernelKeys keys;
  Searches &searches;
  std::vector<SmallVector<unsigned, 2>> readers;
  std::vector<SmallVector<unsigned>> producersOf;
  std::map<unsigned, Kernel> unfused;
  std::vector<bool> taken;
};

} // namespace

llvm::Expected<std::vector<Kernel>> groupKernels(const Setting &setting,
                                                 const Decisions &given,
                                                 Searches &searches) {
  const Graph &graph = setting.graph;
  Grouper grouper(setting, given, searches);
  std::vector<Kernel> kernels;
  for (unsigned root = graph.stages.size(); root-- > 0;)
    if (!graph.tensors[graph.stages[root].result].isKnown() &&
        !grouper.isTaken(root))
      if (llvm::Error error =
              grouper.grow(root).moveInto(kernels.emplace_back()))
        return error;
  std::reverse(kernels.begin(), kernels.end());
  return kernels;
}

std::vector<Kernel> foldingKernels(const Setting &setting) {
  constexpr double threadedElements = 1 << 17;
  constexpr int64_t columnsPerTask = 16;
  std::vector<Kernel> kernels;
  for (auto [position, stage, tile] :
       llvm::enumerate(setting.graph.stages, setting.registerTiles)) {
    if (!setting.graph.tensors[stage.result].isKnown())
      continue;
    Kernel &kernel =
        kernels.emplace_back(Kernel{{unsigned(position)},
                                    SmallVector<int64_t>(stage.extents.size()),
                                    {},
                                    {true}});
    kernel.streams.resize(1);
    // A task is a strip of columns, which keeps a transposition in the cache.
    if (setting.graph.typicalVolume(stage.extents) * stage.stores.size() <
            threadedElements ||
        !tile.vectorLoop || *tile.vectorLoop >= stage.parallelLoops ||
        tile.vectorLoop == scanLoop(stage))
      continue;
    kernel.order = {*tile.vectorLoop};
    kernel.tileSizes[*tile.vectorLoop] = std::lcm(
        columnsPerTask * (tile.transposes || stage.storesWindow() ? 1 : 4),
        tile.width());
    kernel.isThreaded = true;
  }
  return kernels;
}

} // namespace tw
