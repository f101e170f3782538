/// Prices one tiling of a kernel that `CostModel` has planned.
#include "rewrite/WinogradVariant.h"
#include "schedule/CostModel.h"
#include "schedule/Throughput.h"
#include <numeric>

namespace tw {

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
    for (const StepModel &step : model.steps) {
      workingSet -= overlaidBytes(step);
      scratchBytes -= overlaidBytes(step);
    }
    for (const Index &bytes : llvm::make_first_range(model.kept))
      keptBytes += evaluate(bytes);
    workingSet += keptBytes;
    scratchBytes += keptBytes;
  }

  /// Of the tasks along `loop`, the share that follow another on their thread.
  double slidingShare(unsigned loop) const {
    if (kernel.order.empty() || kernel.order.back() != loop ||
        trips[loop] < 3 ||
        llvm::any_of(
            llvm::make_second_range(model.kept),
            [&](const Index &runs) { return evaluate(runs) != 1; }))
      return 0;
    return std::max(1 - 1.0 / trips[loop] - 2 * (threads - 1) / tasks, 0.0);
  }

  void run() {
    double work =
        tasks * (costs.taskCycles + 2 * keptBytes / costs.bytesPerCycle.level2);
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

  /// For the middle tile. One near an edge may lie in padding, and cost
  /// nothing.
  int64_t evaluate(const Index &index) const {
    if (index.terms().empty())
      return std::max<int64_t>(0, index.constantPart());
    return std::max<int64_t>(0, index.evaluate([&](int id) {
      if (id > firstTileVariable)
        return graph.symbols[-1 - id].sizes[regime];
      unsigned loop = (firstTileVariable - id) / 2;
      return sizes[loop] *
             (id == sizeVariable(loop) ? 1 : (trips[loop] - 1) / 2);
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

  /// The bytes that the step's result shares with its operand.
  double overlaidBytes(const StepModel &step) const {
    if (step.isSkipped)
      return bytesOf(step.operands.back());
    if (step.isFrame)
      return bytesOf(step.operands.front());
    if (!step.overlaid)
      return 0;
    LoopSet own = step.loops, operand = model.steps[*step.overlaid].loops;
    if (executions(operand, operand) < 0.9 * executions(own, own))
      return 0;
    auto rows = llvm::find_if(step.operands, [&](const Operand &each) {
      return each.tensor == step.tile->rowOperand->id;
    });
    return std::min(bytesOf(*rows), bytesOf(step.operands.back()));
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
    if (operand.isWritten)
      bytes -= overlaidBytes(step);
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
    // However little it displaces of the rest, it displaces itself.
    evicted = std::max(evicted, missRatio(bytes, target.level2Bytes));
    return once * cold + (distinct - once) * lost +
           (runs * bytes - distinct) * evicted;
  }

  /// What one run of a step works on: `batches` products or sweeps.
  struct Shape {
    int64_t rows = 1, columns = 1;
    double depth = 1, batches = 1;
    /// Of the batches, how many share their columns.
    double alike = 1;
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
        shape.batches *= extent, shape.alike *= extent;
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

  /// One step over all its runs, in cycles.
  struct Account {
    const StepModel &step;
    Shape shape;
    bool rowsOutside;
    double runs, compute;
    /// The prefetchers hide most `memory`, and nothing hides a `stall`.
    double memory = 0, stall = 0;
    /// Of `memory`, what is fetched a panel ahead.
    double hidden = 0;
    /// Transfers from the second cache.
    double nearby = 0;

    bool isRows(const Operand &operand) const {
      return step.tile->rowOperand &&
             step.tile->rowOperand->id == operand.tensor;
    }
    bool isColumns(const Operand &operand) const {
      return step.tile->columnOperand &&
             step.tile->columnOperand->id == operand.tensor;
    }
    double elementBytes(const Operand &operand) const {
      return isRows(operand) ? storageBytes(step.tile->rowOperand->type)
                             : operand.elementBytes;
    }
    double panels() const {
      return llvm::divideCeil(shape.columns, step.tile->width());
    }
    double rowTiles() const {
      return llvm::divideCeil(shape.rows, step.tile->rows);
    }
  };

  bool isPacked(const Operand &operand) const {
    return graph.tensors[operand.tensor].layout.isBlocked();
  }

  bool isFetchedAhead(const Account &time, const Operand &operand) const {
    return time.isColumns(operand) && isPacked(operand) && !operand.isScratch &&
           !time.rowsOutside;
  }

  /// A narrow walk breaks long runs, unless what it skips stays at hand.
  double runBytes(const Account &time, const Operand &operand) const {
    const RegisterTile &tile = *time.step.tile;
    bool isDeep = time.shape.depth > costs.streams;
    bool sumsFarRows = !tile.columnOperand && !tile.dotLoop &&
                       tile.rowLoops.empty() && isDeep &&
                       tile.vectorLoop < time.step.stage->parallelLoops;
    bool walksNarrowly = time.isColumns(operand) ? isDeep
                         : tile.transposes
                             ? operand.isWritten != time.rowsOutside
                             : !time.isRows(operand) && !time.rowsOutside;
    walksNarrowly |= sumsFarRows && !operand.isWritten;
    walksNarrowly &= !tile.transposes || time.shape.rows * time.shape.columns *
                                                 operand.elementBytes >
                                             target.level1Bytes;
    double run = parts[operand.number].runBytes;
    if (walksNarrowly && !isPacked(operand) &&
        time.shape.columns > tile.width())
      run = std::min(run, tile.width() * time.elementBytes(operand));
    return tile.transposes && !operand.isWritten ? costs.transposedReads * run
                                                 : run;
  }

  void addFirstTouches(Account &time, const Operand &operand,
                       double run) const {
    double first = fetchCycles(
        operand, firstTouchBytes(time.step, operand, time.runs), run);
    if (operand.isScratch) {
      time.stall += std::lerp(costs.scratchStall, 1.0,
                              missRatio(workingSet, target.level3Bytes)) *
                    first;
      return;
    }
    if (!time.isColumns(operand)) {
      time.memory += first * (operand.isWritten ? costs.writeFactor : 1);
      return;
    }
    // Weights are fetched a panel ahead only while several blocks of rows pass.
    if (!time.step.tile->rowLoops.empty() &&
        (time.rowsOutside || time.rowTiles() == 1)) {
      time.stall += first;
      return;
    }
    // Those that stay in the cache arrive during the first runs that read them.
    double fresh = executions(operand.loops, operand.loops) / time.runs;
    double once = fetchCycles(operand, operand.totalBytes[regime], run);
    double late =
        fresh < 1 ? std::max(std::min(first, once) - fresh * time.compute, 0.0)
                  : 0;
    time.stall += late;
    time.memory += first - late;
    if (isFetchedAhead(time, operand) && time.rowTiles() > 1)
      time.hidden += (1 - costs.prefetchedStall) * (first - late);
  }

  /// A product reads each factor again for every block of the other.
  void addRepeats(Account &time, const Operand &factor, double run) const {
    const Shape &shape = time.shape;
    auto add = [&](double bytes, double held, double inUse) {
      time.memory += fetchCycles(
          factor,
          bytes * missRatio(costs.level2Margin * held, target.level2Bytes),
          run);
      time.nearby += bytes *
                     missRatio(costs.level1Margin * inUse, target.level1Bytes) /
                     costs.bytesPerCycle.level2;
    };
    bool isRows = time.isRows(factor);
    double own = isRows ? time.rowTiles() : time.panels(),
           others = isRows ? time.panels() : time.rowTiles(),
           total = time.runs * bytesOf(factor);
    double slice =
        std::min(bytesOf(factor), shape.depth * time.elementBytes(factor) *
                                      (isRows ? shape.rows : shape.columns));
    // The outer of the two keeps one strip at hand, and the inner all of it.
    double kept = isRows == time.rowsOutside ? slice / own : slice;
    add(time.runs * shape.batches * slice * (others - 1),
        isFetchedAhead(time, factor) ? 2 * kept : kept, kept);
    if (!isRows)
      add(total * (shape.alike - 1), slice, slice);
    // No tile size keeps in the first cache what is used once.
    bool isStreamed =
        !isRows && !factor.isScratch && !staysFor(time.step, factor);
    time.nearby +=
        total * (isStreamed ? 1 : missRatio(workingSet, target.level1Bytes)) /
        costs.bytesPerCycle.level2;
  }

  double stepCycles(const StepModel &step, const Shape &shape,
                    bool rowsOutside) const {
    bool isRoot = &step == &model.steps.back();
    double runs = executions(step.loops, isRoot ? ~LoopSet(0) : step.loops);
    if (step.isFrame) {
      double border = 1 - overlaidBytes(step) /
                              std::max(bytesOf(step.operands.back()), 1.0);
      return runs * (std::max(border, 0.0) * computeCycles(step, shape) +
                     costs.stepSetUpCycles);
    }
    Account time{step, shape, rowsOutside, runs,
                 runs * (computeCycles(step, shape) + costs.stepSetUpCycles)};
    for (const Operand &operand : step.operands) {
      double run = runBytes(time, operand);
      addFirstTouches(time, operand, run);
      if (time.isRows(operand) || time.isColumns(operand))
        addRepeats(time, operand, run);
      // A sweep has too little work per byte to hide the second cache.
      else if (operand.isScratch && !step.tile->columnOperand)
        time.nearby += runs * bytesOf(operand) *
                       missRatio(workingSet, target.level1Bytes) /
                       costs.bytesPerCycle.level2;
    }
    return cyclesOf(time);
  }

  double cyclesOf(const Account &time) const {
    if (!time.step.tile->columnOperand)
      return overlapped(time.compute + costs.sweepLevel2Exposure * time.nearby,
                        time.memory, costs.sweepExposure) +
             time.stall;
    // The second cache keeps up until it is asked for half of its bandwidth.
    double compute =
        time.compute +
        time.nearby *
            std::clamp(costs.level2Slope *
                           (time.nearby / time.compute - costs.level2Knee),
                       costs.level2Exposure, 1.0);
    // Fetching ahead hides latency, and adds no bandwidth.
    return std::max(overlapped(compute, time.memory - time.hidden,
                               costs.productExposure),
                    time.memory + costs.boundExposure * compute) +
           time.stall;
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
  double tasks = 1, threads = 1, workingSet = 0, scratchBytes = 0,
         keptBytes = 0;
};

void CostModel::estimate(Kernel &kernel, Regime regime) const {
  Estimate(*this, kernel, regime).run();
  if (!sliding)
    return;
  double afresh = kernel.cycles;
  Estimate later(*sliding, kernel, regime);
  if (double share = later.slidingShare(*slidesAlong)) {
    later.run();
    kernel.cycles = std::lerp(afresh, kernel.cycles, share);
  }
}

} // namespace tw
