#include "codegen/Kernel.h"
#include "codegen/Nest.h"
#include "codegen/Runtime.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "schedule/KernelPlan.h"

namespace tw {
namespace {

/// A size that holds `size` for every tile, in terms of symbols alone.
Index largestSize(const Index &size, const Index &whole) {
  if (std::optional<SmallVector<int64_t>> values = valuesOf(size))
    return std::max<int64_t>(values->back(), 0);
  bool moves = false;
  size.forEachVariable([&](int id) { moves |= id <= firstTileVariable; });
  if (!moves)
    return max(size, 0);
  // A clamped size has loose bounds, but is provably below a tighter one.
  for (int64_t bound = 1;
       bound < std::min<int64_t>(size.bounds().high, 1 << 16);
       bound += (bound + 7) / 8)
    if (provablyAtMost(size, bound))
      return min(bound, whole);
  return size.bounds().high == Bounds::infinity
             ? whole
             : min(size.bounds().high, whole);
}

class KernelEmitter {
public:
  KernelEmitter(func::FuncOp function, Graph &graph, const Schedule &schedule,
                const Kernel &kernel, const Target &target,
                EmittedKernel &result)
      : graph(graph), schedule(schedule), kernel(kernel), result(result),
        planned(planKernel(graph, kernel)), entry(*function.addEntryBlock()),
        e(entry, function.getLoc(),
          [this](int id) {
            return slot({Slot::Symbol, unsigned(-1 - id)},
                        e.builder.getI64Type());
          }),
        context{graph,
                target,
                e,
                [this](TensorId id) -> const Buffer & { return bufferOf(id); },
                [this](Expr node) {
                  return slot({Slot::Parameter, node->id}, node->type);
                },
                [this](StringAttr message) {
                  emitFailure(e.builder, e.builder.getLoc(),
                              *this->result.module, message);
                }} {}

  void emit() {
    size_t parallel = llvm::count_if(
        planned.loops, [](TileLoop loop) { return !loop.isReduction; });
    ArrayRef<Index> trips = ArrayRef(planned.trips).take_front(parallel);
    result.tasks = product(trips);
    for (const Index &extent :
         graph.stages[kernel.stages.back()].parallelExtents())
      result.tasks = result.tasks * min(extent, 1);
    for (const Step &step : ArrayRef(planned.plan.steps).drop_back())
      allocateScratch(step);

    Index task = e.bind(entry.getArgument(2), {0, Bounds::infinity});
    Index previous = e.bind(entry.getArgument(3), {-1, Bounds::infinity});
    for (auto [loop, position] :
         llvm::zip(planned.loops, delinearize(task, trips)))
      e.define(loop.variable, position);
    // What does not move with the inner loops is still in the scratch if the
    // thread's last task had the same outer tile.
    for (size_t depth = 0; depth < parallel; ++depth) {
      Index inner = product(trips.drop_front(depth));
      if (llvm::any_of(planned.plan.steps,
                       [&](const Step &step) { return step.depth == depth; }))
        e.branch(
            e.isEqual(floorDiv(task, inner), floorDiv(previous, inner)),
            [] { return Values(); },
            [&] { return emitSteps(depth), Values(); });
    }
    emitSteps(parallel);
    if (parallel < planned.loops.size())
      e.loop(planned.trips.back(), [&](const Index &part) {
        e.define(planned.loops.back().variable, part);
        emitSteps(parallel + 1,
                  Partial{e.isEqual(part, 0),
                          e.isEqual(part + 1, planned.trips.back())});
      });
    e.create<func::ReturnOp>();
  }

private:
  Value slot(Slot wanted, Type type) {
    size_t number = llvm::find(result.slots, wanted) - result.slots.begin();
    if (number == result.slots.size())
      result.slots.push_back(wanted);
    return e.loadSlot(entry.getArgument(0), number, type);
  }

  const Buffer &bufferOf(TensorId id) {
    auto [found, isNew] = buffers.try_emplace(id);
    if (isNew)
      found->second = {slot({Slot::Tensor, id}, e.pointerType()),
                       graph.tensors[id].layout};
    return found->second;
  }

  void allocateScratch(const Step &step) {
    const Stage &stage = graph.stages[kernel.stages[step.node]];
    const Tensor &tensor = graph.tensors[stage.result];
    Box all = footprint(planned.described.nodes[step.node].writes[0],
                        wholeBox(stage.extents));
    Buffer &buffer = buffers[stage.result];
    SmallVector<Index> shape;
    for (auto [span, whole] : llvm::zip_equal(planned.written(step), all)) {
      buffer.origin.push_back(span.offset);
      shape.push_back(largestSize(span.size, whole.size));
    }
    buffer.layout = Layout::dense(tensor.layout.axes, shape);
    buffer.layout.avoidAliasing(shape, tensor.elementBytes());
    buffer.base = e.pointer(entry.getArgument(1), result.scratchBytes, 1);
    result.scratchBytes = result.scratchBytes +
                          ceilDiv(buffer.layout.size * tensor.elementBytes(),
                                  Target::cacheLineBytes) *
                              Target::cacheLineBytes;
  }

  void emitSteps(size_t depth, std::optional<Partial> partial = std::nullopt) {
    for (const Step &step : planned.plan.steps) {
      unsigned stage = kernel.stages[step.node];
      if (step.depth == depth)
        emitNest(context, graph.stages[stage], schedule.registerTiles[stage],
                 step.tile, kernel.rowsOutside[step.node],
                 stage == kernel.stages.back() ? partial : std::nullopt,
                 kernel.streams[step.node]);
    }
  }

  Graph &graph;
  const Schedule &schedule;
  const Kernel &kernel;
  EmittedKernel &result;
  KernelPlan planned;
  Block &entry;
  Emitter e;
  KernelContext context;
  std::map<TensorId, Buffer> buffers;
};

} // namespace

EmittedKernel emitKernel(MLIRContext &context, Graph &graph,
                         const Schedule &schedule, const Kernel &kernel,
                         const Target &target) {
  OpBuilder builder(&context);
  EmittedKernel result{ModuleOp::create(builder.getUnknownLoc())};
  builder.setInsertionPointToEnd(result.module->getBody());
  Type pointer = LLVM::LLVMPointerType::get(&context),
       i64 = builder.getI64Type();
  auto function = func::FuncOp::create(
      builder, builder.getUnknownLoc(), kernelFunctionName,
      builder.getFunctionType({pointer, pointer, i64, i64}, {}));
  KernelEmitter(function, graph, schedule, kernel, target, result).emit();
  return result;
}

} // namespace tw
