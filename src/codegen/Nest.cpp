#include "codegen/Nest.h"
#include "codegen/Borders.h"
#include "codegen/Scan.h"
#include "graph/Scan.h"
#include "graph/Segments.h"
#include "schedule/KernelPlan.h"
#include "schedule/SumOrder.h"

namespace tw {
namespace {

class Nest {
public:
  Nest(KernelContext &context, const Stage &source,
       const RegisterTile &registers, Box box, ArrayRef<Stream> streams)
      : context(context), e(context.emitter), evaluator(context, source),
        stage(evaluator.stage), registers(registers), tile(std::move(box)),
        streams(streams), outerLoops(registers.outerLoops) {
    for (Span &span : tile) {
      if (auto sizes = valuesOf(span.size); sizes && sizes->size() == 1)
        span.size = sizes->front();
      origin.loops.push_back(span.offset);
    }
    chooseRows();
    chooseColumns();
    chooseReduction();
    rowCounts = valuesOf(rows.extent);
  }

  void emit(bool rowsOutside, std::optional<Partial> partial) {
    BlockEmitter block(context, evaluator, registers, reduction, partial);
    block.hasEveryHeight =
        registers.columnOperand && hasOpenRows(registers.rowLoops);
    auto forRows = [&](function_ref<void(const Index &, int64_t)> body) {
      forEachRowBlock(e, rows.extent, registers.rows,
                      registers.transposes   ? Heights::Full
                      : block.hasEveryHeight ? Heights::Even
                                             : Heights::EvenIfKnown,
                      body);
    };
    auto forColumns =
        [&](function_ref<void(const Index &, ArrayRef<Lanes>)> body) {
          if (columns.loops.empty())
            return body(0, Lanes());
          if (registers.dotLoop)
            return forEachRowBlock(e, columns.extent, registers.dots,
                                   Heights::EvenIfKnown,
                                   [&](const Index &first, int64_t count) {
                                     body(first, SmallVector<Lanes>(count));
                                   });
          forEachColumnBlock(
              e, columns.extent, registers.lanes, registers.vectors, {},
              [&](const Index &first, ArrayRef<Lanes> vectors, Values) {
                return body(first, vectors), Values();
              });
        };
    auto emitBlocks = [&](const Point &point) {
      if (rowsOutside)
        forRows([&](const Index &row, int64_t height) {
          forColumns([&](const Index &column, ArrayRef<Lanes> vectors) {
            emitBlock(block, point, {row, height, column, vectors}, false);
          });
        });
      else
        forColumns([&](const Index &column, ArrayRef<Lanes> vectors) {
          forRows([&](const Index &row, int64_t height) {
            emitBlock(block, point, {row, height, column, vectors}, true);
          });
        });
    };
    forOuterLoops(origin, outerLoops, [&](const Point &point) {
      if (!block.hasEveryHeight || !mayStreamForOneRow())
        return emitBlocks(point);
      e.branch(
          e.isEqual(rows.extent, 1),
          [&] { return emitLoneRow(block, point), Values(); },
          [&] { return emitBlocks(point), Values(); });
    });
  }

private:
  struct Position {
    Index row;
    int64_t height;
    Index column;
    ArrayRef<Lanes> vectors;
  };

  Index addressAt(TensorId tensor, ArrayRef<Index> indices,
                  const Point &point) const {
    return context.bufferOf(tensor).address(
        llvm::map_to_vector(indices, [&](const Index &index) {
          return atLoops(index, point.loops);
        }));
  }

