#include "codegen/Nest.h"
#include "codegen/Borders.h"
#include "codegen/Merging.h"
#include "codegen/Prefetch.h"
#include "codegen/Scan.h"
#include "graph/Scan.h"
#include "graph/Segments.h"
#include "schedule/Contiguity.h"
#include "schedule/KernelPlan.h"
#include "schedule/SumOrder.h"

namespace tw {
namespace {

bool liesClose(const Index &address) {
  std::optional<Index> step = address.coefficientOf(Lanes::variable);
  return step && step->constant() > 0 && step->constant() <= longestCloseStride;
}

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
  bool tryMerge(Walk &walk, unsigned loop, bool acrossLanes) {
    return mergeLoop(context, stage, tile, walk, loop, acrossLanes);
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
    auto fill = [&](Walk &walk, int64_t width, bool loadsApart) {
      while (!outerLoops.empty() && mod(walk.extent, width) != 0 &&
             mergeLoop(context, stage, tile, walk, outerLoops.back(),
                       !registers.transposes, loadsApart))
        outerLoops.pop_back();
    };
    if (registers.transposes)
      fill(rows, registers.rows, false);
    if (registers.transposes ||
        ((rows.loops.empty() || !registers.columnOperand) &&
         !registers.dotLoop && (!stage.storesWindow() || stage.isAdded)))
      fill(columns, registers.width(), transposesAll());
  }

  /// Whether each column has its own loads, and so few columns that most of a
  /// transposed square would be idle.
  bool transposesAll() const {
    return registers.transposes &&
           columns.extent.bounds().high <= registers.lanes / 2 &&
           llvm::all_of(stage.reads(), [&](Expr read) {
             return read->kind == ExprNode::Load &&
                    strideAlong(context.graph.tensors[read->id].layout,
                                read->indices, registers.rowLoops.back(),
                                registers.lanes) == Stride::Unit;
           });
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
            isContiguous(
                addressAt(context, read->id, read->indices, points[number])) ||
            !liesClose(addressAt(context, read->id, read->indices, turned)))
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
           isFarAway(context, registers.columnOperand->id) && !stage.isAdded &&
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
    Prefetcher ahead{context, evaluator,  registers, tile,
                     streams, outerLoops, rows,      reduction};
    ahead.emitAround(block, points, at, panelStays);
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
        // In order, since a store's idle lanes may run on into the next part.
        emitBetween(stage, block, *loop, 0, interior->first);
        emitBetween(interior->stage, block, *loop, interior->first,
                    interior->end);
        emitBetween(stage, block, *loop, max(interior->first, interior->end),
                    stage.extents[*loop]);
      });
}

} // namespace tw
