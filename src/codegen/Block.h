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
  /// Work that goes between the steps of the innermost loop.
  struct Hooks {
    /// Called before each unrolled run, with its first point and its length.
    function_ref<void(const Point &, int64_t)> beforeRun;
    /// Called before each of `parts` even parts of the loop, with its number.
    function_ref<void(const Index &)> beforePart;
    int64_t parts;
  };

  BlockEmitter(KernelContext &context, Evaluator &evaluator,
               const RegisterTile &tile, ArrayRef<Walk> reduction,
               std::optional<Partial> partial);

  bool hasEveryHeight = false;

  /// `points` have their parallel loops set.
  void emit(ArrayRef<Point> points, const Hooks &hooks = {});

private:
  Values continueSums(ArrayRef<Point> points, const Hooks &hooks);
  Values sumApart(ArrayRef<Point> points, const Hooks &hooks);
  Values withEarlierParts(ArrayRef<Point> points, Values sums);
  Values start(ArrayRef<Point> points, bool fromIdentity);
  Values reduce(SmallVector<Point> points, ArrayRef<Walk> walks, Values sums,
                const Hooks &hooks);
  Values reduceInChunks(ArrayRef<Point> points, ArrayRef<Walk> walks,
                        int64_t chunk, Values sums, const Hooks &hooks);
  Values reduceGroup(ArrayRef<Point> points, ArrayRef<Walk> walks, Values sums,
                     const Hooks &hooks);
  Values reduceGroupOfWords(ArrayRef<Point> points, ArrayRef<Walk> walks,
                            Values sums, const Hooks &hooks);
  bool fillsAvxRegisters(ValueRange sums) const;
  Values reduceInnermost(ArrayRef<Point> points, const Walk &walk, Values sums,
                         const Hooks &hooks);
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
