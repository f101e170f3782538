#include "codegen/Block.h"
#include "codegen/Arithmetic.h"
#include "codegen/Dot.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "schedule/KernelPlan.h"
#include "schedule/SumOrder.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw {
namespace {

SmallVector<Point> placed(ArrayRef<Point> points, const Walk &walk,
                          const Index &position) {
  SmallVector<Point> moved(points);
  for (Point &point : moved)
    walk.place(point, position);
  return moved;
}

SmallVector<Index, 4> storedIndices(const Store &store, const Point &point) {
  return llvm::map_to_vector<4>(store.indices, [&](const Index &index) {
    return atLoops(index, point.loops);
  });
}

} // namespace

BlockEmitter::BlockEmitter(KernelContext &context, Evaluator &evaluator,
                           const RegisterTile &tile, ArrayRef<Walk> walks,
                           std::optional<Partial> partial)
    : context(context), e(context.emitter), evaluator(evaluator),
      stage(evaluator.stage), tile(tile), walks(walks), partial(partial),
      reduction(matchReduction(stage)),
      acrossLanes(tile.vectorLoop && *tile.vectorLoop >= stage.parallelLoops),
      groupScale(tile.columnOperand ? groupScaleOf(stage) : nullptr) {}

void BlockEmitter::emit(ArrayRef<Point> points, const Hooks &hooks) {
  if (stage.storesWindow()) {
    for (const Point &point : points)
      storeWindow(point);
    return;
  }
  if (!stage.reduces())
    return finish(points, {});
  if (!partial && !acrossLanes)
    return finish(points, reduce(llvm::to_vector(points), walks,
                                 start(points, false), hooks));

  Values sums = partial && !acrossLanes && !partial->shrinkage
                    ? continueSums(points, hooks)
                    : sumApart(points, hooks);
  if (!partial)
    return finish(points, sums);
  const Store &result = stage.stores[0];
  e.branch(
      result.value == reduction->running ? nullptr : partial->isLast,
      [&] { return finish(points, sums), Values(); },
      [&] {
        for (auto [point, sum] : llvm::zip_equal(points, sums))
          store(result, point, sum);
        return Values();
      });
}

/// Adds in the order that the whole reduction would.
Values BlockEmitter::continueSums(ArrayRef<Point> points, const Hooks &hooks) {
  std::optional<int64_t> chunk = outermostChunk(stage, tile);
  if (!reduction->isFloatSum() ||
      (chunk && walks.front().extent.bounds().high <= *chunk))
    return sumApart(points, hooks);
  Values sums = e.branch(
      partial->isFirst, [&] { return start(points, /*fromIdentity=*/false); },
      [&] {
        Expr earlier =
            context.graph.load(stage.result, stage.stores[0].indices);
        return llvm::map_to_vector<4>(points, [&](const Point &point) {
          return evaluator.evaluate(evaluator.instantiate(earlier, point)[0],
                                    point.lanes);
        });
      });
  return chunk ? reduceInChunks(points, walks, *chunk, sums, hooks)
               : reduce(llvm::to_vector(points), walks, sums, hooks);
}

/// Starts from nothing, and takes in the init or the earlier parts at the end.
Values BlockEmitter::sumApart(ArrayRef<Point> points, const Hooks &hooks) {
  Values sums =
      reduce(llvm::to_vector(points), walks, start(points, true), hooks);
  if (acrossLanes) {
    Values totals;
    for (size_t row = 0; row < points.size(); ++row)
      totals.push_back(combineLanes(
          Values(ArrayRef(sums).slice(row * tile.vectors, tile.vectors))));
    sums = totals;
  }
  return e.branch(
      partial ? partial->isFirst : nullptr,
      [&] { return combine(start(points, /*fromIdentity=*/false), sums); },
      [&] { return withEarlierParts(points, sums); });
}

