#include "codegen/Scan.h"
#include "codegen/Arithmetic.h"
#include "codegen/Merging.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "schedule/SumOrder.h"

namespace tw {
namespace {

/// What is carried from step to step is a `state`: each accumulator, or for a
/// long float sum that sum in f64, so that its error does not grow with its
/// length.
class ScanEmitter {
public:
  ScanEmitter(KernelContext &context, const Stage &source,
              const RegisterTile &registers, const Box &tile)
      : context(context), e(context.emitter), evaluator(context, source),
        stage(evaluator.stage), registers(registers), tile(tile),
        reduction(matchCombination(stage)), along(scanLoop(stage)),
        isBackwards(runsBackwards(stage)) {
    // The accumulators are followed by their updates.
    stored = stage.stores[0].value;
    for (auto [number, accumulator] : llvm::enumerate(stage.accumulators))
      if (accumulator.update->kind != ExprNode::Accumulator)
        stored = context.graph.pool.replace(
            stored, accumulator.update,
            context.graph.pool.leaf(ExprNode::Accumulator,
                                    accumulator.update->type,
                                    stage.accumulators.size() + number));
  }

  void emit() {
    Point origin;
    for (const Span &span : tile)
      origin.loops.push_back(span.offset);
    SmallVector<unsigned, 4> outer = registers.outerLoops;
    llvm::erase(outer, along);
    if (registers.vectorLoop)
      columns = Walk(*registers.vectorLoop, tile);
    while (registers.vectorLoop && registers.vectorLoop != along &&
           !outer.empty() &&
           mergeLoop(context, stage, tile, columns, outer.back(),
                     /*acrossLanes=*/true))
      outer.pop_back();
    emitOuter(origin, outer);
  }

private:
  void emitOuter(Point point, ArrayRef<unsigned> loops) {
    if (!loops.empty())
      return e.loop(tile[loops.front()].size, [&](const Index &step) {
        point.loops[loops.front()] = tile[loops.front()].offset + step;
        emitOuter(point, loops.drop_front());
      });
    if (!registers.vectorLoop)
      return runSideBySide(point);
    if (registers.vectorLoop == along) {
      point.lanes = {registers.lanes, registers.lanes};
      forColumns(point, 0, columns.extent, start(point),
                 [&](ArrayRef<Point> points, const Index &, Values state) {
                   for (Point each : points) {
                     each.loops[*along] = tripOf(each.loops[*along]);
                     state = {stepAlongLanes(each, state[0])};
                   }
                   return state;
                 });
    } else if (hasLongRows()) {
      runInStrips(point);
    } else {
      forColumns(point, 0, columns.extent, {},
                 [&](ArrayRef<Point> points, const Index &, Values) {
                   return runSideBySide(points), Values();
                 });
    }
  }

  /// `body` gets each block's vectors, and its place among the `count`.
  void forColumns(
      const Point &point, const Index &from, const Index &count, Values carried,
      function_ref<Values(ArrayRef<Point>, const Index &, Values)> body) {
    forEachColumnBlock(
        e, count, registers.lanes, registers.vectors, std::move(carried),
        [&](const Index &first, ArrayRef<Lanes> vectors, Values state) {
          SmallVector<Point> points;
          for (auto [number, lanes] : llvm::enumerate(vectors))
            columns.place(points.emplace_back(Point{point.loops, lanes}),
                          from + first + number * registers.lanes +
                              lanes.number());
          return body(points, first, std::move(state));
        });
  }

  Index tripOf(const Index &step) const {
    return isBackwards ? stage.extents[*along] - 1 - step : step;
  }

  /// Each lane is a scan of its own.
  void runSideBySide(ArrayRef<Point> points) {
    Values initial;
    for (const Point &point : points)
      initial.append(start(point));
    runSteps(points, {0, along ? tile[*along].size : 1}, initial);
  }

  Values runSteps(ArrayRef<Point> points, const Span &steps, Values initial) {
    return e.loop(steps.size, std::move(initial),
                  [&](const Index &position, Values states) {
                    Values next;
                    ArrayRef<Value> left = states;
                    for (Point point : points) {
                      if (along)
                        point.loops[*along] = tripOf(steps.offset + position);
                      size_t count = stage.accumulators.size();
                      next.append(step(point, left.take_front(count)));
                      left = left.drop_front(count);
                    }
                    return next;
                  });
  }

  /// Whether a walk down a few columns would miss the cache at every step.
  bool hasLongRows() const {
    return along && reduction && reduction->term->type.isIntOrFloat() &&
           storageBytes(reduction->term->type) <= stateBytes &&
           columns.extent.bounds().high > registers.width() &&
           context.graph.typical(stage.extents[*along]) > 2 * stripSteps;
  }