  /// Whether every address moves by a fixed step along `walk`: by 0 or 1
  /// element, for a walk across lanes.
  bool isLinear(const Walk &walk, bool acrossLanes) {
    Index position = e.newVariable(Index::counter(0, walk.extent).bounds());
    int id = *position.asVariable();
    Point point = origin;
    walk.place(point, position);
    auto isEven = [&](const Index &address) {
      std::optional<Index> step = address.coefficientOf(id);
      return step && (!acrossLanes || *step == 0 || *step == 1);
    };
    for (Expr node : nodesOf(stage.roots())) {
      bool moves = llvm::any_of(node->indices, [&](const Index &index) {
        return atLoops(index, point.loops).uses(id);
      });
      if (moves && (node->kind != ExprNode::Load || node->isGuarded() ||
                    !isEven(addressAt(node->id, node->indices, point))))
        return false;
    }
    return isEven(addressAt(stage.result, stage.stores[0].indices, point));
  }

  bool tryMerge(Walk &walk, unsigned loop, bool acrossLanes) {
    if (!walk.extent.constant())
      return false;
    Walk merged = walk;
    merged.prepend(loop, tile);
    if (!isLinear(merged, acrossLanes))
      return false;
    walk = merged;
    return true;
  }

  bool hasOpenRows(ArrayRef<unsigned> loops) const {
    return llvm::any_of(
        loops, [&](unsigned loop) { return isElastic(stage, loop, 1); });
  }

  /// Rows of unknown length may be very short, so they are worth a division for
  /// each row's address.
  void chooseRows() {
    ArrayRef<unsigned> loops = registers.rowLoops;
    while (!loops.empty() &&
           (rows.extent.constant() || hasOpenRows(rows.loops)))
      rows.prepend(loops.consume_back(), tile);
    llvm::append_range(outerLoops, loops);
  }

  /// Short rows that follow each other in memory fill vectors together.
  void chooseColumns() {
    if (registers.dotLoop) {
      columns.prepend(*registers.dotLoop, tile);
      llvm::erase(outerLoops, *registers.dotLoop);
    }
    if (!registers.vectorLoop || *registers.vectorLoop >= stage.parallelLoops)
      return;
    columns.prepend(*registers.vectorLoop, tile);
    auto fill = [&](Walk &walk, int64_t width) {
      while (!outerLoops.empty() && mod(walk.extent, width) != 0 &&
             tryMerge(walk, outerLoops.back(), !registers.transposes))
        outerLoops.pop_back();
    };
    if (registers.transposes)
      fill(rows, registers.rows);
    if (registers.transposes || (rows.loops.empty() && !stage.storesWindow()))
      fill(columns, registers.width());
  }

  void chooseReduction() {
    double terms = 1;
    for (unsigned loop : llvm::reverse(registers.reductionLoops)) {
      bool acrossLanes =
          reduction.size() == 1 && registers.vectorLoop >= stage.parallelLoops;
      terms *= stage.extents[loop].bounds().high;
      // A short window stays a loop of its own, to be unrolled and share loads.
      // Merging a long sum's loops would move its chunks.
      bool mayMerge = !reduction.empty() &&
                      (registers.columnOperand || acrossLanes) &&
                      isShortSum(stage, registers, terms);
      if (!mayMerge || !tryMerge(reduction.front(), loop, acrossLanes))
        reduction.insert(reduction.begin(), Walk(loop, tile));
    }
  }

  void forOuterLoops(Point point, ArrayRef<unsigned> loops,
                     function_ref<void(const Point &)> body) {
    if (loops.empty())
      return body(point);
    const Span &span = tile[loops.front()];
    e.loop(span.size, [&](const Index &step) {
      point.loops[loops.front()] = span.offset + step;
      forOuterLoops(point, loops.drop_front(), body);
    });
  }

  Point pointAt(Point point, const Index &row, const Index &column,
                const Lanes &lanes) const {
    rows.place(point, row);
    columns.place(point, column);
    point.lanes = lanes;
    return point;
  }