Values BlockEmitter::withEarlierParts(ArrayRef<Point> points, Values sums) {
  ExprPool &pool = context.graph.pool;
  const Store &result = stage.stores[0];
  Expr earlier = context.graph.load(stage.result, result.indices);
  if (partial->shrinkage && stage.attention != Stage::Peak)
    earlier = pool.op<arith::MulFOp>({earlier, partial->shrinkage});
  for (auto [point, sum] : llvm::zip_equal(points, sums))
    sum = combine(evaluator.evaluate(evaluator.instantiate(earlier, point)[0],
                                     point.lanes),
                  sum);
  if (!partial->shrinkage || stage.attention != Stage::Peak)
    return sums;
  Expr factor = pool.op<math::ExpOp>(
      pool.op<arith::SubFOp>({earlier, reduction->running}));
  for (auto [point, sum] : llvm::zip_equal(points, sums))
    evaluator.memory.store(
        context.bufferOf(partial->shrinkage->id), storedIndices(result, point),
        evaluator.evaluate(evaluator.instantiate(factor, point, sum)[0],
                           point.lanes),
        point.lanes);
  return sums;
}

Values BlockEmitter::start(ArrayRef<Point> points, bool fromIdentity) {
  if (fromIdentity) {
    Value identity = evaluator.memory.broadcast(e.constant(reduction->identity),
                                                {tile.lanes, tile.lanes});
    return Values(points.size() * (acrossLanes ? tile.vectors : 1), identity);
  }
  Values sums;
  for (const Point &point : points)
    for (const Accumulator &accumulator : stage.accumulators)
      sums.push_back(evaluator.evaluate(
          evaluator.instantiate(accumulator.init, point)[0], point.lanes));
  return sums;
}

std::optional<int64_t> BlockEmitter::chunkFor(ArrayRef<Walk> remaining) const {
  double inner = 1;
  for (const Walk &walk : remaining.drop_front())
    inner *= std::max<int64_t>(walk.extent.bounds().high, 1);
  return chunkOf(stage, tile, remaining.front().extent, inner);
}

Values BlockEmitter::reduceInChunks(ArrayRef<Point> points,
                                    ArrayRef<Walk> remaining, int64_t chunk,
                                    Values sums, const Hooks &hooks) {
  const Walk &whole = remaining.front();
  return e.loop(ceilDiv(whole.extent, chunk), sums,
                [&](const Index &number, Values totals) {
                  std::vector<Walk> part = remaining.vec();
                  part.front().first = whole.first + number * chunk;
                  part.front().extent =
                      chunk == 1 ? 1
                                 : min(chunk, whole.extent - number * chunk);
                  return combine(totals, reduce(llvm::to_vector(points), part,
                                                start(points, true), hooks));
                });
}

Values BlockEmitter::reduceGroupOfWords(ArrayRef<Point> points,
                                        ArrayRef<Walk> remaining, Values sums,
                                        const Hooks &hooks) {
  ExprPool &pool = context.graph.pool;
  Expr scale = groupScale, dot = dotOf(stage),
       real = reduction->term->operands[0];
  Index words = 1;
  for (const Walk &walk : remaining)
    words = words * walk.extent;
  if (real->is<arith::AddFOp>())
    real = pool.op<arith::AddFOp>(
        {real->operands[0],
         pool.op<arith::MulFOp>(
             {real->operands[1], pool.number(real->type, *words.constant())})});
  real =
      pool.replace(real, dot, pool.leaf(ExprNode::Accumulator, dot->type, 0));
  llvm::SaveAndRestore inside(groupScale, Expr());
  llvm::SaveAndRestore term(reduction->term, dot);
  Value zero =
      evaluator.evaluate(pool.number(dot->type, 0), {tile.lanes, tile.lanes});
  Values parts = reduce(llvm::to_vector(points), remaining,
                        Values(points.size(), zero), hooks);
  for (auto [point, part, sum] : llvm::zip_equal(points, parts, sums)) {
    SmallVector<Expr> factors =
        evaluator.instantiate({real, scale}, point, part);
    Value total = evaluator.evaluate(factors[0], point.lanes);
    sum = e.create<LLVM::FMulAddOp>(
        total, evaluator.evaluate(factors[1], point.lanes), sum);
  }
  return sums;
}

