/// Finds the runs of ops that graphs can express, and puts a call in the place
/// of each.
#pragma once

#include "graph/Graph.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace tw {

/// A function on buffers and scalars that has no body yet, and what it does.
struct Outlined {
  func::FuncOp function;
  std::unique_ptr<Graph> graph;
  /// Per scalar parameter of the graph, the function's argument.
  SmallVector<unsigned> parameters;
  /// Whether each call of the program calls it once.
  bool runsOnce = false;
};

struct Outlines {
  std::vector<Outlined> graphs;
  llvm::StringMap<unsigned> namesUsed;
};

/// `isEntry` promises that the function's buffer arguments do not overlap.
void outlineGraphs(func::FuncOp function, bool isEntry, Outlines &outlines);

} // namespace tw