  /// Reads what lies along the rows as whole vectors, and turns them.
  void transposeOperands(const Point &corner, const Position &at,
                         ArrayRef<Point> points) {
    Lanes down{registers.lanes, at.height};
    std::optional<int64_t> across = at.vectors[0].active.constant();
    if (!across || at.height == 1)
      return;
    for (auto [number, lanes] : llvm::enumerate(at.vectors))
      for (Expr read : stage.reads()) {
        Index first = at.column + number * registers.lanes;
        Point turned = pointAt(corner, at.row + down.number(), first, down);
        if (read->kind != ExprNode::Load ||
            contains(read->operands, ExprNode::Load) ||
            isContiguous(addressAt(read->id, read->indices, points[number])) ||
            !isContiguous(addressAt(read->id, read->indices, turned)))
          continue;
        Values square;
        for (int64_t column = 0; column < registers.lanes; ++column) {
          turned =
              pointAt(corner, at.row + down.number(), first + column, down);
          square.push_back(
              column < *lanes.active.constant()
                  ? evaluator.evaluate(evaluator.instantiate(read, turned)[0],
                                       down)
                  : square.front());
        }
        square = evaluator.memory.transpose(square);
        for (int64_t row = 0; row < at.height; ++row)
          evaluator.provide(
              evaluator.instantiate(
                  read, points[row * at.vectors.size() + number])[0],
              square[row]);
      }
  }

  bool mayStreamForOneRow() const {
    const Tensor &weights = context.graph.tensors[registers.columnOperand->id];
    return registers.vectors < 4 && weights.isKnown() &&
           isFarAway(registers.columnOperand->id) && !stage.isAdded &&
           !slidingLoad(stage, stage.accumulators[0].update) &&
           context.graph.typical(stage.extents[registers.rowLoops.back()],
                                 Few) <= 8;
  }

  /// One row has too few sums to hide their latency, unless it takes several
  /// panels at once.
  void emitLoneRow(BlockEmitter &block, const Point &corner) {
    int64_t panels = 8 / registers.vectors;
    forEachColumnBlock(
        e, columns.extent, registers.lanes, panels * registers.vectors, {},
        [&](const Index &first, ArrayRef<Lanes> vectors, Values) {
          return emitBlock(block, corner, {0, 1, first, vectors}, false),
                 Values();
        });
  }

  bool isFarAway(TensorId id) const {
    const Tensor &tensor = context.graph.tensors[id];
    return !context.bufferOf(id).isScratch() &&
           context.graph.typicalVolume(tensor.shape) * tensor.elementBytes() >
               context.target.level2Bytes / 4.0;
  }

  /// Fetches the lines of `points`, or those `ahead` elements further on.
  void prefetch(TensorId id, ArrayRef<Index> indices, ArrayRef<Point> points,
                size_t vectors, bool isWrite, const Index &ahead = 0) {
    int64_t bytes = context.graph.tensors[id].elementBytes();
    size_t perLine = std::max<int64_t>(
        Target::cacheLineBytes / (bytes * registers.lanes), 1);
    for (auto [number, point] : llvm::enumerate(points))
      if (isFarAway(id) && number % vectors % perLine == 0)
        evaluator.memory.prefetch(
            e.pointer(
                context.bufferOf(id).base,
                addressAt(id, indices, point).substitute(Lanes::variable, 0) +
                    ahead,
                bytes),
            isWrite, /*locality=*/3);
  }

  /// Fetches what the epilogue will touch while the products are under way.
  void prefetchEpilogue(ArrayRef<Point> points, size_t vectors) {
    prefetch(stage.result, stage.stores[0].indices, points, vectors, true);
    for (Expr node : nodesOf(stage.stores[0].value))
      if (node->kind == ExprNode::Load)
        prefetch(node->id, node->indices, points, vectors, false);
  }

  /// Fetches this tile of the output, and the next of each input.
  void prefetchStreams(ArrayRef<Point> points, size_t vectors) {
    int64_t volume = 1;
    for (const Span &span : tile)
      volume = std::min<int64_t>(
          volume * std::min<int64_t>(span.size.bounds().high, 1 << 10),
          1 << 12);
    for (const Stream &stream : streams)
      prefetch(stream.tensor, stage.stores[0].indices, points, vectors,
               stream.isWritten,
               stream.isWritten && stream.tensor != stage.result ? 0 : volume);
  }

