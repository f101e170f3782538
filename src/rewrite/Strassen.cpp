#include "rewrite/Strassen.h"
#include "graph/Reduction.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tw {
namespace {

using namespace arith;

constexpr int products = 7, quarters = 4;
/// Columns that stay together: the widest register tile.
constexpr int64_t panel = 64;
/// Per product, the sign of each quarter of a matrix, row by row.
using Signs = std::array<std::array<int, quarters>, products>;
constexpr Signs leftSigns = {{{1, 0, 0, 1},
                              {0, 0, 1, 1},
                              {1, 0, 0, 0},
                              {0, 0, 0, 1},
                              {1, 1, 0, 0},
                              {-1, 0, 1, 0},
                              {0, 1, 0, -1}}},
                rightSigns = {{{1, 0, 0, 1},
                               {1, 0, 0, 0},
                               {0, 1, 0, -1},
                               {-1, 0, 1, 0},
                               {0, 0, 0, 1},
                               {1, 1, 0, 0},
                               {0, 0, 1, 1}}},
                resultSigns = {{{1, 0, 0, 1},
                                {0, 0, 1, -1},
                                {0, 1, 0, 1},
                                {1, 0, 1, 0},
                                {-1, 1, 0, 0},
                                {0, 0, 0, 1},
                                {1, 0, 0, 0}}};

/// The new stages keep the product's loops, by number, and get one more that
/// counts pairs of panels. Halves of the result lie close, as neighbouring rows
/// and panels, so that a tile holds all four quarters.
class Halver {
public:
  Halver(Graph &graph, Stage &source, const Halving &halving,
         std::vector<Stage> &before)
      : graph(graph), pool(graph.pool), source(source), halving(halving),
        before(before), halved(source.extents), pairLoop(halved.size()) {
    for (unsigned loop : {halving.rows, halving.columns, halving.depth})
      halved[loop] = ceilDiv(halved[loop], 2);
    Index &columns = halved[halving.columns];
    Index pairs = mod(columns, panel) == 0 ? floorDiv(columns, panel) : 1;
    if (pairs != 1)
      columns = panel;
    halved.push_back(pairs);
  }

  void run() {
    auto [left, right] = matchContraction(source)->factors;
    if (!usesVariable(left, halving.rows))
      std::swap(left, right);
    Expr rightSums =
        addSums("right", right, rightSigns, [&](auto at, int quarter) {
          Expr value =
              pool.atLoops(right, sourceLoops(at, 0, quarter % 2, quarter / 2));
          // The halves of an odd depth overlap by a term, which counts once.
          return quarter / 2
                     ? value
                     : pool.onlyBelow(at[halving.depth], secondHalf(), value);
        });
    before.back().staysWithConsumer = false;
    Expr leftSums = addSums("left", left, leftSigns, [&](auto at, int quarter) {
      return pool.atLoops(left, sourceLoops(at, quarter / 2, 0, quarter % 2));
    });
    addUp(multiply(leftSums, rightSums));
  }

private:
  Index secondHalf() const {
    return source.extents[halving.depth] - halved[halving.depth];
  }

  /// The product's own loops, for the given half of each. An odd last row pairs
  /// with itself.
  SmallVector<Index> sourceLoops(ArrayRef<Index> at, int row, int column,
                                 int depth) const {
    SmallVector<Index> own(at.drop_back());
    own[halving.rows] = at[halving.rows] * 2 + row;
    if (const Index &rows = source.extents[halving.rows];
        row && mod(rows, 2) != 0)
      own[halving.rows] = min(own[halving.rows], rows - 1);
    own[halving.columns] =
        (at[pairLoop] * 2 + column) * halved[halving.columns] +
        at[halving.columns];
    own[halving.depth] = at[halving.depth] + secondHalf() * depth;
    return own;
  }

  SmallVector<unsigned> withPairs(SmallVector<unsigned> loops) const {
    if (auto *columns = llvm::find(loops, halving.columns);
        columns != loops.end())
      loops.insert(columns, pairLoop);
    return loops;
  }

  /// Gives `stage` these further `loops`, and the values of all by number.
  SmallVector<Index> addLoops(Stage &stage, ArrayRef<unsigned> loops) const {
    SmallVector<Index> at(halved.size());
    for (unsigned loop : loops) {
      stage.extents.push_back(halved[loop]);
      at[loop] = stage.loop(stage.extents.size() - 1);
    }
    return at;
  }

  Stage helper(StringRef role) const {
    Stage stage;
    stage.name = source.name + "." + role.str();
    stage.sources = source.sources;
    stage.isAdded = stage.staysWithConsumer = true;
    return stage;
  }

  /// A load of `[product, loops...]`, with the variables of the loops' numbers
  /// and of one more.
  Expr elementOf(TensorId tensor, ArrayRef<unsigned> loops) {
    SmallVector<Index> indices{Index::variable(halved.size())};
    for (unsigned loop : loops)
      indices.push_back(Index::variable(loop));
    return graph.load(tensor, indices);
  }

  Expr elementAt(Expr element, const Index &product, SmallVector<Index> at) {
    at.push_back(product);
    return pool.atLoops(element, at);
  }

  Expr signedSum(int count, function_ref<int(int)> sign,
                 function_ref<Expr(int)> term) {
    Expr sum = nullptr;
    for (int wanted : {1, -1})
      for (int i = 0; i < count; ++i)
        if (sign(i) == wanted)
          sum = !sum         ? term(i)
                : wanted > 0 ? pool.op<AddFOp>({sum, term(i)})
                             : pool.op<SubFOp>({sum, term(i)});
    return sum;
  }

