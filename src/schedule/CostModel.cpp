#include "schedule/CostModel.h"
#include "graph/Segments.h"
#include "rewrite/WinogradVariant.h"
#include "schedule/SumOrder.h"
#include "schedule/Throughput.h"
#include <numeric>

namespace tw {
namespace {

int offsetVariable(unsigned loop) { return firstTileVariable - 2 * loop; }
int sizeVariable(unsigned loop) { return offsetVariable(loop) - 1; }

uint64_t loopsMoving(const Box &box) {
  uint64_t loops = 0;
  for (const Span &span : box)
    span.offset.forEachVariable([&](int id) {
      if (id <= firstTileVariable)
        loops |= uint64_t(1) << (firstTileVariable - id) / 2;
    });
  return loops;
}

/// Whether `offset` is a multiple of `width` once the root's tiles are.
bool canStartAtPanel(const Index &offset, int64_t width, int64_t extent) {
  return llvm::all_of(llvm::seq(3), [&](int64_t tile) {
    int64_t start = offset.evaluate([&](int id) {
      return id <= firstTileVariable ? tile * width : (1 << 20) + 1;
    });
    return start % width == 0 || start >= extent;
  });
}

} // namespace

CostModel::CostModel(const Setting &setting, ArrayRef<unsigned> stages)
    : graph(setting.graph), target(setting.target),
      weightBytes(setting.weightBytes) {
  const Stage &root = graph.stages[stages.back()];
  Box tile;
  for (auto [loop, extent] : llvm::enumerate(root.extents)) {
    for (Regime regime : {Few, Typical, Many})
      rootExtents[regime].push_back(
          std::max<int64_t>(graph.typical(extent, regime), 1));
    tile.push_back(
        {Index::variable(offsetVariable(loop), {0, Bounds::infinity}),
         Index::variable(sizeVariable(loop), {1, Bounds::infinity})});
    if (extent == 1)
      tile.back() = {0, 1};
  }
  granules.assign(root.extents.size(), 1);
  if (const RegisterTile &own = setting.registerTiles[stages.back()];
      !own.reductionLoops.empty())
    granules[own.reductionLoops.front()] =
        outermostChunk(root, own).value_or(1);
  KernelNodes described = describeStages(graph, stages);
  Plan plan = planFusion(described.nodes, tile, {}, Sharing::BoundingTile);
  fusable = plan.unfused.empty() && plan.steps.size() == stages.size();

  SmallVector<TensorId> touched;
  unsigned operands = 0;
  for (const Step &step : plan.steps) {
    const Stage &stage = graph.stages[stages[step.node]];
    const RegisterTile &registers = setting.registerTiles[stages[step.node]];
    const Node &node = described.nodes[step.node];
    StepModel model{&stage, &registers, sizesOf(step.tile),
                    loopsMoving(step.tile)};
    auto addOperand = [&](TensorId tensor, const Access &access, bool isScratch,
                          bool isWritten) {
      Box box = footprint(access, step.tile);
      box.truncate(graph.tensors[tensor].shape.size());
      const Tensor &whole = graph.tensors[tensor];
      Operand &operand = model.operands.emplace_back(
          Operand{tensor, sizesOf(box), loopsMoving(box), isScratch, isWritten,
                  !isScratch && llvm::is_contained(touched, tensor), operands++,
                  double(whole.elementBytes())});
      for (Regime regime : {Few, Typical, Many}) {
        for (const Index &extent : whole.shape)
          operand.shapes[regime].push_back(graph.typical(extent, regime));
        operand.totalBytes[regime] =
            graph.typicalVolume(whole.shape, regime) * operand.elementBytes;
      }
    };
    for (auto [read, tensor] :
         llvm::zip_equal(node.reads, described.tensors[step.node]))
      addOperand(tensor, read.access, read.producer.has_value(), false);
    addOperand(stage.result, node.writes[0], &stage != &root, true);

    SmallVector<Expr> finish, updates;
    for (const Store &store : stage.stores)
      finish.push_back(store.value);
    for (const Accumulator &accumulator : stage.accumulators)
      finish.push_back(accumulator.init), updates.push_back(accumulator.update);
    model.bodyCycles = bodyCycles(target.costs, updates, registers.vectorLoop);
    model.finishCycles =
        bodyCycles(target.costs, finish, registers.vectorLoop,
                   stage.stores.size()) +
        target.costs.transposeCyclesPerVector * registers.transposes;
    steps.push_back(std::move(model));
    llvm::append_range(touched, described.tensors[step.node]);

    auto align = [&](unsigned loop, int64_t multiple) {
      LoopSet moving = loopsMoving({step.tile[loop]});
      if (llvm::popcount(moving) == 1) {
        int64_t &granule = granules[llvm::countr_zero(moving)];
        granule = std::lcm(granule, multiple);
      }
    };
    // Guards on strides make a footprint grow with its offset.
    for (const auto &read : node.reads)
      fusable &= !read.producer || !read.access.clamped ||
                 llvm::none_of(read.access.indices, nestingOf);
    // Along a join each tile would run different producers, in slivers.
    if (std::optional<Segments> segments = findSegments(graph, stage);
        segments && llvm::any_of(node.reads, [](const auto &read) {
          return read.producer && read.access.clamped;
        }))
      for (auto [loop, extent] : llvm::enumerate(rootExtents[Typical]))
        if (loopsMoving({step.tile[segments->loop]}) >> loop & 1)
          granules[loop] = std::lcm(granules[loop], extent);
    if (registers.columnOperand && &stage != &root &&
        graph.tensors[registers.columnOperand->id].layout.isBlocked())
      fusable &= canStartAtPanel(
          step.tile[*registers.vectorLoop].offset, registers.width(),
          graph.typical(stage.extents[*registers.vectorLoop]));
    if (registers.vectorLoop)
      align(*registers.vectorLoop,
            registers.columnOperand ? registers.width() : registers.lanes);
  }
}

/// One tiling of one kernel.
class CostModel::Estimate {
public:
  Estimate(const CostModel &model, Kernel &kernel, Regime regime)
      : model(model), graph(model.graph), target(model.target),
        costs(target.costs), kernel(kernel), regime(regime),
        extents(model.rootExtents[regime]), sizes(extents),
        trips(sizes.size(), 1) {
    for (unsigned loop : kernel.order)
      sizes[loop] = std::min(kernel.tileSizes[loop], sizes[loop]);
    stretchElasticTiles();
    for (unsigned loop : kernel.order) {
      trips[loop] = llvm::divideCeil(extents[loop], sizes[loop]);
      if (loop < model.steps.back().stage->parallelLoops)
        tasks *= trips[loop];
    }
    threads = std::min<double>(target.threads, tasks);
    for (const StepModel &step : model.steps)
      for (const Operand &operand : step.operands)
        parts.push_back(partOf(operand));
    // What only streams through displaces less than its size. Sweeps, though,
    // fetch their next tile early.
    bool isSweep = llvm::none_of(model.steps, [](const StepModel &step) {
      return step.tile->columnOperand || step.stage->storesWindow();
    });
    double streamedShare = isSweep ? 1 : costs.streamedFootprint;
    for (const StepModel &step : model.steps)
      for (const Operand &operand : step.operands)
        if (operand.isWritten || !(operand.isScratch || operand.wasRead))
          workingSet +=
              bytesOf(operand) * (operand.isScratch || staysFor(step, operand)
                                      ? 1
                                      : streamedShare);
    for (const StepModel &step : ArrayRef(model.steps).drop_back())
      scratchBytes += bytesOf(step.operands.back());
  }