  /// A window touches several rows at once, and a padded tile has short ones,
  /// which the hardware finds too late.
  void prefetchNextRow(ArrayRef<Point> points, size_t vectors) {
    bool pads = !stage.reduces() && !registers.transposes &&
                context.bufferOf(stage.result).isScratch() &&
                llvm::any_of(stage.reads(),
                             [](Expr read) { return read->isGuarded(); });
    if (!(stage.storesWindow() ? !stage.isAdded : pads) ||
        outerLoops.size() < 2)
      return;
    SmallVector<Point> below(points);
    for (Point &point : below)
      point.loops[outerLoops.end()[-2]] = point.loops[outerLoops.end()[-2]] + 1;
    for (Expr read : stage.reads())
      if (read->kind == ExprNode::Load)
        prefetch(read->id, read->indices, below, vectors, false);

    for (const Store &store : stage.stores)
      prefetch(stage.result, store.indices, below, vectors, true);
  }

  /// A transform walks more rows of its scratch than the hardware follows.
  void prefetchPoints(const Point &point) {
    auto fetch = [&](TensorId id, ArrayRef<Index> indices, bool isWrite) {
      const Buffer &buffer = context.bufferOf(id);
      int64_t bytes = context.graph.tensors[id].elementBytes();
      if (buffer.isScratch() && buffer.layout.size.bounds().high >
                                    context.target.level2Bytes / 2 / bytes)
        evaluator.memory.prefetch(
            e.pointer(
                buffer.base,
                addressAt(id, indices, point).substitute(Lanes::variable, 0) +
                    2 * Target::cacheLineBytes / bytes,
                bytes),
            isWrite, /*locality=*/3);
    };
    if (stage.storesWindow() && stage.isAdded)
      for (const Store &store : stage.stores)
        fetch(stage.result, store.indices, true);
    else if (stage.storesWindow())
      for (Expr read : stage.reads())
        if (read->kind == ExprNode::Load)
          fetch(read->id, read->indices, false);
  }

  /// While the blocks of rows pass over one panel of packed weights, each
  /// fetches its share of the next, so that memory is never waited for.
  void prefetchNextPanel(const Point &start, const Point &now, int64_t steps,
                         const Position &at) {
    Expr weights = registers.columnOperand;
    auto address = [&](const Point &point) {
      return addressAt(weights->id, weights->indices, point)
          .substitute(Lanes::variable, 0);
    };
    const Buffer &buffer = context.bufferOf(weights->id);
    int64_t bytes = storageBytes(weights->type),
            panel = registers.width() * bytes;
    for (const Walk &walk : reduction)
      if (usesVariable(weights, walk.loops.back()))
        panel *= std::min<int64_t>(walk.extent.bounds().high, 1 << 14);

    Index height = max(rowCounts ? Index(rowCounts->back()) : rows.extent, 1);
    Index blocks = ceilDiv(height, registers.rows);
    // Memory serves several streams faster than one. Where the blocks are not
    // known, a low one is taken to be alone.
    int64_t lines = llvm::divideCeil(steps * registers.width() * bytes,
                                     Target::cacheLineBytes);
    if (!usesVariable(weights, reduction.back().loops.back()))
      lines = llvm::divideCeil(lines, steps);
    int64_t streams =
        blocks.constant() ? llvm::divideCeil(lines, *blocks.constant()) : 1;
    int64_t neighbours =
        blocks.constant()
            ? 1
            : llvm::divideCeil(lines, at.height == registers.rows ? 2 : 1);
    Index share = floorDiv(panel, streams);
    Index ahead =
        address(start) * bytes + panel + at.row * floorDiv(share, height);
    Index covered = (address(now) - address(start)) * bytes;
    for (const Index::Term &term : covered.terms())
      ahead = ahead + ceilDiv(term.coefficient, blocks * streams) *
                          Index::of({1, term.atoms});
    for (int64_t stream = 0; stream < streams; ++stream)
      for (int64_t line = 0; line < neighbours; ++line)
        evaluator.memory.prefetch(
            e.pointer(buffer.base,
                      ahead + stream * share + line * Target::cacheLineBytes,
                      1),
            false, /*locality=*/2);
  }

