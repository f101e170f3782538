/// Emits the expressions of a stage at points of its loops.
#pragma once

#include "codegen/Memory.h"

namespace tw {

/// What the stages of one kernel are emitted with.
struct KernelContext {
  Graph &graph;
  const Target &target;
  Emitter &emitter;
  std::function<const Buffer &(TensorId)> bufferOf;
  std::function<Value(Expr)> parameter;
  /// Fails the call with `message`.
  std::function<void(StringAttr message)> fail;
};

/// One vector's worth of a stage's loops.
struct Point {
  SmallVector<Index, 4> loops;
  Lanes lanes;
};

/// Equal subexpressions at different points are computed once, which is what
/// lets a register tile share its loads.
class Evaluator {
public:
  Evaluator(KernelContext &context, const Stage &stage);

  /// `roots` at `point`, with `sums` as the accumulators.
  SmallVector<Expr> instantiate(ArrayRef<Expr> roots, const Point &point,
                                ValueRange sums = {});
  /// A vector, unless the point is a scalar.
  Value evaluate(Expr instance, const Lanes &lanes);
  /// Emits one node, whose operands have been emitted.
  void emit(Expr node, const Lanes &lanes);
  /// As `emit`, for like nodes at several points. A long function is evaluated
  /// on all of them as one wide vector, which interleaves its steps.
  void emitTogether(ArrayRef<Expr> nodes, ArrayRef<Point> points);
  /// Supplies a node's value from elsewhere.
  void provide(Expr node, Value value) { e.remember(node, {value, e.level()}); }

  /// The checks that keep `indices`, given at the stage's own loops, inside
  /// `tensor` at `point`.
  SmallVector<Guard> guardsFor(TensorId tensor, ArrayRef<Index> indices,
                               const Point &point) const;
  /// The checks of a load that has been instantiated.
  SmallVector<Guard> guardsOf(Expr load) const;

  /// The stage's expressions, marked with the guards that they need.
  Stage stage;
  Memory memory;

private:
  Value valueOf(Expr node) const { return e.lookup(node)->value; }
  Value compute(Expr node, const Lanes &lanes);
  Value gather(Expr node, const Lanes &lanes);
  Value check(Expr node, const Lanes &lanes);
  /// Two bits per dimension: whether to check the low end, and the high end.
  uint64_t checksNeeded(TensorId tensor, ArrayRef<Index> indices) const;
  SmallVector<Guard> guards(TensorId tensor, ArrayRef<Index> indices,
                            uint64_t checks) const;

  KernelContext &context;
  Emitter &e;
  ExprPool &pool;
  unsigned nextSum = 0;
  DenseMap<std::pair<Value, int64_t>, Value> broadcasts;
};

} // namespace tw