/// The terms that share a scale are summed without it.
Values BlockEmitter::reduceGroup(ArrayRef<Point> points,
                                 ArrayRef<Walk> remaining, Values sums,
                                 const Hooks &hooks) {
  if (dotOf(stage))
    return reduceGroupOfWords(points, remaining, sums, hooks);
  Expr scale = groupScale;
  ExprNode unscaled = *reduction->term;
  for (Expr &factor : unscaled.operands)
    if (factor->is<arith::MulFOp>() && factor->operands[1] == scale)
      factor = factor->operands[0];
  llvm::SaveAndRestore inside(groupScale, Expr());
  llvm::SaveAndRestore term(reduction->term,
                            context.graph.pool.intern(std::move(unscaled)));
  Values parts =
      reduce(llvm::to_vector(points), remaining, start(points, true), hooks);
  for (auto [point, part, sum] : llvm::zip_equal(points, parts, sums))
    sum = e.create<LLVM::FMulAddOp>(
        part,
        evaluator.evaluate(evaluator.instantiate(scale, point)[0], point.lanes),
        sum);
  return sums;
}

Values BlockEmitter::reduce(SmallVector<Point> points, ArrayRef<Walk> remaining,
                            Values sums, const Hooks &hooks) {
  if (std::optional<int64_t> chunk = chunkFor(remaining))
    return reduceInChunks(points, remaining, *chunk, sums, hooks);
  if (groupScale && llvm::none_of(remaining, [&](const Walk &walk) {
        return llvm::any_of(walk.loops, [&](unsigned loop) {
          return usesVariable(groupScale, loop);
        });
      }))
    return reduceGroup(points, remaining, sums, hooks);
  const Walk &walk = remaining.front();
  if (remaining.size() == 1)
    return acrossLanes ? reduceAcrossLanes(points, walk, sums)
                       : reduceInnermost(points, walk, sums, hooks);
  return e.loop(walk.extent, sums, [&](const Index &step, Values carried) {
    return reduce(placed(points, walk, step), remaining.drop_front(), carried,
                  hooks);
  });
}

/// Whether a step is only loads and multiply-adds, with no register to spare.
bool BlockEmitter::fillsAvxRegisters(ValueRange sums) const {
  const Target &target = context.target;
  if (!target.isX86 || !target.hasFma || target.vectorBytes != 32 ||
      !tile.columnOperand)
    return false;
  Expr term = reduction->term;
  return sums.size() + tile.vectors + 1 == 16 && term->is<arith::MulFOp>() &&
         (term->type.isF32() || term->type.isF64()) &&
         tile.lanes * storageBytes(term->type) == target.vectorBytes &&
         llvm::all_of(
             term->operands,
             [](Expr factor) { return factor->kind == ExprNode::Load; }) &&
         llvm::all_of(sums.getTypes(), llvm::IsaPred<VectorType>);
}

