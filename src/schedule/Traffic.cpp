#include "schedule/Traffic.h"
#include "schedule/Throughput.h"

namespace tw {
namespace {

/// In a kernel of sweeps, the slowest one hides the memory traffic of all.
SmallVector<Stream, 0> streamsFor(const Setting &setting, const Kernel &kernel,
                                  unsigned position) {
  const Graph &graph = setting.graph;
  constexpr double spareCycles = 4;
  auto cycles = [&](unsigned stage) {
    const Stage &sweep = graph.stages[stage];
    return sweep.reduces()
               ? 0
               : bodyCycles(setting.target.costs, sweep.roots(),
                            setting.registerTiles[stage].vectorLoop);
  };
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
    for (TensorId id : graph.stages[stage].tensorsRead())
      add(id, false);
  return streams;
}

} // namespace

void chooseStreams(const Setting &setting, Kernel &kernel) {
  for (unsigned stage : kernel.stages)
    kernel.streams.push_back(streamsFor(setting, kernel, stage));
}

void storeWeightsInOrderOfUse(Graph &graph, const Schedule &schedule) {
  auto readers = graph.readers();
  for (const Kernel &kernel : schedule.kernels) {
    KernelPlan planned = planKernel(graph, kernel);
    for (const Step &step : planned.plan.steps) {
      const RegisterTile &tile =
          schedule.registerTiles[kernel.stages[step.node]];
      if (!tile.columnOperand)
        continue;
      Tensor &weights = graph.tensors[tile.columnOperand->id];
      const Span &columns = step.tile[*tile.vectorLoop];
      if (weights.role != Tensor::Folded ||
          readers[tile.columnOperand->id].size() > 1 ||
          !weights.layout.isBlocked() || columns.offset.terms().size() != 1 ||
          columns.offset.constantPart() != 0)
        continue;
      SmallVector<Axis, 4> axes(weights.layout.axes);
      Axis *panels =
          llvm::find_if(axes, [](const Axis &axis) { return axis.step != 1; });
      int64_t block = columns.offset.terms()[0].coefficient;
      if (panels == axes.begin() || panels == axes.end() || block <= 0 ||
          block % tile.width())
        continue;
      panels->count = block / panels->step;
      axes.insert(axes.begin(), {panels->dimension, block});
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
