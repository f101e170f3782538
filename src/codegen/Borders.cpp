#include "codegen/Borders.h"

namespace tw {
namespace {

/// Replaces each minimum, maximum and remainder by what it is in the middle of
/// the loop, and narrows the trips to those for which that holds.
class Straightener {
public:
  Straightener(const Graph &graph, const Stage &stage, unsigned loop)
      : first(0), end(stage.extents[loop]), graph(graph), loop(loop),
        middle(graph.typical(end) / 2) {}

  /// `index` as a line in the loop that stays below `extent`.
  std::optional<Index> inside(const Index &index, const Index &extent) {
    bool usesOthers = false;
    index.forEachVariable(
        [&](int id) { usesOthers |= id >= 0 && id != int(loop); });
    std::optional<Index> line = usesOthers ? std::nullopt : straight(index);
    if (line && requireAtMost(0, *line) && requireAtMost(*line + 1, extent))
      return line;
    return std::nullopt;
  }

  Index first, end;

private:
  std::optional<Index> straight(const Index &index) {
    Index line = index.constantPart();
    for (const Index::Term &term : index.terms()) {
      std::optional<Index> part = Index::of({1, term.atoms});
      if (part->uses(loop))
        part = term.atoms.size() == 1 ? straight(*term.atoms[0], *part)
                                      : std::nullopt;
      if (!part)
        return std::nullopt;
      line = line + *part * term.coefficient;
    }
    return line;
  }

  std::optional<Index> straight(const Atom &atom, const Index &whole) {
    if (atom.kind == Atom::Variable)
      return whole;
    std::optional<Index> low = straight(atom.left), high = straight(atom.right);
    if (!low || !high || atom.kind == Atom::FloorDiv)
      return std::nullopt;
    if (atom.kind == Atom::Mod) {
      int64_t period = std::max<int64_t>(inMiddle(*high), 1);
      Index rest =
          *low - *high * llvm::divideFloorSigned(inMiddle(*low), period);
      return high->uses(loop) ? std::nullopt : inside(rest, *high);
    }
    if (inMiddle(*low) > inMiddle(*high))
      std::swap(low, high);
    if (!requireAtMost(*low, *high))
      return std::nullopt;
    return atom.kind == Atom::Min ? low : high;
  }

  /// False where that is not a limit on the loop.
  bool requireAtMost(const Index &a, const Index &b) {
    Index start = (b - a).substitute(loop, 0);
    int64_t slope =
        ((b - a).substitute(loop, 1) - start).constant().value_or(0);
    if (slope > 0)
      first = max(first, ceilDiv(-start, slope));
    if (slope < 0)
      end = min(end, floorDiv(start, -slope) + 1);
    return slope != 0;
  }

  int64_t inMiddle(const Index &index) const {
    return index.evaluate([&](int id) {
      return id < 0 ? graph.symbols[-1 - id].sizes[Typical] : middle;
    });
  }

  const Graph &graph;
  unsigned loop;
  int64_t middle;
};

/// The indices of a read, unless they depend on data.
std::optional<SmallVector<Index, 4>> indicesOf(const ExprNode &read) {
  if (read.kind == ExprNode::Load)
    return read.isGuarded() ? std::nullopt : std::optional(read.indices);
  SmallVector<Index, 4> indices;
  for (Expr operand : read.operands) {
    if (operand->kind != ExprNode::Position)
      return std::nullopt;
    indices.push_back(operand->indices[0]);
  }
  return indices;
}

} // namespace

std::optional<Interior> findInterior(Graph &graph, const Stage &stage,
                                     unsigned loop) {
  if (stage.reduces() || stage.storesWindow())
    return std::nullopt;
  Interior interior{0, stage.extents[loop], stage};
  graph.rewrite(interior.stage, [&](Expr, ExprNode &node) -> Expr {
    auto indices = node.readsTensor() ? indicesOf(node) : std::nullopt;
    if (!indices)
      return nullptr;
    Straightener trips(graph, stage, loop);
    bool isGather = node.kind == ExprNode::Gather, changes = false;
    for (auto [index, extent] :
         llvm::zip_equal(*indices, graph.tensors[node.id].shape)) {
      if (!index.uses(loop) && isGather)
        index = max(min(index, extent - 1), 0);
      if (!index.uses(loop) || (!isGather && index.coefficientOf(loop)))
        continue;
      std::optional<Index> line = trips.inside(index, extent);
      if (!line)
        return nullptr;
      index = *line, changes = true;
    }
    Index first = max(interior.first, trips.first),
          end = min(interior.end, trips.end);
    // A reshape's remainder is a line too, but only for a short way.
    if (!changes ||
        2 * graph.typical(end - first) <= graph.typical(stage.extents[loop]))
      return nullptr;
    interior.first = first, interior.end = end;
    return graph.load(node.id, *indices);
  });
  if (interior.stage.roots() == stage.roots())
    return std::nullopt;
  return interior;
}

} // namespace tw