  void run() {
    double work = tasks * costs.taskCycles;
    kernel.rowsOutside.clear();
    for (const StepModel &step : model.steps) {
      bool mayChoose = step.tile->columnOperand || step.tile->transposes;
      // Rows of unknown number may be few, and then the weights have to stream.
      bool mustStream = step.tile->columnOperand &&
                        graph.tensors[step.tile->columnOperand->id].isKnown() &&
                        !isStatic(step.stage->extents);
      Shape shape = shapeOf(step);
      double outside = mustStream ? INFINITY : stepCycles(step, shape, true);
      double inside = mayChoose ? stepCycles(step, shape, false) : INFINITY;
      kernel.rowsOutside.push_back(outside < inside);
      work += std::min(outside, inside);
    }
    work *= visibleShare();
    // Each thread has its own scratch, so more of it crowds the shared cache.
    work *= 1 + costs.scratchCrowding *
                    std::log2(1 + scratchBytes / target.level2Bytes);
    // The slowest thread decides, and small tasks even out delays.
    double fullTasks = 1;
    for (unsigned loop : kernel.order)
      if (loop < model.steps.back().stage->parallelLoops)
        fullTasks *= double(extents[loop]) / sizes[loop];
    double share = std::min(std::ceil(tasks / threads) / fullTasks,
                            1 / threads + 0.5 / fullTasks);
    double shared =
        work * (share + costs.taskImbalance / tasks) + costs.wakeCycles;
    kernel.isThreaded = tasks > 1 && work > costs.threadedWork();
    kernel.cycles =
        costs.launchCycles + (kernel.isThreaded && threads > 1 ? shared : work);
  }

private:
  void stretchElasticTiles() {
    SmallVector<unsigned> loops;
    SmallVector<Index> whole;
    SmallVector<int64_t> nominal;
    for (auto [loop, size] : llvm::enumerate(kernel.tileSizes))
      if (size &&
          isElastic(*model.steps.back().stage, loop, model.granules[loop])) {
        loops.push_back(loop);
        whole.push_back(extents[loop]);
        nominal.push_back(size);
      }
    for (auto [loop, size] :
         llvm::zip_equal(loops, elasticSizes(whole, nominal)))
      sizes[loop] = *size.constant();
  }

