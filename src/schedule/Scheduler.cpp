#include "schedule/Scheduler.h"
#include "rewrite/Constants.h"
#include "rewrite/Reshapes.h"
#include "rewrite/Simplify.h"
#include "rewrite/Softmax.h"
#include "schedule/Algorithm.h"
#include "schedule/Grouping.h"
#include "schedule/KernelPlan.h"
#include "schedule/Layouts.h"
#include "llvm/ADT/StringMap.h"

namespace tw {
namespace {

void makeNamesUnique(Graph &graph) {
  llvm::StringMap<unsigned> uses;
  for (Stage &stage : graph.stages)
    if (unsigned earlier = uses[stage.name]++)
      stage.name += std::to_string(earlier + 1);
}

void measureWeights(Graph &graph) {
  DenseSet<TensorId> seen;
  for (const Stage &stage : graph.stages) {
    if (graph.tensors[stage.result].isKnown())
      continue;
    for (TensorId id : stage.tensorsRead())
      if (const Tensor &tensor = graph.tensors[id];
          tensor.isKnown() && seen.insert(id).second)
        graph.weightBytes +=
            graph.typicalVolume(tensor.shape) * tensor.elementBytes();
  }
}

/// Packed weights that a kernel reads a block of columns at a time are stored
/// block by block, so that each call streams through them once, in order.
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

} // namespace

llvm::Expected<Schedule> scheduleGraph(Graph &graph, const Target &target,
                                       const SchedulerOptions &options,
                                       Decisions &made) {
  inlineProducers(graph);
  splitReshapedLoops(graph);
  widenSums(graph);
  markKnownStages(graph);
  fuseEpilogues(graph);
  if (options.foldScales)
    foldScalesIntoWeights(graph);
  simplifySoftmaxes(graph);
  hoistKnownExpressions(graph);
  protectOverwrittenInputs(graph);
  makeNamesUnique(graph);
  chooseAlgorithms(graph, target, options.winograd, options.given, made,
                   options.remark);
  removeDeadStages(graph);

  Schedule schedule{assignLayouts(graph, target)};
  makeNamesUnique(graph);
  measureWeights(graph);
  if (llvm::Error error =
          groupKernels(graph, target, options.given, made, schedule))
    return error;
  storeWeightsInOrderOfUse(graph, schedule);
  return schedule;
}

} // namespace tw
