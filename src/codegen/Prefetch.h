/// Asks for memory before a register tile needs it.
#pragma once

#include "codegen/Block.h"

namespace tw {

/// Where a register tile lies among a nest's rows and columns.
struct Position {
  Index row;
  int64_t height;
  Index column;
  ArrayRef<Lanes> vectors;
};

/// In elements, for `indices` that are given at a stage's own loops.
Index addressAt(KernelContext &context, TensorId tensor,
                ArrayRef<Index> indices, const Point &point);

/// Whether the tensor is larger than that many second caches. Beyond a quarter
/// of one, it cannot be counted on to lie there.
bool isFarAway(KernelContext &context, TensorId id, double secondCaches = 0.25);

struct Prefetcher {
  KernelContext &context;
  Evaluator &evaluator;
  const RegisterTile &registers;
  const Box &tile;
  ArrayRef<Stream> streams;
  ArrayRef<unsigned> outerLoops;
  const Walk &rows;
  ArrayRef<Walk> reduction;
  Emitter &e = context.emitter;
  const Stage &stage = evaluator.stage;

  /// Emits one register tile, with its prefetches. `panelStays` says that the
  /// next has the same columns.
  void emitAround(BlockEmitter &block, ArrayRef<Point> points,
                  const Position &at, bool panelStays);

private:
  Index weightAt(const Point &point) const;
  void prefetchLines(TensorId id, ArrayRef<Index> indices,
                     ArrayRef<Point> points, size_t vectors, bool isWrite,
                     const Index &ahead);
  void prefetch(TensorId id, ArrayRef<Index> indices, ArrayRef<Point> points,
                size_t vectors, bool isWrite, const Index &ahead = 0);
  SmallVector<Expr> epilogueAccesses() const;
  void prefetchEpilogue(ArrayRef<Point> points, size_t vectors);
  bool spreadsEpilogue(size_t points) const;
  void prefetchStreams(ArrayRef<Point> points, size_t vectors);
  void prefetchNextRow(ArrayRef<Point> points, size_t vectors);
  void prefetchTransposed(ArrayRef<Point> points, size_t vectors);
  void prefetchPlanes(const Point &corner);
  void prefetchPoints(const Point &point);
  void prefetchNextPanel(const Point &start, const Point &now, int64_t steps,
                         const Position &at);
  void prefetchLaterRows(const Point &start, const Point &now, int64_t steps,
                         const Position &at);
  bool streamsFromMemory(TensorId id) const;
  void prefetchAlongPanels(ArrayRef<Point> points, const Point &now,
                           int64_t steps);
};

} // namespace tw