  /// A few steps at a time along the rows, with the states kept on the stack.
  void runInStrips(const Point &point) {
    int64_t widest = llvm::alignTo(
        std::min<int64_t>(columns.extent.bounds().high, 4096), registers.lanes);
    Value states = e.at(0, [&] {
      return e.create<LLVM::AllocaOp>(e.pointerType(), e.builder.getI64Type(),
                                      e.integer(widest),
                                      Target::cacheLineBytes);
    });
    auto slot = [&](const Index &first, size_t vector) {
      return e.pointer(states, first + vector * registers.lanes, stateBytes);
    };
    auto keep = [&](const Index &first, ArrayRef<Value> values) {
      for (auto [number, value] : llvm::enumerate(values))
        e.create<LLVM::StoreOp>(value, slot(first, number), stateBytes);
      return Values();
    };
    const Index &length = tile[*along].size;
    e.loop(ceilDiv(columns.extent, widest), [&](const Index &group) {
      Index from = group * widest, count = min(columns.extent - from, widest);
      Type type;
      forColumns(point, from, count, {},
                 [&](ArrayRef<Point> points, const Index &first, Values) {
                   Values initial;
                   for (const Point &each : points)
                     initial.append(start(each));
                   type = initial[0].getType();
                   return keep(first, initial);
                 });
      e.loop(ceilDiv(length, stripSteps), [&](const Index &strip) {
        Span steps{strip * stripSteps,
                   min(length - strip * stripSteps, stripSteps)};
        forColumns(point, from, count, {},
                   [&](ArrayRef<Point> points, const Index &first, Values) {
                     Values kept;
                     for (size_t number = 0; number < points.size(); ++number)
                       kept.push_back(e.create<LLVM::LoadOp>(
                           type, slot(first, number), stateBytes));
                     return keep(first, runSteps(points, steps, kept));
                   });
      });
    });
  }

  Values start(const Point &point) {
    return llvm::map_to_vector<4>(stage.accumulators, [&](const auto &each) {
      return asState(evaluate(each.init, point));
    });
  }

  Values step(const Point &point, ArrayRef<Value> state) {
    Values next;
    if (reduction)
      next = {combine(state[0], asState(evaluate(reduction->term, point)))};
    else
      for (const Accumulator &accumulator : stage.accumulators)
        next.push_back(evaluate(accumulator.update, point, state));
    store(point, state, next);
    return next;
  }

  /// `state` is the same in every lane, and so is the result.
  Value stepAlongLanes(const Point &point, Value state) {
    int64_t width = point.lanes.width;
    Value prefix = evaluate(reduction->term, point);
    Value identity = splat(e, prefix.getType(), reduction->identity);
    if (isFloatSum() && storageBytes(reduction->term->type) < 4) {
      prefix = converted(prefix, e.builder.getF32Type());
      identity = converted(identity, e.builder.getF32Type());
    }
    // The upper half of each ever larger group takes the total of the lower.
    // In this order, a sum of terms that are not negative never falls.
    for (int64_t half = 1; half < width; half *= 2)
      prefix = combine(shuffle(prefix, identity,
                               [&](int64_t lane) {
                                 return lane & half ? (lane & -half) - 1
                                                    : width + lane;
                               }),
                       prefix);
    prefix = asState(prefix);
    Value after = combine(state, prefix);
    store(point,
          shuffle(after, state,
                  [&](int64_t lane) { return lane ? lane - 1 : width; }),
          after);
    return combine(state,
                   shuffle(prefix, prefix, [&](int64_t) { return width - 1; }));
  }

  void store(const Point &point, ArrayRef<Value> before,
             ArrayRef<Value> after) {
    Values sums;
    for (Value state : llvm::concat<const Value>(before, after))
      sums.push_back(isFloatSum() ? converted(state, reduction->term->type)
                                  : state);
    evaluator.memory.store(context.bufferOf(stage.result),
                           llvm::map_to_vector(stage.stores[0].indices,
                                               [&](const Index &index) {
                                                 return atLoops(index,
                                                                point.loops);
                                               }),
                           evaluate(stored, point, sums), point.lanes);
  }

  Value evaluate(Expr expr, const Point &point, ValueRange sums = {}) {
    return evaluator.evaluate(evaluator.instantiate(expr, point, sums)[0],
                              point.lanes);
  }

  bool isFloatSum() const { return reduction && reduction->isFloatSum(); }

  Value combine(Value a, Value b) {
    return isFloatSum() ? e.create<arith::AddFOp>(a, b)
                        : emitOp(e, context.target, reduction->combine, {a, b});
  }

  Value asState(Value value) {
    if (!isFloatSum())
      return value;
    bool isShort = !reduction->term->type.isF64() && along &&
                   stage.extents[*along].bounds().high <= longestPlainSum;
    return converted(value, isShort ? Type(e.builder.getF32Type())
                                    : e.builder.getF64Type());
  }

  Value converted(Value value, Type element) {
    int64_t from = storageBytes(getElementTypeOrSelf(value)),
            to = storageBytes(element);
    Type type = shapedLike(value.getType(), element);
    if (from <= to)
      return from == to ? value : e.create<arith::ExtFOp>(type, value);
    // No CPU narrows f64 to 16 bits in one step.
    if (from > 2 * to)
      value = converted(value, e.builder.getF32Type());
    return e.create<arith::TruncFOp>(type, value);
  }

  Value shuffle(Value a, Value b, function_ref<int64_t(int64_t)> source) {
    if (registers.lanes == 1)
      return source(0) ? b : a;
    return e.create<vector::ShuffleOp>(
        a, b, llvm::map_to_vector(llvm::seq(registers.lanes), source));
  }

  static constexpr int64_t stripSteps = 4, stateBytes = 8;

  KernelContext &context;
  Emitter &e;
  Evaluator evaluator;
  const Stage &stage;
  const RegisterTile &registers;
  const Box &tile;
  std::optional<Reduction> reduction;
  std::optional<unsigned> along;
  bool isBackwards;
  Walk columns;
  Expr stored;
};

} // namespace

void emitScan(KernelContext &context, const Stage &stage,
              const RegisterTile &registers, const Box &tile) {
  context.emitter.fence();
  ScanEmitter(context, stage, registers, tile).emit();
}

} // namespace tw