  /// The share of the keys that a causal mask leaves to the average tile.
  double visibleShare() const {
    const Stage &root = *model.steps.back().stage;
    if (!root.lastKey || !splitsReduction())
      return 1;
    int64_t last = root.lastKey->evaluate([&](int id) {
      return id < 0 ? graph.symbols[-1 - id].sizes[regime]
                    : (extents[id] + sizes[id]) / 2;
    });
    return std::clamp(double(last) / extents[root.keyLoop], 0.5, 1.0);
  }

  /// The share of `bytes`, used over and over, that a cache fails to keep.
  double missRatio(double bytes, double capacity) const {
    return std::clamp((bytes - costs.usableCache * capacity) / capacity, 0.0,
                      1.0);
  }

  /// Whether the step's next run reads the same part of the operand again.
  bool staysFor(const StepModel &step, const Operand &operand) const {
    for (unsigned loop : llvm::reverse(kernel.order))
      if (trips[loop] > 1 && (step.loops >> loop & 1))
        return !(operand.loops >> loop & 1) &&
               bytesOf(operand) < target.level2Bytes * costs.largestResident;
    return false;
  }

  /// For a tile away from the edges.
  int64_t evaluate(const Index &index) const {
    if (index.terms().empty())
      return std::max<int64_t>(0, index.constantPart());
    return std::max<int64_t>(0, index.evaluate([&](int id) {
      if (id > firstTileVariable)
        return graph.symbols[-1 - id].sizes[regime];
      unsigned loop = (firstTileVariable - id) / 2;
      return id == sizeVariable(loop) || trips[loop] > 2 ? sizes[loop] : 0;
    }));
  }

  double bytesOf(const Operand &operand) const {
    return parts[operand.number].bytes;
  }

  /// How often something that moves with `loops` runs, in full tiles, when it
  /// is placed inside the last of `placement`.
  double executions(LoopSet loops, LoopSet placement) const {
    ArrayRef<unsigned> order = kernel.order;
    while (!order.empty() &&
           (!(placement >> order.back() & 1) || trips[order.back()] == 1))
      order = order.drop_back();
    double count = 1, whole = 1;
    for (unsigned loop : order) {
      double exact = double(extents[loop]) / sizes[loop];
      count *= loops >> loop & 1
                   ? std::lerp(exact, trips[loop], costs.raggedTile)
                   : trips[loop];
      whole *= trips[loop];
    }
    // Threads that share an outer tile each compute what is hoisted to it.
    if (whole < tasks)
      count *= (whole + threads - std::gcd(int64_t(whole), int64_t(threads))) /
               whole;
    return count;
  }

  bool splitsReduction() const {
    return !kernel.order.empty() &&
           kernel.order.back() >= model.steps.back().stage->parallelLoops;
  }

  /// What a tile touches of an operand, and how much of it lies side by side.
  struct Part {
    double bytes, runBytes;
  };

  Part partOf(const Operand &operand) const {
    auto own = llvm::map_to_vector<8>(
        operand.sizes, [&](const Index &size) { return evaluate(size); });
    Part part{operand.elementBytes, operand.elementBytes};
    for (int64_t size : own)
      part.bytes *= size;
    const Layout &layout = graph.tensors[operand.tensor].layout;
    if (operand.isScratch || (layout.isBlocked() && !splitsReduction()))
      return {part.bytes, part.bytes};
    // The prefetchers run on through a short gap, which costs only its bytes.
    double touched = operand.elementBytes, spanned = touched, starts = 0;
    for (const Axis &axis : llvm::reverse(layout.axes)) {
      int64_t size = own[axis.dimension],
              extent = operand.shapes[regime][axis.dimension];
      touched *= axis.count ? axis.count : llvm::divideCeil(size, axis.step);
      double gap = axis.count ? 0
                              : spanned * std::max<int64_t>(extent - size, 0) /
                                    axis.step;
      spanned *= axis.count ? axis.count : llvm::divideCeil(extent, axis.step);
      if (gap >= costs.runStartBytes)
        break;
      starts += gap / costs.runStartBytes / std::max(touched, 1.0);
    }
    part.runBytes = 1 / (starts + 1 / std::max(touched, 1.0));
    return part;
  }

