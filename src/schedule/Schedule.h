/// Every decision about how a graph runs, as plain data.
#pragma once

#include "graph/Graph.h"

namespace tw {

/// How one stage's loops run inside a tile: `rows` by `vectors` vectors are
/// computed at once.
struct RegisterTile {
  /// May be a loop of the reduction, whose lanes are combined at the end.
  std::optional<unsigned> vectorLoop;
  int64_t lanes = 1, vectors = 1;
  /// Walked as one loop where their extents allow.
  SmallVector<unsigned, 3> rowLoops;
  int64_t rows = 1;
  /// Where the lanes run along a product's sum: one of the outer loops, of the
  /// factor that the rows share, and its trips that are taken at once.
  std::optional<unsigned> dotLoop;
  int64_t dots = 1;
  /// The remaining parallel loops, and the reduction's, outermost first.
  SmallVector<unsigned, 4> outerLoops, reductionLoops;
  /// Operands that lie along the rows are read that way, and transposed.
  bool transposes = false;
  /// For a contraction, the loads that its rows and its vectors share.
  Expr columnOperand = nullptr, rowOperand = nullptr;
  /// What one step of it takes, relative to a multiply-add of floats.
  double stepTime = 1;

  int64_t width() const { return lanes * vectors; }
};

/// A tensor, shaped like a stage's result, that the kernel's other stages
/// stream through. A stage with time to spare fetches it for them.
struct Stream {
  TensorId tensor;
  bool isWritten;
};

/// Stages that run in one loop nest, which tiles the last of them: the root.
struct Kernel {
  SmallVector<unsigned> stages;
  /// Per loop of the root; 0 leaves it whole.
  SmallVector<int64_t> tileSizes;
  /// The tiled loops, outermost first. A reduction's comes last.
  SmallVector<unsigned> order;
  /// Per stage, whether its rows are walked outside its columns.
  SmallVector<bool> rowsOutside;
  /// Whether it has enough work to wake other threads.
  bool isThreaded = false;
  double cycles = 0;
  std::vector<std::string> remarks;
  /// Per loop, what its tile is best a multiple of; 0 if it cannot be tiled.
  SmallVector<int64_t> granules;
  /// Per stage.
  std::vector<SmallVector<Stream, 0>> streams;

  /// Where extents are dynamic, each call works out this measure of its size.
  Index volume;
  /// The volumes that these tiles serve, and the least that is worth threads.
  Bounds volumes;
  int64_t threadedFrom = 0;
  /// The same stages in other tiles, for the other volumes.
  std::vector<Kernel> versions;
};

struct Schedule {
  /// Per stage.
  std::vector<RegisterTile> registerTiles;
  /// Those that compute `Folded` tensors, and those that each call runs.
  std::vector<Kernel> folding, kernels;
};

} // namespace tw
