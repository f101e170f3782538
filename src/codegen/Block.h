/// Emits the work of one register tile: its reduction, epilogue and stores.
#pragma once

#include "codegen/Walk.h"
#include "graph/Reduction.h"
#include "schedule/Schedule.h"

namespace tw {

/// Where a tile holds only a part of the reduction: whether it is the first
/// part, and the last. The others keep their sums in the result.
struct Partial {
  Value isFirst, isLast;
  /// In attention, a load of the factor by which the new maximum shrinks the
  /// earlier sums. The stage of the maximum writes it.
  Expr shrinkage = nullptr;
};

class BlockEmitter {
public:
  /// Called before each unrolled run of the innermost loop, with the run's
  /// first point and its length.
  using RunHook = function_ref<void(const Point &, int64_t)>;

  BlockEmitter(KernelContext &context, Evaluator &evaluator,
               const RegisterTile &tile, ArrayRef<Walk> reduction,
               std::optional<Partial> partial);

  bool hasEveryHeight = false;

  /// `points` have their parallel loops set.
  void emit(ArrayRef<Point> points, RunHook hook = nullptr);

private:
  Values continueSums(ArrayRef<Point> points, RunHook hook);
  Values sumApart(ArrayRef<Point> points, RunHook hook);
  Values withEarlierParts(ArrayRef<Point> points, Values sums);
  Values start(ArrayRef<Point> points, bool fromIdentity);
  Values reduce(SmallVector<Point> points, ArrayRef<Walk> walks, Values sums,
                RunHook hook);
  Values reduceInChunks(ArrayRef<Point> points, ArrayRef<Walk> walks,
                        int64_t chunk, Values sums, RunHook hook);
  Values reduceGroup(ArrayRef<Point> points, ArrayRef<Walk> walks, Values sums,
                     RunHook hook);
  Values reduceInnermost(ArrayRef<Point> points, const Walk &walk, Values sums,
                         RunHook hook);
  Values reduceAcrossLanes(ArrayRef<Point> points, const Walk &walk,
                           Values sums);
  std::optional<int64_t> chunkFor(ArrayRef<Walk> walks) const;
  Values multiplyAdd(ArrayRef<Point> points, ValueRange sums);
  Values update(ArrayRef<Point> points, ValueRange sums);
  Value combine(Value a, Value b);
  Values combine(ValueRange a, ValueRange b);
  Value combineLanes(Values vectors);
  void finish(ArrayRef<Point> points, ValueRange sums);
  void storeWindow(const Point &point);
  void store(const Store &store, const Point &point, Value value);
  /// Takes the points op by op in turn, so that their latencies overlap.
  Values evaluateTogether(Expr root, ArrayRef<Point> points, ValueRange sums);

  KernelContext &context;
  Emitter &e;
  Evaluator &evaluator;
  const Stage &stage;
  const RegisterTile &tile;
  ArrayRef<Walk> walks;
  std::optional<Partial> partial;
  std::optional<Reduction> reduction;
  /// The vector loop belongs to the reduction.
  bool acrossLanes;
  Expr groupScale;
};

} // namespace tw