  double fetchCycles(const Operand &operand, double bytes, double run) const {
    const Tensor &tensor = graph.tensors[operand.tensor];
    double total = operand.isScratch ? workingSet : operand.totalBytes[regime];
    // All the other weights pass through the cache before one is used again.
    if (tensor.isKnown())
      total = std::max(total, model.weightBytes);
    double fromMemory =
        missRatio(costs.level3Margin * total, target.level3Bytes);
    double perByte = fromMemory / costs.bytesPerCycle.memory +
                     (1 - fromMemory) / costs.bytesPerCycle.level3;
    return bytes * perByte * (1 + costs.runStartBytes / std::max(run, 4.0));
  }

  /// The bytes that enter the second cache when the step first touches the
  /// operand in each of its `runs`.
  double firstTouchBytes(const StepModel &step, const Operand &operand,
                         double runs) const {
    double bytes = bytesOf(operand),
           evicted = missRatio(workingSet, target.level2Bytes);
    if (operand.isScratch || operand.wasRead)
      return bytes * runs * evicted;
    const Tensor &tensor = graph.tensors[operand.tensor];
    double total = operand.totalBytes[regime];
    double distinct =
        std::min(runs, executions(operand.loops, operand.loops)) * bytes;
    double once = std::min(total, distinct);
    double lost = missRatio(workingSet + total, target.level2Bytes);
    // A small temporary is still there from the kernel that wrote it.
    double cold = tensor.role == Tensor::Temporary
                      ? std::max(lost, costs.coldTemporary)
                      : 1;
    return once * cold + (distinct - once) * lost +
           (runs * bytes - distinct) * evicted;
  }

  /// What one run of a step works on: `batches` products or sweeps.
  struct Shape {
    int64_t rows = 1, columns = 1;
    double depth = 1, batches = 1;
  };

  Shape shapeOf(const StepModel &step) const {
    const RegisterTile &tile = *step.tile;
    Shape shape;
    for (unsigned loop : tile.outerLoops)
      shape.batches *= evaluate(step.extents[loop]);
    for (unsigned loop : tile.reductionLoops)
      if (loop != tile.vectorLoop)
        shape.depth *= evaluate(step.extents[loop]);
    if (tile.vectorLoop)
      shape.columns = evaluate(step.extents[*tile.vectorLoop]);
    // Row loops merge only inside those whose tiles are all alike.
    bool merges = true;
    for (unsigned loop : llvm::reverse(tile.rowLoops)) {
      int64_t extent = evaluate(step.extents[loop]);
      if (merges)
        shape.rows *= extent;
      else
        shape.batches *= extent;
      std::optional<int64_t> whole = step.stage->extents[loop].constant();
      merges &= isElastic(*step.stage, loop, 1) ||
                (whole && extent && *whole % extent == 0);
    }
    return shape;
  }

  double computeCycles(const StepModel &step, const Shape &shape) const {
    const RegisterTile &tile = *step.tile;
    double chunks =
        step.stage->longestRun && shape.depth > *step.stage->longestRun
            ? shape.depth / chunkWithin(*step.stage->longestRun)
            : 0;
    if (tile.columnOperand)
      return shape.batches *
             productCycles(costs, shape.rows, shape.columns,
                           shape.depth * tile.stepTime,
                           {tile.rows, tile.vectors}, tile.lanes,
                           step.finishCycles + costs.chunkCycles * chunks);
    double vectors = llvm::divideCeil(shape.columns, tile.lanes);
    double rows =
        tile.transposes ? llvm::alignTo(shape.rows, tile.rows) : shape.rows;
    double reduce =
        step.stage->reduces() ? vectors * shape.depth * step.bodyCycles : 0;
    bool acrossLanes =
        tile.vectorLoop && *tile.vectorLoop >= step.stage->parallelLoops;
    double finish = acrossLanes ? costs.horizontalSumCycles + step.finishCycles
                                : vectors * step.finishCycles;
    return shape.batches * rows *
           (reduce + finish + costs.rowCycles +
            costs.storeAddressCycles * step.stage->stores.size());
  }

