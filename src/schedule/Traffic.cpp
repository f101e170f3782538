#include "schedule/Traffic.h"
#include "schedule/CommonPanels.h"
#include "schedule/Contiguity.h"
#include "schedule/Throughput.h"

namespace tw {
namespace {

double sweepCycles(const Setting &setting, unsigned position) {
  const Stage &sweep = setting.graph.stages[position];
  return sweep.reduces()
             ? 0
             : bodyCycles(setting.target.costs, sweep.roots(),
                          setting.registerTiles[position].vectorLoop);
}

/// In a kernel of sweeps, the slowest one hides the memory traffic of all.
SmallVector<Stream, 0> streamsFor(const Setting &setting, const Kernel &kernel,
                                  unsigned position) {
  const Graph &graph = setting.graph;
  constexpr double spareCycles = 4;
  auto cycles = [&](unsigned stage) { return sweepCycles(setting, stage); };
  const Tensor &own = graph.tensors[graph.stages[position].result];
  if (cycles(position) < spareCycles ||
      llvm::any_of(kernel.stages, [&](unsigned other) {
        return cycles(other) > cycles(position) ||
               setting.registerTiles[other].columnOperand ||
               graph.stages[other].storesWindow();
      }))
    return {};
  SmallVector<Stream, 0> streams;
  auto add = [&](TensorId id, bool isWritten) {
    const Tensor &tensor = graph.tensors[id];
    if (tensor.shape == own.shape &&
        tensor.layout.strides == own.layout.strides &&
        llvm::none_of(
            streams, [&](const Stream &stream) { return stream.tensor == id; }))
      streams.push_back({id, isWritten});
  };
  add(graph.stages[kernel.stages.back()].result, true);
  for (unsigned stage : kernel.stages)
    for (Expr read : graph.stages[stage].reads())
      if (read->kind == ExprNode::Load)
        add(read->id, false);
  return streams;
}

/// Where the output alone keeps memory busy for all of a sweep, the root's
/// sweep takes over the inputs.
void shareWithRoot(const Setting &setting, Kernel &kernel, unsigned node) {
  const Graph &graph = setting.graph;
  const Costs &costs = setting.target.costs;
  SmallVector<Stream, 0> &own = kernel.streams[node];
  const Stage &root = graph.stages[kernel.stages.back()];
  double writing = costs.writeFactor * setting.target.vectorBytes /
                   costs.bytesPerCycle.level3;
  if (own.empty() || own.front().tensor != root.result || root.reduces() ||
      writing < sweepCycles(setting, kernel.stages[node]))
    return;
  kernel.streams.back().assign(own.begin() + 1, own.end());
  own.truncate(1);
}

/// The size of the tiles that `span` is one of, or 0.
int64_t blockOf(const Span &span) {
  bool isTile =
      span.offset.terms().size() == 1 && span.offset.constantPart() == 0;
  return isTile ? std::max<int64_t>(span.offset.terms()[0].coefficient, 0) : 0;
}

} // namespace

void chooseStreams(const Setting &setting, Kernel &kernel) {
  for (unsigned stage : kernel.stages)
    kernel.streams.push_back(streamsFor(setting, kernel, stage));
  for (unsigned node = 0; node + 1 < kernel.stages.size(); ++node)
    shareWithRoot(setting, kernel, node);
}

void storeWeightsInOrderOfUse(Graph &graph, const Schedule &schedule,
                              bool sharesWeights) {
  auto readers = graph.readers();
  for (const Kernel &kernel : schedule.kernels) {
    KernelPlan planned = planKernel(graph, kernel);
    for (const Step &step : planned.plan.steps) {
      const RegisterTile &tile =
          schedule.registerTiles[kernel.stages[step.node]];
      if (!tile.columnOperand || tile.reductionLoops.empty() ||
          (sharesWeights &&
           hasPlainWeights(graph, graph.stages[kernel.stages[step.node]],
                           tile.vectorLoop)))
        continue;
      Tensor &weights = graph.tensors[tile.columnOperand->id];
      if (weights.role != Tensor::Folded ||
          readers[tile.columnOperand->id].size() > 1 ||
          !weights.layout.isBlocked())
        continue;
      SmallVector<Axis, 4> axes(weights.layout.axes);
      size_t panels =
          llvm::find_if(axes, [](const Axis &axis) { return axis.step != 1; }) -
          axes.begin();
      if (panels == axes.size())
        continue;
      // Another version would have to divide at each step of its sums.
      int64_t part = kernel.versions.empty()
                         ? blockOf(step.tile[tile.reductionLoops.front()])
                         : 0;
      if (Axis &depth = axes[panels + 1];
          part && !depth.count &&
          depth.dimension == dimensionAlong(tile.columnOperand->indices,
                                            tile.reductionLoops.front())) {
        depth.count = part;
        axes.insert(axes.begin() + panels++, {depth.dimension, part});
      }
      if (int64_t block = blockOf(step.tile[*tile.vectorLoop]);
          panels && block && block % tile.width() == 0) {
        axes[panels].count = block / axes[panels].step;
        axes.insert(axes.begin(), {axes[panels].dimension, block});
      }
      weights.layout = Layout::dense(axes, weights.shape);
    }
  }
}

double weightBytesRead(const Graph &graph) {
  DenseSet<TensorId> seen;
  double bytes = 0;
  for (const Stage &stage : graph.stages) {
    if (graph.tensors[stage.result].isKnown())
      continue;
    for (TensorId id : stage.tensorsRead())
      if (const Tensor &tensor = graph.tensors[id];
          tensor.isKnown() && seen.insert(id).second)
        bytes += graph.typicalVolume(tensor.shape) * tensor.elementBytes();
  }
  return bytes;
}

} // namespace tw
