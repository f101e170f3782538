#include "codegen/Kernel.h"
#include "codegen/Code.h"
#include "codegen/Nest.h"
#include "codegen/Runtime.h"
#include "codegen/Scratch.h"
#include "codegen/VectorMath.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "schedule/Slide.h"

namespace tw {
namespace {

class KernelEmitter {
public:
  KernelEmitter(func::FuncOp function, Graph &graph, const Schedule &schedule,
                const Kernel &kernel, const Target &target,
                EmittedKernel &result)
      : graph(graph), schedule(schedule), kernel(kernel), result(result),
        planned(planKernel(graph, kernel)),
        scratch(planScratch(graph, target, schedule, kernel, planned)),
        entry(*function.addEntryBlock()),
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
    allocateScratch();
    result.scratchBytes = planned.withSizes(scratch.bytes);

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
    if (std::optional<Slide> slide =
            planSlide(graph, context.target, kernel, planned))
      e.branch(
          e.create<arith::AndIOp>(e.isEqual(previous + 1, task),
                                  e.isLess(0, mod(task, trips.back()))),
          [&] { return emitSlide(*slide), Values(); },
          [&] { return emitSteps(parallel), Values(); });
    else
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

  void place(TensorId id, const Scratch::Tile &tile) {
    buffers[id] = {e.pointer(entry.getArgument(1), tile.offset, 1), tile.layout,
                   tile.origin};
  }

  void allocateScratch() {
    for (auto [step, tile] : llvm::zip(planned.plan.steps, scratch.tiles)) {
      const Stage &stage = graph.stages[kernel.stages[step.node]];
      place(stage.result, tile);
      if (stage.attention != Stage::Peak || !isRunning(step))
        continue;
      // The factors by which each block of keys shrinks the sums so far.
      Tensor peaks = graph.tensors[stage.result];
      shrinkage = graph.addTensor(peaks.element, peaks.shape);
      Scratch::Tile factors = tile;
      scratch.append(factors, peaks);
      place(*shrinkage, factors);
    }
  }

  /// Fills the part of `tile` that lies around the image.
  void emitBorder(const Frame &frame, Box tile) {
    unsigned position = kernel.stages[frame.padding];
    Stage border = graph.stages[position];
    Expr load = border.stores[0].value;
    border.stores[0].value = load->operands[0];
    for (auto [loop, corner] : llvm::enumerate(frame.corner)) {
      Span whole = tile[loop];
      Index end = corner + graph.tensors[load->id].shape[loop];
      bool isPadded = corner != 0 || end != border.extents[loop];
      for (const auto &[from, to] :
           {std::pair(whole.offset, min(whole.end(), corner)),
            std::pair(max(whole.offset, end), whole.end())})
        if (isPadded && !provablyAtMost(to, from)) {
          tile[loop] = {from, max(to - from, 0)};
          emitNest(context, border, schedule.registerTiles[position], tile,
                   /*rowsOutside=*/true, std::nullopt, {});
        }
      tile[loop] = whole;
    }
  }

  /// `stage`, reading what the skipped paddings would have copied.
  Stage withoutSkipped(Stage stage) const {
    for (unsigned node : scratch.skipped) {
      const Stage &padding = graph.stages[kernel.stages[node]];
      graph.rewrite(stage, [&](Expr, ExprNode &read) {
        return read.kind == ExprNode::Load && read.id == padding.result
                   ? graph.pool.atLoops(padding.stores[0].value, read.indices)
                   : nullptr;
      });
    }
    return stage;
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

  void emitSlide(const Slide &slide) {
    for (const Slide::Kept &kept : slide.kept) {
      TensorId image = graph.stages[kernel.stages[kept.node]].result;
      const Buffer &buffer = bufferOf(image);
      int64_t bytes = graph.tensors[image].elementBytes();
      const Index &origin = buffer.origin[kept.dimension];
      int variable = planned.loops.back().variable;
      Index lastOrigin = origin.substitute(
          variable, Index::counter(variable, planned.trips.back()) - 1);
      // Whole rows of the scratch move, with any border that frames them.
      auto distance = [&](const Index &rows) {
        SmallVector<Index> indices(kept.box.size());
        indices[kept.dimension] = rows;
        return buffer.layout.address(indices);
      };
      const Span &rows = kept.box[kept.dimension];
      e.create<LLVM::MemmoveOp>(
          e.pointer(buffer.base, distance(rows.offset - origin), bytes),
          e.pointer(buffer.base, distance(rows.offset - lastOrigin), bytes),
          e.index(distance(rows.size) * bytes), /*isVolatile=*/false);
    }
    KernelPlan later = planned;
    for (auto [step, tile] : llvm::zip_equal(later.plan.steps, slide.tiles))
      step.tile = tile;
    // Transforms now have fewer rows, and lie closer in a scratch of their own.
    Scratch closer =
        planScratch(graph, context.target, schedule, kernel, later);
    std::map<TensorId, Buffer> usual = buffers;
    for (unsigned node : closer.overlaid)
      if (later.plan.steps[node].depth == planned.loops.size()) {
        Scratch::Tile tile = closer.tiles[node];
        tile.offset = tile.offset + scratch.bytes;
        place(graph.stages[kernel.stages[node]].result, tile);
      }
    result.scratchBytes = result.scratchBytes + closer.bytes;
    emitSteps(planned.loops.size(), std::nullopt, later.plan.steps);
    buffers = usual;
  }

  void emitSteps(size_t depth, std::optional<Partial> partial = std::nullopt) {
    emitSteps(depth, partial, planned.plan.steps);
  }

  void emitSteps(size_t depth, std::optional<Partial> partial,
                 ArrayRef<Step> steps) {
    for (const Step &step : steps) {
      unsigned stage = kernel.stages[step.node];
      if (step.depth != depth || llvm::is_contained(scratch.skipped, step.node))
        continue;
      const Frame *frame =
          llvm::find_if(scratch.frames, [&](const Frame &each) {
            return each.padding == step.node;
          });
      if (frame != scratch.frames.end()) {
        emitBorder(*frame, step.tile);
        continue;
      }
      std::optional<Partial> own =
          stage == kernel.stages.back() || isRunning(step) ? partial
                                                           : std::nullopt;
      if (own)
        own->shrinkage = shrinkageOf(graph.stages[stage]);
      emitNest(context, withoutSkipped(graph.stages[stage]),
               schedule.registerTiles[stage], step.tile,
               kernel.rowsOutside[step.node], own, kernel.streams[step.node]);
    }
  }

  Graph &graph;
  const Schedule &schedule;
  const Kernel &kernel;
  EmittedKernel &result;
  KernelPlan planned;
  Scratch scratch;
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
