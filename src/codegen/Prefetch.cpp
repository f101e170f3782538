#include "codegen/Prefetch.h"
#include "schedule/KernelPlan.h"

namespace tw {

/// Along a panel that is read once.
constexpr int64_t bytesAhead = 4096;

Index addressAt(KernelContext &context, TensorId tensor,
                ArrayRef<Index> indices, const Point &point) {
  return context.bufferOf(tensor).address(
      llvm::map_to_vector(indices, [&](const Index &index) {
        return atLoops(index, point.loops);
      }));
}

bool isFarAway(KernelContext &context, TensorId id, double secondCaches) {
  const Tensor &tensor = context.graph.tensors[id];
  return !context.bufferOf(id).isScratch() &&
         context.graph.typicalVolume(tensor.shape) * tensor.elementBytes() >
             secondCaches * context.target.level2Bytes;
}

/// Fetches the lines of `points`, or those `ahead` elements further on.
void Prefetcher::prefetchLines(TensorId id, ArrayRef<Index> indices,
                               ArrayRef<Point> points, size_t vectors,
                               bool isWrite, const Index &ahead) {
  int64_t bytes = context.graph.tensors[id].elementBytes();
  size_t perLine =
      std::max<int64_t>(Target::cacheLineBytes / (bytes * registers.lanes), 1);
  for (auto [number, point] : llvm::enumerate(points))
    if (number % vectors % perLine == 0)
      evaluator.memory.prefetch(
          e.pointer(context.bufferOf(id).base,
                    addressAt(context, id, indices, point)
                            .substitute(Lanes::variable, 0) +
                        ahead,
                    bytes),
          isWrite, /*locality=*/3);
}

/// The same, only for a tensor that is far away.
void Prefetcher::prefetch(TensorId id, ArrayRef<Index> indices,
                          ArrayRef<Point> points, size_t vectors, bool isWrite,
                          const Index &ahead) {
  if (isFarAway(context, id))
    prefetchLines(id, indices, points, vectors, isWrite, ahead);
}

/// The tensors far away that the epilogue touches, as loads.
SmallVector<Expr> Prefetcher::epilogueAccesses() const {
  SmallVector<Expr> all = nodesOf(stage.stores[0].value);
  all.insert(all.begin(),
             context.graph.load(stage.result, stage.stores[0].indices));
  return llvm::filter_to_vector(all, [&](Expr node) {
    return node->kind == ExprNode::Load && isFarAway(context, node->id);
  });
}

/// Fetches what the epilogue will touch while the products are under way.
void Prefetcher::prefetchEpilogue(ArrayRef<Point> points, size_t vectors) {
  for (Expr access : epilogueAccesses())
    prefetch(access->id, access->indices, points, vectors,
             access->id == stage.result);
}

/// More requests at once than the core can keep under way would stall it, which
/// matters where the sum is short.
bool Prefetcher::spreadsEpilogue(size_t points) const {
  int64_t lines = epilogueAccesses().size() * points * registers.lanes *
                  context.graph.tensors[stage.result].elementBytes() /
                  Target::cacheLineBytes;
  std::optional<int64_t> depth = reduction.front().extent.constant();
  return reduction.size() == 1 && lines > 16 && depth >= 32 && depth <= 1024;
}

/// Fetches this tile of the output, and the next of each input.
void Prefetcher::prefetchStreams(ArrayRef<Point> points, size_t vectors) {
  int64_t volume = 1;
  for (const Span &span : tile)
    volume = std::min<int64_t>(
        volume * std::min<int64_t>(span.size.bounds().high, 1 << 10), 1 << 12);
  for (const Stream &stream : streams)
    prefetch(stream.tensor, stage.stores[0].indices, points, vectors,
             stream.isWritten,
             stream.isWritten && stream.tensor != stage.result ? 0 : volume);
}

/// A window touches several rows at once, and a padded tile has short ones,
/// which the hardware finds too late.
void Prefetcher::prefetchNextRow(ArrayRef<Point> points, size_t vectors) {
  bool pads =
      !stage.reduces() && !registers.transposes &&
      context.bufferOf(stage.result).isScratch() &&
      llvm::any_of(stage.reads(), [](Expr read) { return read->isGuarded(); });
  if (!(stage.storesWindow() ? !stage.isAdded : pads) || outerLoops.size() < 2)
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

/// A transposition writes more rows at once than the hardware follows. Stores
/// finish in order, so each would wait alone for its line.
void Prefetcher::prefetchTransposed(ArrayRef<Point> points, size_t vectors) {
  int64_t bytes = context.graph.tensors[stage.result].elementBytes();
  if (registers.transposes &&
      context.bufferOf(stage.result).layout.size.bounds().high >
          context.target.level1Bytes / bytes)
    prefetchLines(stage.result, stage.stores[0].indices, points, vectors, true,
                  2 * Target::cacheLineBytes / bytes - 1);
}

/// A tile that is transposed into scratch reads a short run of each of many
/// planes, and they all end before the hardware follows them.
void Prefetcher::prefetchPlanes(const Point &corner) {
  if (!registers.transposes || !context.bufferOf(stage.result).isScratch())
    return;
  constexpr double secondCaches = 4;
  for (Expr read : stage.reads()) {
    if (read->kind != ExprNode::Load ||
        !isFarAway(context, read->id, secondCaches))
      continue;
    Index address = addressAt(context, read->id, read->indices, corner);
    int64_t bytes = context.graph.tensors[read->id].elementBytes();
    for (int64_t lane = 0; lane < registers.lanes; ++lane)
      evaluator.memory.prefetch(
          e.pointer(context.bufferOf(read->id).base,
                    address.substitute(Lanes::variable, lane) +
                        2 * Target::cacheLineBytes / bytes,
                    bytes),
          false, /*locality=*/3);
  }
}

/// A transform walks more rows of its scratch than the hardware follows.
void Prefetcher::prefetchPoints(const Point &point) {
  auto fetch = [&](TensorId id, ArrayRef<Index> indices, bool isWrite) {
    const Buffer &buffer = context.bufferOf(id);
    int64_t bytes = context.graph.tensors[id].elementBytes();
    if (buffer.isScratch() && buffer.layout.size.bounds().high >
                                  context.target.level2Bytes / 2 / bytes)
      evaluator.memory.prefetch(
          e.pointer(buffer.base,
                    addressAt(context, id, indices, point)
                            .substitute(Lanes::variable, 0) +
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

/// The address of the first lane's.
Index Prefetcher::weightAt(const Point &point) const {
  Expr weights = registers.columnOperand;
  return addressAt(context, weights->id, weights->indices, point)
      .substitute(Lanes::variable, 0);
}

/// While the blocks of rows pass over one panel of packed weights, each
/// fetches its share of the next, so that memory is never waited for.
void Prefetcher::prefetchNextPanel(const Point &start, const Point &now,
                                   int64_t steps, const Position &at) {
  Expr weights = registers.columnOperand;
  const Buffer &buffer = context.bufferOf(weights->id);
  int64_t bytes = storageBytes(weights->type),
          panel = registers.width() * bytes;
  for (const Walk &walk : reduction)
    if (usesVariable(weights, walk.loops.back()))
      panel *= std::min<int64_t>(walk.extent.bounds().high, 1 << 14);

  std::optional<SmallVector<int64_t>> rowCounts = valuesOf(rows.extent);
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
  // Two short panels leave the first cache room for the rows.
  int locality = 3 * panel <= context.target.level1Bytes ? 3 : 2;
  if (locality == 2 && context.graph.tensors[weights->id].isKnown() &&
      !streamsFromMemory(weights->id))
    return;
  // A block that turns out to be alone stays just ahead of itself.
  Index lead =
      blocks.constant() ? panel : min(panel, bytesAhead + (blocks - 1) * panel);
  Index share = floorDiv(panel, streams);
  Index ahead =
      weightAt(start) * bytes + lead + at.row * floorDiv(share, height);
  Index covered = (weightAt(now) - weightAt(start)) * bytes;
  for (const Index::Term &term : covered.terms())
    ahead = ahead + ceilDiv(term.coefficient, blocks * streams) *
                        Index::of({1, term.atoms});
  for (int64_t stream = 0; stream < streams; ++stream)
    for (int64_t line = 0; line < neighbours; ++line)
      evaluator.memory.prefetch(
          e.pointer(buffer.base,
                    ahead + stream * share + line * Target::cacheLineBytes, 1),
          false, locality);
}

/// Short rows that follow each other are read side by side, in an order that
/// the hardware does not follow. This fetches a later block of them in order.
void Prefetcher::prefetchLaterRows(const Point &start, const Point &now,
                                   int64_t steps, const Position &at) {
  constexpr int64_t blocksAhead = 4;
  Expr factor = registers.rowOperand;
  if (!factor || factor->isGuarded() || !isFarAway(context, factor->id) ||
      reduction.size() > 1)
    return;
  auto address = [&](const Point &point) {
    return addressAt(context, factor->id, factor->indices, point);
  };
  Point next = start;
  next.loops[rows.loops.back()] = next.loops[rows.loops.back()] + 1;
  Index length = address(next) - address(start);
  int64_t bytes = context.graph.tensors[factor->id].elementBytes();
  if (length * bytes != reduction.front().extent * storageBytes(factor->type))
    return;
  Index ahead =
      (length * blocksAhead + address(now) - address(start)) * at.height;
  for (int64_t line = 0; line < steps * at.height * storageBytes(factor->type);
       line += Target::cacheLineBytes)
    evaluator.memory.prefetch(e.pointer(context.bufferOf(factor->id).base,
                                        (address(start) + ahead) * bytes + line,
                                        1),
                              false, /*locality=*/2);
}

/// Whether these are panels, among more weights than the cache keeps.
bool Prefetcher::streamsFromMemory(TensorId id) const {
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
void Prefetcher::prefetchAlongPanels(ArrayRef<Point> points, const Point &now,
                                     int64_t steps) {
  Expr weights = registers.columnOperand;
  const Buffer &buffer = context.bufferOf(weights->id);
  int64_t bytes = storageBytes(weights->type),
          columns = buffer.layout.axes.back().count;
  size_t vectors = llvm::divideCeil(columns, registers.lanes);
  int64_t distance = bytesAhead / llvm::divideCeil(points.size(), vectors);
  if (!usesVariable(weights, reduction.back().loops.back()))
    steps = 1;
  for (size_t first = 0; first < points.size(); first += vectors) {
    Index start =
        weightAt(points[first]) + weightAt(now) - weightAt(points.front());
    for (int64_t line = 0; line < steps * columns * bytes;
         line += Target::cacheLineBytes)
      evaluator.memory.prefetch(
          e.pointer(buffer.base, start * bytes + distance + line, 1), false,
          /*locality=*/3);
  }
}

void Prefetcher::emitAround(BlockEmitter &block, ArrayRef<Point> points,
                            const Position &at, bool panelStays) {
  prefetchStreams(points, at.vectors.size());
  prefetchNextRow(points, at.vectors.size());
  prefetchTransposed(points, at.vectors.size());
  prefetchPlanes(points.front());
  prefetchPoints(points.front());
  Expr weights = registers.columnOperand;
  if (weights && at.height == 1 && (rows.loops.empty() || !panelStays) &&
      streamsFromMemory(weights->id))
    return block.emit(points, {[&](const Point &now, int64_t steps) {
                        prefetchAlongPanels(points, now, steps);
                      }});
  if (!weights || rows.loops.empty())
    return block.emit(points);
  const Buffer &buffer = context.bufferOf(weights->id);
  auto beforeRun = [&](const Point &now, int64_t steps) {
    prefetchLaterRows(points.front(), now, steps, at);
    if (panelStays && !buffer.isScratch() && buffer.layout.isBlocked())
      prefetchNextPanel(points.front(), now, steps, at);
  };
  if (!spreadsEpilogue(points.size())) {
    prefetchEpilogue(points, at.vectors.size());
    return block.emit(points, {beforeRun});
  }
  auto beforePart = [&](const Index &part) {
    SmallVector<Point> row(points.take_front(at.vectors.size()));
    for (Point &point : row)
      rows.place(point, at.row + part);
    prefetchEpilogue(row, row.size());
  };
  block.emit(points, {beforeRun, beforePart, at.height});
}

} // namespace tw