  Expr addSums(StringRef role, Expr factor, const Signs &signs,
               function_ref<Expr(ArrayRef<Index>, int)> quarterAt) {
    SmallVector<unsigned> loops = withPairs(loopsUsed(source, factor));
    Stage stage = helper(role);
    SmallVector<Index> at = addLoops(stage, loops), shape{products};
    stage.parallelLoops = loops.size();
    llvm::append_range(shape, stage.extents);
    stage.result = graph.addTensor(factor->type, shape);
    if (graph.isKnown(factor) && isStatic(shape))
      graph.tensors[stage.result].role = Tensor::Folded;
    Expr element = elementOf(stage.result, loops);
    for (int product = 0; product < products; ++product)
      stage.stores.push_back(
          {elementAt(element, product, at)->indices,
           signedSum(
               quarters, [&](int quarter) { return signs[product][quarter]; },
               [&](int quarter) { return quarterAt(at, quarter); })});
    before.push_back(std::move(stage));
    return element;
  }

  SmallVector<unsigned> parallelLoops() const {
    return withPairs(llvm::to_vector(llvm::seq(source.parallelLoops)));
  }

  Expr multiply(Expr left, Expr right) {
    Stage stage = helper("product");
    stage.extents = {products};
    SmallVector<Index> at =
        addLoops(stage, withPairs(llvm::to_vector(llvm::seq(pairLoop))));
    stage.parallelLoops = source.parallelLoops + 2;
    Expr running = pool.leaf(ExprNode::Accumulator, left->type, 0),
         term = pool.op<MulFOp>({elementAt(left, stage.loop(0), at),
                                 elementAt(right, stage.loop(0), at)});
    stage.accumulators = {
        {pool.number(left->type, 0), pool.op<AddFOp>({running, term})}};
    stage.stores = {{stage.parallelPoint(), running}};
    stage.result = graph.addTensor(left->type, stage.parallelExtents());
    return elementOf(before.emplace_back(std::move(stage)).result,
                     parallelLoops());
  }

  void addUp(Expr sums) {
    Stage stage = source;
    stage.extents.clear();
    stage.accumulators.clear();
    stage.stores.clear();
    SmallVector<Index> at = addLoops(stage, parallelLoops());
    stage.parallelLoops = stage.extents.size();
    for (int quarter = 0; quarter < quarters; ++quarter) {
      SmallVector<Index> own = sourceLoops(at, quarter / 2, quarter % 2, 0);
      Expr total = pool.op<AddFOp>(
          {signedSum(
               products,
               [&](int product) { return resultSigns[product][quarter]; },
               [&](int product) { return elementAt(sums, product, at); }),
           pool.atLoops(source.accumulators[0].init, own)});
      stage.stores.push_back(
          {llvm::map_to_vector<4>(
               source.stores[0].indices,
               [&](const Index &index) { return atLoops(index, own); }),
           pool.replace(pool.atLoops(source.stores[0].value, own),
                        matchReduction(source)->running, total)});
    }
    stage.algorithm = "strassen";
    stage.sourceFlops = 2 * graph.typicalVolume(source.extents);
    source = std::move(stage);
  }

  Graph &graph;
  ExprPool &pool;
  Stage &source;
  Halving halving;
  std::vector<Stage> &before;
  SmallVector<Index, 4> halved;
  unsigned pairLoop;
};

} // namespace

llvm::Expected<Halving> findHalving(const Graph &graph, const Stage &stage) {
  std::optional<Contraction> product = matchContraction(stage);
  if (!product || product->ownLoops[0].empty() ||
      product->ownLoops[1].empty() || stage.attention ||
      slidingLoad(stage, stage.accumulators[0].update))
    return llvm::createStringError("it is no plain product of two matrices");
  if (Type type = product->factors[0]->type; !type.isF32() && !type.isF64())
    return llvm::createStringError("it multiplies neither f32 nor f64");
  auto longest = [&](auto loops) {
    return *llvm::max_element(loops, [&](unsigned a, unsigned b) {
      return graph.typical(stage.extents[a]) < graph.typical(stage.extents[b]);
    });
  };
  // The columns lie along the result's rows.
  int side = product->ownLoops[1].back() > product->ownLoops[0].back();
  Halving halving{longest(product->ownLoops[1 - side]),
                  longest(product->ownLoops[side]),
                  longest(llvm::to_vector(llvm::seq<unsigned>(
                      stage.parallelLoops, stage.extents.size())))};
  if (!llvm::all_of(product->factors, [&](Expr factor) {
        return usesVariable(factor, halving.depth);
      }))
    return llvm::createStringError("its factors do not share their sum");
  if (mod(stage.extents[halving.columns], 2) != 0)
    return llvm::createStringError("its columns may be odd in number");
  // A row that pairs with itself would be updated twice.
  if (mod(stage.extents[halving.rows], 2) != 0 &&
      llvm::is_contained(stage.tensorsRead(),
                         graph.tensors[stage.result].overwrites))
    return llvm::createStringError(
        "it updates rows in place that may be odd in number");
  return halving;
}

void applyStrassen(Graph &graph, Stage &stage, const Halving &halving,
                   std::vector<Stage> &before) {
  Halver(graph, stage, halving, before).run();
}

} // namespace tw
