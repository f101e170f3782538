#include "script/Split.h"
#include "script/EmitTile.h"
#include "script/Loops.h"
#include "llvm/ADT/bit.h"

namespace tw {

llvm::Error checkLoop(Operation *op, uint64_t dimension) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return refusal("cannot split " + quoted(op) +
                   ": it is not a structured op");
  if (dimension >= structured.getNumLoops())
    return refusal("cannot split " + quoted(op) + ": it has no loop " +
                   Twine(int64_t(dimension)));
  return checkRoot(op);
}

llvm::Expected<std::pair<Operation *, Operation *>>
splitOp(RewriterBase &rewriter, Operation *op, uint64_t dimension,
        OpFoldResult point) {
  if (llvm::Error error = checkLoop(op, dimension))
    return error;
  // The parts run in the order that tiles of the first one's size would.
  Tiling tiling;
  tiling.sizes.assign(dimension, rewriter.getIndexAttr(0));
  tiling.sizes.push_back(point);
  if (llvm::Error error = checkTiling(op, tiling))
    return error;

  Symbols symbols;
  equateExtents(op, symbols);
  Model model = describe(op, symbols);
  Index extent = model.node.extents[dimension], wanted = symbols.of(point);
  if (provablyAtMost(extent, wanted))
    return std::pair<Operation *, Operation *>(op, nullptr);
  Index cut = assumeAtLeast(min(max(wanted, 0), extent), 0);
  Box low = wholeBox(model.node.extents), high = low;
  low[dimension] = {0, cut};
  high[dimension] = {cut, max(extent - cut, 0)};
  if (!canEmitTile(model, low) || !canEmitTile(model, high))
    return refusal("cannot split " + quoted(op) +
                       ": an output's index depends on where a part starts",
                   "split at a multiple of the map's divisors");

  rewriter.setInsertionPoint(op);
  IndexBuilder builder(rewriter, op->getLoc(), symbols);
  SmallVector<Value> results;
  for (unsigned write = 0; write < op->getNumResults(); ++write)
    results.push_back(model.operand(*model.outputs[write].init));
  auto emit = [&](const Box &part) {
    SmallVector<Value> given(model.operands.size());
    for (auto [write, result] : llvm::enumerate(results))
      given[*model.outputs[write].init] =
          builder.slice(result, model.writeBox(write, part));
    Tile tile = emitSlicedTile(builder, model, part, given);
    for (auto [write, result] : llvm::enumerate(results))
      result = builder.insert(tile.results[write], result,
                              model.writeBox(write, part));
    return tile.op;
  };
  std::pair parts{emit(low), emit(high)};
  rewriter.replaceOp(op, results);
  return parts;
}

SmallVector<Index> twoTileSizes(const Index &extent, int64_t target,
                                int64_t divisor) {
  Index units = floorDiv(extent, divisor);
  Index tiles = max(ceilDiv(units, llvm::divideCeil(target, divisor)), 1);
  Index low = max(floorDiv(units, tiles), 1) * divisor;
  return {low, low + divisor, (tiles - mod(units, tiles)) * low};
}

ShrinkingTiles shrinkingTileSizes(const Index &extent, int64_t target) {
  ShrinkingTiles tiles;
  Index rest = extent;
  for (uint64_t size = target; size != 0; size = llvm::bit_floor(size - 1)) {
    Index chunk = floorDiv(rest, size) * size;
    if (chunk != 0 || tiles.sizes.empty()) {
      tiles.sizes.push_back(size);
      tiles.chunks.push_back(chunk);
    }
    rest = mod(rest, size);
  }
  return tiles;
}

} // namespace tw
