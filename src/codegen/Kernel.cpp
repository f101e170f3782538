#include "codegen/Kernel.h"
#include "codegen/Code.h"
#include "codegen/Nest.h"
#include "codegen/Runtime.h"
#include "codegen/Scratch.h"
#include "codegen/VectorMath.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "schedule/KernelPlan.h"

namespace tw {
namespace {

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
    for (const auto &[variable, value] : planned.sizes)
      e.define(variable, value);
    result.tasks = planned.withSizes(product(trips));
    for (const Index &extent :
         graph.stages[kernel.stages.back()].parallelExtents())
      result.tasks = result.tasks * min(extent, 1);
    for (const Step &step : ArrayRef(planned.plan.steps).drop_back())
      allocateScratch(step);
    result.scratchBytes = planned.withSizes(result.scratchBytes);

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
    Buffer &buffer = buffers[stage.result];
    // A running maximum or sum has the key as one more dimension.
    Box written = planned.written(step);
    for (const Span &span : ArrayRef(written).take_front(tensor.shape.size()))
      buffer.origin.push_back(span.offset);
    buffer.layout = scratchLayout(planned, step, tensor);
    place(buffer, tensor);
    if (stage.attention == Stage::Peak && isRunning(step)) {
      // The factors by which each block of keys shrinks the sums so far.
      shrinkage = graph.addTensor(tensor.element, tensor.shape);
      place(buffers[*shrinkage] = buffer, tensor);
    }
  }

  void place(Buffer &buffer, const Tensor &tensor) {
    buffer.base = e.pointer(entry.getArgument(1), result.scratchBytes, 1);
    result.scratchBytes = result.scratchBytes +
                          ceilDiv(buffer.layout.size * tensor.elementBytes(),
                                  Target::cacheLineBytes) *
                              Target::cacheLineBytes;
  }

  /// Whether `step` does only a part of its reduction at a time.
  bool isRunning(const Step &step) const {
    return !planned.loops.empty() && planned.loops.back().isReduction &&
           depthOf(Box(ArrayRef(step.tile).drop_front(
                       graph.stages[kernel.stages[step.node]].parallelLoops)),
                   planned.loops) == planned.loops.size();
  }

  /// `stage`'s row of the shrinkage, which is that of its sum of exponentials.
  Expr shrinkageOf(const Stage &stage) const {
    if (!shrinkage)
      return nullptr;
    for (unsigned position : kernel.stages)
      for (Expr read : stage.reads())
        if (graph.stages[position].attention == Stage::Total &&
            graph.stages[position].result == read->id)
          return graph.load(*shrinkage, read->indices);
    return graph.load(*shrinkage, stage.parallelPoint());
  }

  void emitSteps(size_t depth, std::optional<Partial> partial = std::nullopt) {
    for (const Step &step : planned.plan.steps) {
      unsigned stage = kernel.stages[step.node];
      if (step.depth != depth)
        continue;
      std::optional<Partial> own =
          stage == kernel.stages.back() || isRunning(step) ? partial
                                                           : std::nullopt;
      if (own)
        own->shrinkage = shrinkageOf(graph.stages[stage]);
      emitNest(context, graph.stages[stage], schedule.registerTiles[stage],
               step.tile, kernel.rowsOutside[step.node], own,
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
  std::optional<TensorId> shrinkage;
};

/// Long functions of several vectors are emitted side by side, to hide their
/// latency. Short of registers, LLVM would put one after the other again.
bool interleavesFunctions(const Graph &graph, const Schedule &schedule,
                          const Kernel &kernel) {
  bool found = false;
  for (unsigned position : kernel.stages) {
    const Stage &stage = graph.stages[position];
    if (schedule.registerTiles[position].columnOperand ||
        stage.storesWindow() ||
        (stage.reduces() && slidingLoad(stage, stage.accumulators[0].update)))
      return false;
    found |= llvm::any_of(nodesOf(stage.stores[0].value), isLongFunction);
  }
  return found;
}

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
  if (target.vectorRegisters < 32 &&
      interleavesFunctions(graph, schedule, kernel))
    result.module.get()->setAttr(keepsOrderAttribute, builder.getUnitAttr());
  return result;
}

} // namespace tw