  /// Short rows that follow each other are read side by side, in an order that
  /// the hardware does not follow. This fetches a later block of them in order.
  void prefetchLaterRows(const Point &start, const Point &now, int64_t steps,
                         const Position &at) {
    constexpr int64_t blocksAhead = 4;
    Expr factor = registers.rowOperand;
    if (!factor || factor->isGuarded() || !isFarAway(factor->id) ||
        reduction.size() > 1)
      return;
    auto address = [&](const Point &point) {
      return addressAt(factor->id, factor->indices, point);
    };
    Point next = start;
    next.loops[rows.loops.back()] = next.loops[rows.loops.back()] + 1;
    Index length = address(next) - address(start);
    int64_t bytes = context.graph.tensors[factor->id].elementBytes();
    if (length * bytes != reduction.front().extent * storageBytes(factor->type))
      return;
    Index ahead =
        (length * blocksAhead + address(now) - address(start)) * at.height;
    for (int64_t line = 0;
         line < steps * at.height * storageBytes(factor->type);
         line += Target::cacheLineBytes)
      evaluator.memory.prefetch(
          e.pointer(context.bufferOf(factor->id).base,
                    (address(start) + ahead) * bytes + line, 1),
          false, /*locality=*/2);
  }

  /// Whether these are panels, among more weights than the cache keeps.
  bool streamsFromMemory(TensorId id) const {
    double bytes = 0;
    for (const Tensor &tensor : context.graph.tensors)
      if (tensor.isKnown() && tensor.layout.isBlocked())
        bytes +=
            context.graph.typicalVolume(tensor.shape) * tensor.elementBytes();
    const Tensor &weights = context.graph.tensors[id];
    return weights.isKnown() && weights.layout.isBlocked() &&
           bytes > context.target.level2Bytes;
  }

  /// A lone row reads each weight once, and the hardware fetches too few ahead.
  void prefetchAlongPanels(ArrayRef<Point> points, const Point &now,
                           int64_t steps) {
    constexpr int64_t bytesAhead = 4096;
    Expr weights = registers.columnOperand;
    auto address = [&](const Point &point) {
      return addressAt(weights->id, weights->indices, point)
          .substitute(Lanes::variable, 0);
    };
    const Buffer &buffer = context.bufferOf(weights->id);
    int64_t bytes = storageBytes(weights->type),
            columns = buffer.layout.axes.back().count;
    size_t vectors = llvm::divideCeil(columns, registers.lanes);
    int64_t distance = bytesAhead / llvm::divideCeil(points.size(), vectors);
    if (!usesVariable(weights, reduction.back().loops.back()))
      steps = 1;
    for (size_t first = 0; first < points.size(); first += vectors) {
      Index start =
          address(points[first]) + address(now) - address(points.front());
      for (int64_t line = 0; line < steps * columns * bytes;
           line += Target::cacheLineBytes)
        evaluator.memory.prefetch(
            e.pointer(buffer.base, start * bytes + distance + line, 1), false,
            /*locality=*/3);
    }
  }

  void emitBlock(BlockEmitter &block, const Point &corner, const Position &at,
                 bool panelStays) {
    SmallVector<Point> points;
    for (int64_t row = 0; row < at.height; ++row)
      for (auto [number, lanes] : llvm::enumerate(at.vectors))
        points.push_back(
            pointAt(corner, at.row + row,
                    at.column + number * lanes.width + lanes.number(), lanes));
    if (registers.transposes)
      transposeOperands(corner, at, points);
    prefetchStreams(points, at.vectors.size());
    prefetchNextRow(points, at.vectors.size());
    prefetchPoints(points.front());
    Expr weights = registers.columnOperand;
    if (weights && at.height == 1 && (rows.loops.empty() || !panelStays) &&
        streamsFromMemory(weights->id))
      return block.emit(points, [&](const Point &now, int64_t steps) {
        prefetchAlongPanels(points, now, steps);
      });
    if (!weights || rows.loops.empty())
      return block.emit(points);
    prefetchEpilogue(points, at.vectors.size());
    const Buffer &buffer = context.bufferOf(weights->id);
    block.emit(points, [&](const Point &now, int64_t steps) {
      prefetchLaterRows(points.front(), now, steps, at);
      if (panelStays && !buffer.isScratch() && buffer.layout.isBlocked())
        prefetchNextPanel(points.front(), now, steps, at);
    });
  }

