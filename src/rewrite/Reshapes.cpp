#include "rewrite/Reshapes.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"

namespace tw {
namespace {

/// Shorter loops would leave the lanes of a vector idle.
constexpr int64_t minInnermostTrips = 8;
constexpr size_t maxLoops = 12;

/// Calls `visit` with the dividend and the divisor of each division.
void forEachDivision(const Index &index,
                     function_ref<void(const Index &, const Index &)> visit) {
  for (const Index::Term &term : index.terms())
    for (const auto &atom : term.atoms) {
      if (atom->kind == Atom::FloorDiv || atom->kind == Atom::Mod)
        visit(atom->left, atom->right);
      forEachDivision(atom->left, visit);
    }
}

void splitLoop(Graph &graph, Stage &stage, unsigned loop, int64_t inner) {
  stage.extents[loop] = floorDiv(stage.extents[loop], inner);
  stage.extents.insert(stage.extents.begin() + loop + 1, inner);
  stage.parallelLoops += loop < stage.parallelLoops;
  SmallVector<Index, 4> old = stage.loops();
  old[loop] = old[loop] * inner + old[loop + 1];
  old.erase(old.begin() + loop + 1);
  graph.rewrite(stage, [&](Expr, ExprNode &node) -> Expr {
    for (Index &index : node.indices)
      index = atLoops(index, old);
    return nullptr;
  });
}

/// Gives the result the shape of the stage's parallel loops.
void reshapeResult(Graph &graph, Stage &stage) {
  stage.stores[0].indices = stage.parallelPoint();
  Tensor &result = graph.tensors[stage.result];
  result.shape.assign(stage.parallelExtents().begin(),
                      stage.parallelExtents().end());
  result.layout = Layout::rowMajor(result.shape);
}

/// Fails unless the arguments that move with the last parallel loop go on along
/// `outer`. That loop stays, with one trip.
bool joinLastLoops(Graph &graph, Stage &stage, unsigned outer) {
  unsigned inner = stage.parallelLoops - 1;
  if (!stage.extents[inner].constant() || !stage.extents[outer].constant())
    return false;
  Stage joined = stage;
  joined.extents[inner] = stage.extents[inner] * stage.extents[outer];
  joined.extents[outer] = 1;
  SmallVector<Index, 4> old = joined.loops();
  old[outer] = floorDiv(joined.loop(inner), stage.extents[inner]);
  old[inner] = mod(joined.loop(inner), stage.extents[inner]);
  graph.rewrite(joined, [&](Expr, ExprNode &node) -> Expr {
    for (Index &index : node.indices)
      index = atLoops(index, old);
    return nullptr;
  });
  for (Expr node : nodesOf(joined.roots()))
    if (llvm::any_of(node->indices,
                     [&](const Index &index) { return index.uses(inner); }) &&
        (node->kind != ExprNode::Load || node->isGuarded() ||
         graph.tensors[node->id].role != Tensor::Input ||
         graph.tensors[node->id]
                 .layout.address(node->indices)
                 .coefficientOf(inner) != Index(1)))
      return false;
  stage = joined;
  reshapeResult(graph, stage);
  return true;
}

/// The loops that `reads` divide, each with its divisor.
SmallVector<std::pair<unsigned, int64_t>> dividedLoops(ArrayRef<Expr> reads) {
  SmallVector<std::pair<unsigned, int64_t>> divided;
  for (Expr read : reads)
    for (const Index &index : read->indices)
      forEachDivision(index, [&](const Index &dividend, const Index &divisor) {
        if (dividend.asVariable().value_or(-1) >= 0 && divisor.constant())
          divided.emplace_back(*dividend.asVariable(), *divisor.constant());
      });
  return divided;
}

/// Whether a result may take another shape: its memory is dense, and nothing in
/// the graph reads it.
bool isFreeOutput(const Graph &graph, TensorId id,
                  ArrayRef<SmallVector<unsigned, 2>> readers) {
  const Tensor &result = graph.tensors[id];
  return result.role == Tensor::Output && readers[id].empty() &&
         (!result.overwrites || readers[*result.overwrites].empty()) &&
         result.layout.strides == Layout::rowMajor(result.shape).strides;
}

class Splitter {
public:
  explicit Splitter(Graph &graph) : graph(graph), readers(graph.readers()) {}

  bool splitOne(Stage &stage) {
    for (auto [loop, inner] : dividedLoops(stage.reads()))
      if (canSplit(stage, loop, inner) && !isBetterWhole(stage, loop)) {
        split(stage, loop, inner);
        return true;
      }
    return false;
  }

private:
  /// Whether `read` is no harder to follow once its tensor is split.
  static bool staysSimple(Expr read, unsigned dimension, int64_t inner) {
    if (read->kind != ExprNode::Load || read->isGuarded())
      return false;
    const Index &index = read->indices[dimension];
    int added = 0;
    forEachDivision(floorDiv(index, inner),
                    [&](const Index &, const Index &) { ++added; });
    forEachDivision(mod(index, inner),
                    [&](const Index &, const Index &) { ++added; });
    forEachDivision(index, [&](const Index &, const Index &) { --added; });
    return index.asVariable() || added <= 0;
  }

