#include "codegen/Walk.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "schedule/KernelPlan.h"

namespace tw {
namespace {

/// Each further size costs another copy of the register tile's code.
constexpr size_t maxSpecializedSizes = 4;

std::optional<SmallVector<int64_t>> fewValuesOf(const Index &index) {
  std::optional<SmallVector<int64_t>> values = valuesOf(index);
  return values && values->size() <= maxSpecializedSizes ? values
                                                         : std::nullopt;
}

/// How many blocks of each height cover `extent` rows.
std::map<int64_t, int64_t> blocksFor(int64_t extent, int64_t height,
                                     bool evenOut) {
  if (extent <= 0)
    return {};
  std::map<int64_t, int64_t> counts;
  if (evenOut) {
    int64_t blocks = llvm::divideCeil(extent, height), taller = extent % blocks;
    counts = {{extent / blocks + 1, taller},
              {extent / blocks, blocks - taller}};
  } else {
    counts = {{height, extent / height},
              {extent % height, extent % height != 0}};
  }
  std::erase_if(counts, [](auto entry) { return entry.second == 0; });
  return counts;
}

SmallVector<std::pair<int64_t, Index>> evenPieces(Emitter &e, const Index &rows,
                                                  int64_t height) {
  Index blocks = ceilDiv(rows, height), shorter = floorDiv(rows, blocks),
        taller = mod(rows, blocks);
  SmallVector<std::pair<int64_t, Index>> pieces;
  for (int64_t size = std::min(height, rows.bounds().high); size > 0; --size) {
    Value count = e.create<arith::SelectOp>(e.isEqual(shorter + 1, size),
                                            e.index(taller), e.integer(0));
    count = e.create<arith::SelectOp>(e.isEqual(shorter, size),
                                      e.index(blocks - taller), count);
    pieces.emplace_back(size, e.bind(count, {0, blocks.bounds().high}));
  }
  return pieces;
}

/// Per height, tallest first, the number of its blocks.
SmallVector<std::pair<int64_t, Index>>
rowPieces(Emitter &e, const Index &extent, int64_t height, Heights heights) {
  SmallVector<std::pair<int64_t, Index>> pieces;
  std::optional<SmallVector<int64_t>> extents = fewValuesOf(extent);
  if (!extents && heights == Heights::Even)
    return evenPieces(e, max(extent, 0), height);
  bool evenOut = heights != Heights::Full;
  if (!extents) {
    Index left = max(extent, 0);
    // Of tiles whose size is known only at run time, most are full.
    if (int64_t full = extent.bounds().high;
        evenOut && full > 0 && full < 4 * height && full % height) {
      Index isFull = floorDiv(left, full);
      for (auto [size, count] : blocksFor(full, height, evenOut))
        pieces.emplace_back(size, isFull * count);
      left = mod(left, full);
    }
    for (int64_t size = height;; size = evenOut ? (size + 1) / 2 : 1) {
      pieces.emplace_back(size, floorDiv(left, size));
      left = mod(left, size);
      if (size == 1)
        return pieces;
    }
  }
  for (int64_t size = height; size > 0; --size) {
    SmallVector<int64_t> counts =
        llvm::map_to_vector(*extents, [&](int64_t rows) {
          return blocksFor(rows, height, evenOut)[size];
        });
    if (llvm::all_equal(counts)) {
      pieces.emplace_back(size, counts[0]);
      continue;
    }
    Value count = e.integer(0);
    for (auto [rows, blocks] : llvm::zip_equal(*extents, counts))
      if (blocks)
        count = e.create<arith::SelectOp>(e.isEqual(extent, rows),
                                          e.integer(blocks), count);
    pieces.emplace_back(size, e.bind(count, {0, *llvm::max_element(counts)}));
  }
  return pieces;
}

} // namespace

void Walk::prepend(unsigned loop, const Box &tile) {
  loops.insert(loops.begin(), loop);
  spans.insert(spans.begin(), tile[loop]);
  extent = extent.constant() ? extent * tile[loop].size
                             : max(extent, 0) * max(tile[loop].size, 0);
}

void Walk::place(Point &point, const Index &position) const {
  SmallVector<Index> sizes =
      llvm::map_to_vector(spans, [](const Span &span) { return span.size; });
  for (auto [loop, span, step] :
       llvm::zip_equal(loops, spans, delinearize(first + position, sizes)))
    point.loops[loop] = span.offset + step;
}

void forEachRowBlock(Emitter &emitter, const Index &extent, int64_t height,
                     Heights heights,
                     function_ref<void(const Index &, int64_t)> body) {
  Index start;
  for (auto [size, count] : rowPieces(emitter, extent, height, heights)) {
    emitter.loop(count,
                 [&](const Index &block) { body(start + block * size, size); });
    start = start + count * size;
  }
}

Values forEachColumnBlock(
    Emitter &e, const Index &given, int64_t lanes, int64_t vectors,
    Values carried,
    function_ref<Values(const Index &, ArrayRef<Lanes>, Values)> body) {
  auto vectorsFor = [&](int64_t columns) {
    SmallVector<Lanes> all;
    for (; columns > 0; columns -= lanes)
      all.push_back({lanes, std::min(columns, lanes)});
    return all;
  };
  int64_t width = lanes * vectors;
  Index extent = max(given, 0), blocks = floorDiv(extent, width),
        rest = mod(extent, width);
  if (std::optional<SmallVector<int64_t>> counts = valuesOf(blocks);
      counts && counts->size() == 1)
    blocks = counts->front();
  carried = e.loop(blocks, carried, [&](const Index &block, Values values) {
    return body(block * width, vectorsFor(width), values);
  });

  Index start = blocks * width;
  std::optional<SmallVector<int64_t>> rests = fewValuesOf(rest);
  if (!rests) {
    auto anyEdge = [&] {
      return e.loop(ceilDiv(rest, lanes), carried,
                    [&](const Index &vector, Values values) {
                      return body(
                          start + vector * lanes,
                          Lanes{lanes, lanes == 1
                                           ? 1
                                           : min(rest - vector * lanes, lanes)},
                          values);
                    });
    };
    // A branch, unlike a loop, keeps the reads of an absent edge from moving
    // out.
    auto edge = [&] {
      return e.branch(e.isLess(0, rest), anyEdge, [&] { return carried; });
    };
    int64_t full = extent.bounds().high;
    if (full >= 4 * width || full % width == 0)
      return edge();
    return e.branch(
        e.isEqual(extent, full),
        [&] { return body(start, vectorsFor(full % width), carried); }, edge);
  }
  for (int64_t columns : *rests)
    if (columns > 0)
      carried = e.branch(
          rests->size() == 1 ? nullptr : e.isEqual(rest, columns),
          [&] { return body(start, vectorsFor(columns), carried); },
          [&] { return carried; });
  return carried;
}

} // namespace tw