  KernelContext &context;
  Emitter &e;
  Evaluator evaluator;
  const Stage &stage;
  const RegisterTile &registers;
  Box tile;
  ArrayRef<Stream> streams;
  Point origin;
  SmallVector<unsigned, 4> outerLoops;
  Walk rows, columns;
  /// Every value of `rows.extent`, if they are known.
  std::optional<SmallVector<int64_t>> rowCounts;
  std::vector<Walk> reduction;
};

/// Parts of the loop `divided` lie between each other in memory, so they take
/// turns on blocks that the first cache holds.
void forEachBlock(KernelContext &context, const Stage &stage,
                  ArrayRef<unsigned> outerLoops, unsigned divided, Box tile,
                  function_ref<void(const Box &)> body) {
  double bytes = 2 * context.graph.tensors[stage.result].elementBytes();
  for (auto [span, extent] : llvm::zip_equal(tile, stage.extents))
    bytes *= std::min(span.size.bounds().high, context.graph.typical(extent));
  if (outerLoops.empty() || outerLoops.front() == divided ||
      bytes <= context.target.level1Bytes)
    return body(tile);
  Span whole = tile[outerLoops.front()];
  context.emitter.loop(whole.size, [&](const Index &step) {
    tile[outerLoops.front()] = {whole.offset + step, 1};
    forEachBlock(context, stage, outerLoops.drop_front(), divided, tile, body);
  });
}

} // namespace

void emitNest(KernelContext &context, const Stage &stage,
              const RegisterTile &registers, const Box &tile, bool rowsOutside,
              std::optional<Partial> partial, ArrayRef<Stream> streams) {
  if (isScan(stage))
    return emitScan(context, stage, registers, tile);
  auto emit = [&](const Stage &part, const Box &box) {
    context.emitter.fence();
    Nest(context, part, registers, box, streams).emit(rowsOutside, partial);
  };
  auto emitBetween = [&](const Stage &part, Box box, unsigned loop,
                         const Index &from, const Index &to) {
    Index first = max(box[loop].offset, from);
    box[loop] = {first, max(min(box[loop].end(), to) - first, 0)};
    if (box[loop].size != 0)
      emit(part, box);
  };
  // Panels are written whole.
  if (context.bufferOf(stage.result).layout.isBlocked())
    return emit(stage, tile);
  if (std::optional<Segments> segments = findSegments(context.graph, stage))
    return forEachBlock(
        context, stage, registers.outerLoops, segments->loop, tile,
        [&](const Box &block) {
          for (size_t number = 0; number + 1 < segments->cuts.size(); ++number)
            emitBetween(inSegment(context.graph, stage, *segments, number),
                        block, segments->loop, segments->cuts[number],
                        segments->cuts[number + 1]);
        });
  std::optional<unsigned> loop = registers.vectorLoop;
  std::optional<Interior> interior =
      loop ? findInterior(context.graph, stage, *loop) : std::nullopt;
  if (!interior)
    return emit(stage, tile);
  forEachBlock(
      context, stage, registers.outerLoops, *loop, tile, [&](const Box &block) {
        emitBetween(interior->stage, block, *loop, interior->first,
                    interior->end);
        emitBetween(stage, block, *loop, 0, interior->first);
        emitBetween(stage, block, *loop, max(interior->first, interior->end),
                    stage.extents[*loop]);
      });
}

} // namespace tw