Values BlockEmitter::reduceInnermost(ArrayRef<Point> points, const Walk &walk,
                                     Values sums, const Hooks &hooks) {
  constexpr int64_t maxUnrolledNodes = 400;
  int64_t nodes = nodesOf(stage.accumulators[0].update).size() * points.size();
  std::optional<int64_t> extent = walk.extent.constant();
  // A run of about fifty multiplications hides the loop, and more only take
  // longer to compile.
  int64_t unrolled = !tile.columnOperand || points.size() <= 2 ? 1
                     : points.size() < 16                      ? 4
                                                               : 2;
  // Rows of unknown number have code for every height, and seldom run the low.
  if (hasEveryHeight && tile.rows > 1)
    if (int64_t missing =
            tile.rows - llvm::count_if(points, [&](const Point &point) {
              return point.loops[*tile.vectorLoop] ==
                     points[0].loops[*tile.vectorLoop];
            }))
      unrolled = std::min<int64_t>(unrolled, missing == 1 ? 2 : 1);
  if (extent && *extent > 0 && *extent <= 7 &&
      *extent * nodes <= maxUnrolledNodes)
    unrolled = *extent;
  // The fields of a word come out by constant shifts.
  if (extent > 0 && extent <= 8 && tile.columnOperand &&
      !usesVariable(tile.columnOperand, walk.loops.back()))
    unrolled = *extent;
  // Neighbouring rows read the same pixels at other taps, and a full tile has
  // no register to keep them in.
  bool wouldSpill = tile.columnOperand && tile.rowOperand &&
                    llvm::any_of(tile.rowOperand->indices,
                                 [&](const Index &index) {
                                   return index.uses(walk.loops.back()) &&
                                          slides(stage, index);
                                 }) &&
                    int64_t(points.size()) + tile.vectors + tile.rows >
                        context.target.vectorRegisters;
  auto run = [&](const Index &first, int64_t length, Values carried) {
    for (int64_t step = 0; step < length; ++step) {
      // LLVM would start the step's loads early, or keep a constant at hand,
      // and spill a sum for it.
      if (step && fillsAvxRegisters(carried))
        e.pinRegisters(carried, tile.vectors + 1);
      else if (step && wouldSpill)
        e.forgetLoads();
      carried = update(placed(points, walk, first + step), carried);
    }
    return carried;
  };
  Index runs = floorDiv(max(walk.extent, 0), unrolled);
  auto runBetween = [&](const Index &from, const Index &to, Values initial) {
    return e.loop(to - from, initial, [&](const Index &step, Values carried) {
      Index first = (from + step) * unrolled;
      if (hooks.beforeRun)
        hooks.beforeRun(placed(points.front(), walk, first).front(), unrolled);
      return run(first, unrolled, carried);
    });
  };
  if (hooks.parts)
    sums = e.loop(hooks.parts, sums, [&](const Index &part, Values carried) {
      hooks.beforePart(part);
      return runBetween(floorDiv(runs * part, hooks.parts),
                        floorDiv(runs * (part + 1), hooks.parts), carried);
    });
  else
    sums = runBetween(0, runs, sums);
  Index rest = mod(max(walk.extent, 0), unrolled);
  if (std::optional<SmallVector<int64_t>> rests = valuesOf(rest);
      rests && rests->size() == 1)
    rest = rests->front();
  return e.loop(rest, sums, [&](const Index &step, Values carried) {
    return run(runs * unrolled + step, 1, carried);
  });
}

Values BlockEmitter::reduceAcrossLanes(ArrayRef<Point> rows, const Walk &walk,
                                       Values sums) {
  return forEachColumnBlock(
      e, walk.extent, tile.lanes, tile.vectors, sums,
      [&](const Index &first, ArrayRef<Lanes> vectors, Values carried) {
        for (auto [row, origin] : llvm::enumerate(rows))
          for (auto [number, lanes] : llvm::enumerate(vectors)) {
            Point point{origin.loops, lanes};
            walk.place(point, first + number * tile.lanes + lanes.number());
            Value &sum = carried[row * tile.vectors + number];
            Value next = update(point, sum)[0];
            sum = lanes.isFull() ? next
                                 : e.create<arith::SelectOp>(
                                       evaluator.memory.mask(lanes), next, sum);
          }
        // An edge that comes a vector at a time takes the sums in turn.
        if (vectors.size() == 1 && llvm::isPowerOf2_64(tile.vectors))
          for (Value *own = carried.begin(); own != carried.end();
               own += tile.vectors)
            std::rotate(own, own + 1, own + tile.vectors);
        return carried;
      });
}

/// One step of a contraction.
Values BlockEmitter::multiplyAdd(ArrayRef<Point> points, ValueRange sums) {
  Expr term = reduction->term;
  Values next;
  for (auto [point, sum] : llvm::zip_equal(points, sums)) {
    SmallVector<Expr> factors = evaluator.instantiate(term->operands, point);
    Value a = evaluator.evaluate(factors[0], point.lanes),
          b = evaluator.evaluate(factors[1], point.lanes);
    next.push_back(term->kind == ExprNode::Dot
                       ? emitDot(e, context.target, term, sum, a, b)
                       : e.create<LLVM::FMulAddOp>(a, b, sum));
  }
  return next;
}

Values BlockEmitter::update(ArrayRef<Point> points, ValueRange sums) {
  if (reduction &&
      (reduction->term->kind == ExprNode::Dot ||
       (reduction->isFloatSum() && reduction->term->is<arith::MulFOp>())))
    return multiplyAdd(points, sums);
  SmallVector<Expr> updates = llvm::map_to_vector(
      stage.accumulators,
      [](const Accumulator &accumulator) { return accumulator.update; });
  Values next;
  for (auto [number, point] : llvm::enumerate(points))
    for (Expr instance : evaluator.instantiate(
             updates, point,
             sums.slice(number * updates.size(), updates.size())))
      next.push_back(evaluator.evaluate(instance, point.lanes));
  return next;
}

