#include "schedule/LayerTrial.h"
#include "graph/Fingerprint.h"
#include "rewrite/Taps.h"
#include "rewrite/Winograd.h"
#include "schedule/Contiguity.h"
#include "schedule/Layouts.h"

namespace tw {
namespace {

/// Layouts are chosen later. Between layers, the channels will be last.
void assumeChannelsLast(Graph &graph, const Convolution &conv) {
  auto moveLast = [&](TensorId id, ArrayRef<Index> indices, unsigned loop) {
    std::optional<unsigned> dimension = dimensionAlong(indices, loop);
    if (Tensor &tensor = graph.tensors[id];
        dimension && tensor.role == Tensor::Temporary)
      tensor.layout = Layout::withInnermost(*dimension, tensor.shape);
  };
  for (Expr read : graph.stages.back().reads())
    for (unsigned loop : {conv.filterLoops.back(), conv.channelLoops.front()})
      moveLast(read->id, read->indices, loop);
  if (graph.stages.size() == 1)
    return;
  // The padding has the image's dimensions as its loops.
  if (std::optional<unsigned> channels =
          dimensionAlong(conv.imageLoad->indices, conv.channelLoops.front()))
    for (Expr read : graph.stages.front().reads())
      moveLast(read->id, read->indices, *channels);
}

} // namespace

LayerTrial::LayerTrial(const Graph &graph, ArrayRef<Stage> earlier,
                       const Stage &layer, const Convolution &given,
                       bool centres, Trials &trials)
    : alone{graph.pool, {}, {}, graph.symbols}, conv(given), centres(centres),
      trials(trials) {
  for (const Stage &stage : earlier)
    if (stage.result == conv.imageLoad->id && !stage.reduces() &&
        !stage.storesWindow() && stage.stores[0].value->isGuarded())
      alone.stages.push_back(stage);
  alone.stages.push_back(layer);

  Fingerprint print(graph);
  for (const Stage &stage : alone.stages)
    print.add(stage);
  for (TensorId id : print.tensors) {
    print.add(alone.tensors.emplace_back(graph.tensors[id]));
    alone.tensors.back().overwrites.reset();
    if (alone.tensors.back().role == Tensor::Part)
      alone.tensors.back().role = Tensor::Temporary;
  }
  digest = print.add(centres).digest();
  for (Stage &stage : alone.stages) {
    stage.result = print.numberOf(stage.result);
    alone.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
      if (node.readsTensor())
        node.id = print.numberOf(node.id);
      return nullptr;
    });
  }
  conv = cantFail(matchConvolution(alone.stages.back(), /*splits=*/true));
  if (!conv.filterLoops.empty() && !conv.channelLoops.empty())
    assumeChannelsLast(alone, conv);
}

bool LayerTrial::leavesVectorsIdle() const {
  auto volume = [&](ArrayRef<unsigned> loops) {
    return alone.typicalVolume(llvm::map_to_vector(loops, [&](unsigned loop) {
      return alone.stages.back().extents[loop];
    }));
  };
  return volume(conv.groupLoops) > 1 &&
         2 * volume(conv.filterLoops) * storageBytes(conv.image->type) <
             trials.target.vectorBytes;
}

double LayerTrial::leastCycles(const Variant &variant) const {
  const Target &target = trials.target;
  const Stage &layer = alone.stages.back();
  double products = std::sqrt(alone.typicalVolume(layer.extents) *
                              alone.typicalVolume(layer.extents, Few)),
         weights = 1;
  for (unsigned loop : loopsUsed(layer, conv.filter))
    weights *= alone.typical(layer.extents[loop]);
  for (auto [window, taps, direction] :
       llvm::zip(conv.windows, conv.taps, variant)) {
    int64_t side = alone.typical(layer.extents[window.outputLoop]),
            phases = Convolution::outputPhases(window);
    double growth =
        double(Convolution::tapPhases(window) *
                   llvm::divideCeil(taps, direction.r) * direction.alpha() -
               shortParts(window, layer.extents[window.tapLoop], direction)) /
        alone.typical(layer.extents[window.tapLoop]);
    weights *= growth;
    products *=
        growth * llvm::divideCeil(side, direction.m * phases) * phases / side;
  }
  double bytes = !conv.image->type.isInteger() ? storageBytes(conv.image->type)
                 : variant.empty()             ? 1
                                               : 2;
  return bytes *
         std::max(products / (target.vectorBytes * target.costs.fmasPerCycle),
                  weights / target.costs.bytesPerCycle.level3);
}

double LayerTrial::cycles(const Variant &variant) const {
  if (variant.empty())
    return price("", [](Graph &, Stage &) {});
  return price(variantName(conv, variant), [&](Graph &graph, Stage &layer) {
    applyWinograd(graph, layer, conv, variant, centres, graph.stages);
  });
}

double LayerTrial::cyclesByTaps() const {
  return price("taps", [](Graph &graph, Stage &layer) {
    applyTapProducts(graph, layer,
                     cantFail(findTapProducts(graph, graph.stages, layer)),
                     graph.stages);
  });
}

double LayerTrial::price(StringRef algorithm,
                         function_ref<void(Graph &, Stage &)> rewrite) const {
  auto [entry, isNew] = trials.priced.try_emplace(digest + algorithm.str());
  if (!isNew)
    return entry->second;

  Graph trial = alone;
  Stage last = trial.stages.back();
  trial.stages.pop_back();
  rewrite(trial, last);
  trial.stages.push_back(std::move(last));
  // The algorithm may do without the padding.
  if (trial.stages.size() > 1 &&
      trial.readers()[trial.stages.front().result].empty())
    trial.stages.erase(trial.stages.begin());
  std::vector<RegisterTile> tiles = assignLayouts(trial, trials.target);
  Setting setting{trial, tiles, trials.target, trials.weightBytes};
  double typical = 0, few = 0;
  for (Kernel &kernel : cantFail(groupKernels(setting, {}, trials.searches))) {
    typical += kernel.cycles;
    if (!trial.symbols.empty())
      CostModel(setting, kernel.stages).estimate(kernel, Few);
    few += kernel.cycles;
  }
  return entry->second = std::sqrt(few * typical);
}

} // namespace tw