  /// Whether a factor's one loop would leave no piece as wide as a register
  /// tile, though the factor can be read along the whole.
  bool isBetterWhole(const Stage &stage, unsigned loop) const {
    constexpr int64_t oneVector = 16, tileWidth = 64;
    std::optional<int64_t> extent = stage.extents[loop].constant();
    std::optional<Contraction> product = matchContraction(stage);
    if (extent <= oneVector || !product || graph.named.contains(stage.name) ||
        !llvm::is_contained(product->ownLoops, SmallVector<unsigned>{loop}))
      return false;
    // Constants are packed along any piece, and arguments lie along the last.
    std::set<int64_t> cuts;
    for (Expr read : stage.reads())
      for (auto [divided, inner] : dividedLoops(read)) {
        const Tensor &tensor = graph.tensors[read->id];
        if (divided != loop)
          continue;
        if (tensor.isKnown())
          cuts.insert({inner, *extent});
        else if (inner >= tileWidth || tensor.role != Tensor::Input ||
                 tensor.layout.address(read->indices)
                         .recombine()
                         .coefficientOf(loop) != Index(1))
          return false;
      }
    int64_t last = 1;
    return llvm::all_of(cuts, [&](int64_t cut) {
      return cut / std::exchange(last, cut) < tileWidth;
    });
  }

  bool canSplit(const Stage &stage, unsigned loop, int64_t inner) const {
    bool isInnermost =
        loop + 1 == stage.parallelLoops || loop + 1 == stage.extents.size();
    if (mod(stage.extents[loop], inner) != 0 || stage.extents[loop] == 0 ||
        stage.extents.size() >= maxLoops || stage.storesWindow() ||
        scanLoop(stage) == loop || (isInnermost && inner < minInnermostTrips))
      return false;
    if (loop >= stage.parallelLoops)
      return true;
    return graph.tensors[stage.result].role == Tensor::Temporary &&
           llvm::all_of(readers[stage.result], [&](unsigned reader) {
             return llvm::all_of(graph.stages[reader].reads(), [&](Expr read) {
               return read->id != stage.result ||
                      staysSimple(read, loop, inner);
             });
           });
  }

  void split(Stage &stage, unsigned loop, int64_t inner) {
    bool isParallel = loop < stage.parallelLoops;
    splitLoop(graph, stage, loop, inner);
    if (!isParallel)
      return;

    reshapeResult(graph, stage);
    for (unsigned reader : readers[stage.result])
      graph.rewrite(graph.stages[reader], [&](Expr, ExprNode &node) -> Expr {
        if (node.kind == ExprNode::Load && node.id == stage.result) {
          node.indices.insert(node.indices.begin() + loop + 1,
                              mod(node.indices[loop], inner));
          node.indices[loop] = floorDiv(node.indices[loop], inner);
        }
        return nullptr;
      });
  }

  Graph &graph;
  std::vector<SmallVector<unsigned, 2>> readers;
};

} // namespace

void splitReduction(Graph &graph, Stage &stage, unsigned loop, int64_t inner) {
  splitLoop(graph, stage, loop, inner);
}

bool splitOutput(Graph &graph, Stage &stage,
                 ArrayRef<SmallVector<unsigned, 2>> readers,
                 function_ref<bool(Stage &)> accept) {
  if (!isFreeOutput(graph, stage.result, readers) || stage.reduces() ||
      stage.storesWindow())
    return false;
  Stage split = stage;
  while (split.extents.size() < maxLoops) {
    auto divided = dividedLoops(split.reads());
    if (divided.empty())
      break;
    auto [loop, inner] = divided.front();
    if (mod(split.extents[loop], inner) != 0 || split.extents[loop] == 0)
      return false;
    splitLoop(graph, split, loop, inner);
  }
  if (split.extents.size() == stage.extents.size() || !accept(split))
    return false;
  stage = split;
  reshapeResult(graph, stage);
  return true;
}

void splitOutputRows(Graph &graph) {
  auto readers = graph.readers();
  for (Stage &stage : graph.stages) {
    // Where a source lies along a piece, its lines can be transposed whole.
    auto liesAlongPiece = [&](const Stage &split) {
      return llvm::any_of(split.reads(), [&](Expr read) {
        if (read->kind != ExprNode::Load)
          return false;
        Index address = graph.tensors[read->id].layout.address(read->indices);
        unsigned last = split.extents.size() - 1;
        return llvm::any_of(llvm::seq(last), [&](unsigned loop) {
          return split.extents[loop].constant() > 2 &&
                 address.coefficientOf(loop) == Index(1) &&
                 address.coefficientOf(last) == split.extents[loop];
        });
      });
    };
    auto pays = [&](const Stage &split) {
      return split.extents.back() == stage.extents.back()
                 ? liesAlongPiece(split)
                 : split.extents.back().constant() >= 2 * minInnermostTrips;
    };
    // The name tells a saved schedule which loops it tiles.
    if (!graph.named.contains(stage.name) &&
        splitOutput(graph, stage, readers, pays))
      stage.name += ".pieces";
  }
}

void joinPixels(Graph &graph) {
  auto readers = graph.readers();
  for (Stage &stage : graph.stages) {
    std::optional<Contraction> product = matchContraction(stage);
    if (!product || !isFreeOutput(graph, stage.result, readers) ||
        stage.storesWindow() ||
        slidingLoad(stage, stage.accumulators[0].update))
      continue;
    for (int outer = int(stage.parallelLoops) - 2;
         outer >= 0 &&
         (stage.extents[outer] == 1 || joinLastLoops(graph, stage, outer));)
      --outer;
  }
}

void splitReshapedLoops(Graph &graph) {
  Splitter splitter(graph);
  for (Stage &stage : graph.stages)
    while (splitter.splitOne(stage)) {
    }
}

} // namespace tw