  double stepCycles(const StepModel &step, const Shape &shape,
                    bool rowsOutside) const {
    const RegisterTile &tile = *step.tile;
    bool isRoot = &step == &model.steps.back();
    double runs = executions(step.loops, isRoot ? ~LoopSet(0) : step.loops);
    // Nothing hides the wait for a `stall`, and the prefetchers hide most
    // `memory`.
    double compute =
               runs * (computeCycles(step, shape) + costs.stepSetUpCycles),
           memory = 0, nearby = 0, stall = 0, hidden = 0;
    double panels = llvm::divideCeil(shape.columns, tile.width());
    double rowTiles = llvm::divideCeil(shape.rows, tile.rows);
    bool sumsFarRows = !tile.columnOperand && !tile.dotLoop &&
                       tile.rowLoops.empty() && shape.depth > costs.streams &&
                       tile.vectorLoop < step.stage->parallelLoops;

    for (const Operand &operand : step.operands) {
      double element = operand.elementBytes,
             run = parts[operand.number].runBytes;
      bool isRows = tile.rowOperand && tile.rowOperand->id == operand.tensor;
      bool isColumns =
          tile.columnOperand && tile.columnOperand->id == operand.tensor;
      if (isRows)
        element = storageBytes(tile.rowOperand->type);
      bool isPacked = graph.tensors[operand.tensor].layout.isBlocked();
      // A narrow walk breaks long runs, unless what it skips stays at hand.
      bool walksNarrowly = isColumns ? !isPacked && shape.depth > costs.streams
                           : tile.transposes ? operand.isWritten != rowsOutside
                                             : !isRows && !rowsOutside;
      walksNarrowly |= sumsFarRows && !operand.isWritten;
      if (walksNarrowly && !isPacked && shape.columns > tile.width())
        run = std::min(run, tile.width() * element);
      double first =
          fetchCycles(operand, firstTouchBytes(step, operand, runs), run);
      if (operand.isWritten && !operand.isScratch)
        first *= costs.writeFactor;
      // Weights are fetched a panel ahead only while several blocks of rows
      // pass.
      if (operand.isScratch || (isColumns && !tile.rowLoops.empty() &&
                                (rowsOutside || rowTiles == 1)))
        stall += (operand.isScratch ? costs.scratchStall : 1) * first;
      else
        memory += first;
      if (!operand.isScratch && isColumns && isPacked && rowTiles > 1 &&
          !rowsOutside)
        hidden += (1 - costs.prefetchedStall) * first;
      if (!isRows && !isColumns) {
        // A sweep has too little work per byte to hide the second cache.
        if (operand.isScratch && !tile.columnOperand)
          nearby += runs * bytesOf(operand) *
                    missRatio(workingSet, target.level1Bytes) /
                    costs.bytesPerCycle.level2;
        continue;
      }

      // The outer of the two keeps one strip at hand, and the inner all of it.
      double slice =
          std::min(bytesOf(operand), shape.depth * element *
                                         (isRows ? shape.rows : shape.columns));
      double again =
          runs * shape.batches * slice * ((isRows ? panels : rowTiles) - 1);
      double kept =
          isRows == rowsOutside ? slice / (isRows ? rowTiles : panels) : slice;
      memory += fetchCycles(
          operand,
          again * missRatio(costs.level2Margin * kept, target.level2Bytes),
          run);
      // No tile size keeps in the first cache what is used once.
      bool isStreamed =
          isColumns && !operand.isScratch && !staysFor(step, operand);
      nearby +=
          (again * missRatio(costs.level1Margin * kept, target.level1Bytes) +
           runs * bytesOf(operand) *
               (isStreamed ? 1 : missRatio(workingSet, target.level1Bytes))) /
          costs.bytesPerCycle.level2;
    }
    if (!tile.columnOperand)
      return overlapped(compute + costs.sweepLevel2Exposure * nearby, memory,
                        costs.sweepExposure) +
             stall;
    // The second cache keeps up until it is asked for half of its bandwidth.
    compute += nearby * std::clamp(costs.level2Slope *
                                       (nearby / compute - costs.level2Knee),
                                   costs.level2Exposure, 1.0);
    // Fetching ahead hides latency, and adds no bandwidth.
    return std::max(overlapped(compute, memory - hidden, costs.productExposure),
                    memory + costs.boundExposure * compute) +
           stall;
  }

  const CostModel &model;
  const Graph &graph;
  const Target &target;
  const Costs &costs;
  Kernel &kernel;
  Regime regime;
  const SmallVector<int64_t> &extents;
  SmallVector<int64_t> sizes, trips;
  SmallVector<Part, 32> parts;
  double tasks = 1, threads = 1, workingSet = 0, scratchBytes = 0;
};

void CostModel::estimate(Kernel &kernel, Regime regime) const {
  Estimate(*this, kernel, regime).run();
}

} // namespace tw
