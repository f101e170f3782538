/// The dynamic extents of a graph, and what must hold between them.
#pragma once

#include "import/ExtentFacts.h"
#include <map>

namespace tw {

/// Turns index values into symbolic indices and back.
class GraphSymbols {
public:
  /// Gives the shape of a value that the graph already models, if it does.
  using ShapeLookup =
      std::function<std::optional<SmallVector<Index, 4>>(Value)>;

  GraphSymbols(Graph &graph, const ExtentFacts &facts,
               ShapeLookup modelledShape)
      : graph(graph), facts(facts), modelledShape(std::move(modelledShape)) {}

  Index of(OpFoldResult value, int depth = 32);
  SmallVector<Index, 4> of(ArrayRef<OpFoldResult> values);
  SmallVector<Index, 4> shapeOf(Value shaped);
  SmallVector<Index, 4> stridesOf(Value buffer);

  /// Both are checked when the program runs, on behalf of `op`.
  void requireEqual(const Index &a, const Index &b, Operation *op);
  void requireAtMost(const Index &a, const Index &b, Operation *op);

  /// `index` with one symbol for all of those that are required to be equal.
  Index resolve(const Index &index) const;

  Value materialize(OpBuilder &builder, Location loc, const Index &index) const;
  void emitChecks(OpBuilder &builder) const;

private:
  struct Source {
    enum Kind { Itself, Extent, Stride };
    Value value;
    Kind kind;
    unsigned dimension;
  };
  struct Check {
    Index a, b;
    bool equal;
    Location loc;
    std::string message;
  };

  Index symbol(Source source, Symbol guess, Bounds bounds = {});
  Index extentOf(Value shaped, unsigned dimension);
  void addCheck(const Index &a, const Index &b, bool equal, Operation *op);

  Graph &graph;
  const ExtentFacts &facts;
  ShapeLookup modelledShape;
  /// What was read, or emitted, so far.
  mutable DenseMap<Value, Index> integers;
  std::vector<Source> sources;
  DenseMap<std::tuple<Value, int, unsigned>, Index> known;
  std::map<int, Index> bindings;
  std::vector<Check> checks;
};

} // namespace tw
