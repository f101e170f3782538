#include "schedule/Describe.h"
#include "graph/Reduction.h"
#include "schedule/RegisterTiles.h"
#include "schedule/Slide.h"
#include "target/Products.h"
#include "llvm/ADT/StringExtras.h"

namespace tw {
namespace {

/// The extents of one call, as far as they follow from its arguments' shapes.
struct Call {
  const Graph &graph;
  ArrayRef<std::vector<int64_t>> shapes;

  std::optional<int64_t> valueOf(const Index &index) const {
    return graph.valueAt(index, shapes);
  }

  double volumeOf(ArrayRef<Index> extents) const {
    double volume = 1;
    for (const Index &extent : extents)
      volume *= valueOf(extent).value_or(0);
    return volume;
  }
};

double flopsOf(const Stage &stage, const Call &call) {
  auto count = [](ArrayRef<Expr> roots) {
    return llvm::count_if(nodesOf(roots), [](Expr node) {
      return node->kind == ExprNode::Op &&
             node->operands[0]->type == node->type;
    });
  };
  SmallVector<Expr> updates, values;
  for (const Accumulator &accumulator : stage.accumulators)
    updates.push_back(accumulator.update);
  for (const Store &store : stage.stores)
    values.push_back(store.value);
  Expr dot = dotOf(stage);
  return (dot ? 2 * productInstructions()[dot->id].depth : count(updates)) *
             call.volumeOf(stage.extents) +
         count(values) * call.volumeOf(stage.parallelExtents());
}

std::string algorithmOf(const Graph &graph, const Kernel &kernel) {
  SmallVector<std::string> named;
  bool reduces = false;
  for (unsigned position : kernel.stages) {
    const Stage &stage = graph.stages[position];
    reduces |= stage.reduces();
    if (!stage.algorithm.empty())
      named.push_back(stage.algorithm);
    else if (std::optional<Contraction> product = matchContraction(stage);
             !stage.isAdded && product &&
             product->factors[0] != product->factors[1])
      named.push_back("contraction");
  }
  return !named.empty() ? llvm::join(named, " + ")
         : reduces      ? "reduction"
                        : "elementwise";
}

std::string describeStep(const Stage &stage, const Step &step,
                         const RegisterTile &tile) {
  SmallVector<std::string> sizes;
  for (const Span &span : step.tile) {
    std::optional<SmallVector<int64_t>> values = valuesOf(span.size);
    int64_t largest = values ? values->back() : span.size.bounds().high;
    sizes.push_back(largest == Bounds::infinity ? "?"
                                                : std::to_string(largest));
  }
  return stage.name + ": tile " +
         (sizes.empty() ? "1" : llvm::join(sizes, "x")) + " at depth " +
         std::to_string(step.depth) + ", registers " +
         std::to_string(tile.rows) + "x" + std::to_string(tile.width()) +
         (dotOf(stage)
              ? " by " + productInstructions()[dotOf(stage)->id].name.str()
              : "");
}

std::string describeRegime(const Kernel &kernel, const Call &call) {
  auto [low, high] = kernel.volumes;
  std::string text = low < 0 ? "up to " + std::to_string(high)
                     : high == Bounds::infinity
                         ? "from " + std::to_string(low)
                         : std::to_string(low) + " to " + std::to_string(high);
  text +=
      ": tiles of " +
      llvm::join(llvm::map_range(kernel.tileSizes,
                                 [](int64_t size) {
                                   return size ? std::to_string(size) : "all";
                                 }),
                 " x ");
  std::optional<int64_t> volume = call.valueOf(kernel.volume);
  return volume && low <= *volume && *volume <= high
             ? text + " (this call has " + std::to_string(*volume) + ")"
             : text;
}

} // namespace

void describeKernels(const Graph &graph, const Schedule &schedule,
                     const Target &target, bool runsOnce,
                     ArrayRef<std::vector<int64_t>> shapes, Report &report) {
  Call call{graph, shapes};
  DenseMap<TensorId, unsigned> kernelOf;
  for (const Kernel &kernel : schedule.kernels) {
    const Stage &root = graph.stages[kernel.stages.back()];
    KernelReport entry{root.name};
    entry.algorithm = algorithmOf(graph, kernel);
    for (const Index &extent : root.extents)
      entry.extents.push_back(extent.constant().value_or(-1));
    entry.tileSizes.assign(kernel.tileSizes.begin(), kernel.tileSizes.end());
    entry.granules.assign(kernel.granules.begin(), kernel.granules.end());

    if (!kernel.versions.empty()) {
      entry.regimes.push_back(describeRegime(kernel, call));
      for (const Kernel &version : kernel.versions)
        entry.regimes.insert(version.volumes.high < kernel.volumes.low
                                 ? entry.regimes.begin()
                                 : entry.regimes.end(),
                             describeRegime(version, call));
    }

    DenseSet<TensorId> seen;
    auto touch = [&](TensorId id) {
      entry.bytes += call.volumeOf(graph.tensors[id].shape) *
                     graph.tensors[id].elementBytes();
    };
    KernelPlan planned = planKernel(graph, kernel);
    Slide slide = planSlide(graph, target, kernel, planned).value_or(Slide());
    for (const Step &step : planned.plan.steps) {
      unsigned position = kernel.stages[step.node];
      const Stage &stage = graph.stages[position];
      entry.steps.push_back(
          describeStep(stage, step, schedule.registerTiles[position]));
      if (llvm::any_of(slide.kept, [&](const Slide::Kept &kept) {
            return kept.node == step.node;
          }))
        entry.steps.back() += ", keeps its halo";
      for (RegisterDecision other : otherRegisterTiles(
               graph, stage, schedule.registerTiles[position], target))
        entry.otherRegisters.emplace_back(stage.name, other);
      llvm::append_range(entry.remarks, stage.remarks);
      entry.flops +=
          stage.isAdded ? 0 : stage.sourceFlops.value_or(flopsOf(stage, call));
      entry.executedFlops += flopsOf(stage, call);
      for (const SourceOp &op : stage.sources) {
        llvm::erase(entry.ops, op);
        entry.ops.push_back(op);
      }
      for (TensorId read : stage.tensorsRead()) {
        if (!seen.insert(read).second)
          continue;
        touch(read);
        if (kernelOf.count(read))
          entry.producers.push_back(kernelOf[read]);
      }
      seen.insert(stage.result);
    }
    touch(root.result);
    if (!runsOnce)
      entry.flops = entry.executedFlops = entry.bytes = 0;
    llvm::append_range(entry.remarks, kernel.remarks);
    kernelOf[root.result] = report.kernels.size();
    report.kernels.push_back(std::move(entry));
  }
}

} // namespace tw