Value BlockEmitter::combine(Value a, Value b) {
  return emitOp(e, context.target, reduction->combine, {a, b});
}

Values BlockEmitter::combine(ValueRange a, ValueRange b) {
  Values combined;
  for (auto [x, y] : llvm::zip_equal(a, b))
    combined.push_back(combine(x, y));
  return combined;
}

Value BlockEmitter::combineLanes(Values vectors) {
  // By halves, which gives the same bits for any rotation of the vectors.
  while (size_t half = vectors.size() / 2)
    for (size_t first = half; first-- > 0;)
      vectors[first] = combine(vectors[first], vectors.pop_back_val());
  Value all = vectors.back();
  if (tile.lanes == 1)
    return all;
  for (int64_t half = tile.lanes / 2; half > 0; half /= 2) {
    auto part = [&](int64_t first) -> Value {
      if (half == 1)
        return e.create<vector::ExtractOp>(all, first);
      return e.create<vector::ShuffleOp>(
          all, all, llvm::to_vector(llvm::seq(first, first + half)));
    };
    all = combine(part(0), part(half));
  }
  return all;
}

Values BlockEmitter::evaluateTogether(Expr root, ArrayRef<Point> points,
                                      ValueRange sums) {
  SmallVector<Expr> nodes = nodesOf(root);
  size_t each = sums.size() / points.size();
  std::vector<SmallVector<Expr>> instances;
  for (auto [number, point] : llvm::enumerate(points))
    instances.push_back(
        evaluator.instantiate(nodes, point, sums.slice(number * each, each)));
  for (size_t step = 0; step < nodes.size(); ++step)
    evaluator.emitTogether(
        llvm::map_to_vector(instances,
                            [&](ArrayRef<Expr> own) { return own[step]; }),
        points);
  Values values;
  for (auto [own, point] : llvm::zip_equal(instances, points))
    values.push_back(evaluator.evaluate(own.back(), point.lanes));
  return values;
}

void BlockEmitter::store(const Store &store, const Point &point, Value value) {
  evaluator.memory.store(context.bufferOf(stage.result),
                         storedIndices(store, point), value, point.lanes);
}

void BlockEmitter::finish(ArrayRef<Point> points, ValueRange sums) {
  size_t each = stage.accumulators.size();
  // More at once than this would spill.
  constexpr size_t group = 4;
  for (size_t first = 0; first < points.size(); first += group) {
    ArrayRef<Point> some = points.drop_front(first).take_front(group);
    Values values =
        evaluateTogether(stage.stores[0].value, some,
                         sums.slice(first * each, some.size() * each));
    for (auto [point, value] : llvm::zip_equal(some, values))
      store(stage.stores[0], point, value);
  }
}

void BlockEmitter::storeWindow(const Point &point) {
  SmallVector<Expr> values = evaluator.instantiate(stage.roots(), point);
  DenseSet<Expr> clipped;
  for (Expr read : stage.reads())
    if (stage.isClipped(read->indices) || read->kind == ExprNode::Gather)
      clipped.insert(evaluator.instantiate(read, point)[0]);

  // What a skipped store would read is left for the branch around it.
  SmallVector<Expr> shared;
  for (Expr node : nodesOf(values)) {
    if (node->kind == ExprNode::Checked ||
        llvm::any_of(node->operands,
                     [&](Expr operand) { return clipped.contains(operand); }))
      clipped.insert(node);
    if (!clipped.contains(node))
      shared.push_back(node);
  }
  ArrayRef<Expr> pending = shared;
  for (auto [result, value] : llvm::zip_equal(stage.stores, values)) {
    while (!pending.empty() && pending.front()->serial <= value->serial)
      evaluator.emit(pending.consume_front(), point.lanes);
    SmallVector<Guard> guards =
        evaluator.guardsFor(stage.result, result.indices, point);
    e.when(evaluator.memory.passes(guards, point.lanes), [&] {
      store(result, point, evaluator.evaluate(value, point.lanes));
    });
  }
}

} // namespace tw
