#include "rewrite/Simplify.h"
#include "graph/Reduction.h"
#include "graph/Scan.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "rewrite/Constants.h"
#include "rewrite/Reshapes.h"
#include "llvm/ADT/StringMap.h"

namespace tw {
namespace {

/// Larger bodies spill registers, and make a long chain quadratic to compile.
constexpr size_t maxBodyNodes = 160;
/// An epilogue is emitted once per register of its tile.
constexpr size_t maxEpilogueNodes = 48;
constexpr size_t maxIndexVariables = 128;

SmallVector<Expr> readsOf(const Stage &stage, TensorId tensor) {
  return llvm::filter_to_vector(stage.reads(),
                                [&](Expr read) { return read->id == tensor; });
}

bool isPlainLoad(Expr expr) {
  return expr->kind == ExprNode::Load && !expr->isGuarded();
}

size_t variablesIn(ArrayRef<Index> indices) {
  size_t count = 0;
  for (const Index &index : indices)
    index.forEachVariable([&](int) { ++count; });
  return count;
}

/// Views, broadcasts, constants and simple masks cost nothing to repeat.
bool isFree(Expr value) {
  SmallVector<Expr> nodes = nodesOf(value);
  if (nodes.size() <= 8 && llvm::none_of(nodes, [](Expr node) {
        return node->readsTensor() ||
               (node->op && node->op->getDialectNamespace() == "math");
      }))
    return true;
  // Widened, the elements would take longer to store and fetch than to convert.
  if (value->is<arith::ExtFOp>())
    value = value->operands[0];
  return isPlainLoad(value) && variablesIn(value->indices) <= 24;
}

/// Reshapes of transposes of reshapes would nest their divisions without end.
bool indicesStaySmall(Expr value, ArrayRef<Expr> reads) {
  size_t inner = 0, outer = 0;
  for (Expr node : nodesOf(value))
    inner = std::max(inner, variablesIn(node->indices));
  for (Expr read : reads)
    for (const Index &index : read->indices)
      outer = std::max(outer, variablesIn(index));
  return inner * outer <= maxIndexVariables;
}

/// Whether `read` is evaluated no more often than its tensor has elements.
bool readsOnce(const Graph &graph, const Stage &stage, Expr read) {
  bool inReduction =
      llvm::any_of(stage.accumulators, [&](const Accumulator &a) {
        return llvm::is_contained(nodesOf(a.update), read);
      });
  ArrayRef<Index> loops = inReduction ? stage.extents : stage.parallelExtents();
  return !stage.storesWindow() &&
         graph.typicalVolume(loops) <=
             graph.typicalVolume(graph.tensors[read->id].shape);
}

/// Whether a convolution would no longer be one if it read `value` for `read`,
/// as with an image that repeats its pixels or wraps around.
bool bendsWindow(const Stage &stage, Expr read, Expr value) {
  if (!matchContraction(stage) || !slidingLoad(stage, read))
    return false;
  for (Expr node : nodesOf(value))
    for (const Index &inner : node->indices) {
      Index index = atLoops(inner, read->indices).recombine();
      auto isUsed = [&](unsigned loop) { return index.uses(loop); };
      auto isBent = [&](unsigned loop) { return !index.coefficientOf(loop); };
      if (llvm::any_of(llvm::seq(stage.parallelLoops), isUsed) &&
          llvm::any_of(
              llvm::seq<unsigned>(stage.parallelLoops, stage.extents.size()),
              isBent))
        return true;
    }
  return false;
}

void prependSources(Stage &stage, const Stage &earlier) {
  if (stage.sources.empty() && !earlier.sources.empty())
    stage.name = earlier.name;
  // A shared constant or a diamond arrives more than once.
  std::vector<SourceOp> merged = earlier.sources;
  llvm::erase_if(merged, [&](const SourceOp &op) {
    return llvm::is_contained(stage.sources, op);
  });
  stage.sources.insert(stage.sources.begin(), merged.begin(), merged.end());
}

bool widensKnown(const Graph &graph, const Stage &stage) {
  Expr value = stage.stores[0].value;
  return graph.isKnown(value) && narrowCore(graph, stage, value) != value;
}

/// A gather from a widened table becomes one from the narrow table.
bool tryWidenAfterGather(Graph &graph, const Stage &producer, Stage &consumer) {
  Expr value = producer.stores[0].value,
       core = narrowCore(graph, producer, value);
  if (core == value || !graph.isKnown(value) || !isPlainLoad(core) ||
      producer.reads().size() != 1 || core->indices != producer.loops() ||
      graph.tensors[core->id].shape != producer.extents ||
      contains(value, ExprNode::Position))
    return false;
  graph.rewrite(consumer, [&](Expr, ExprNode &node) -> Expr {
    if (node.kind != ExprNode::Gather || node.id != producer.result)
      return nullptr;
    node.id = core->id, node.type = core->type;
    return graph.pool.replace(value, core, graph.pool.intern(node));
  });
  return true;
}

bool tryInline(Graph &graph, const Stage &producer, Stage &consumer,
               bool isOnlyReader) {
  Expr value = producer.stores[0].value;
  SmallVector<Expr> reads = readsOf(consumer, producer.result);
  if (llvm::all_of(reads,
                   [](Expr read) { return read->kind == ExprNode::Gather; }))
    return tryWidenAfterGather(graph, producer, consumer);
  if (!llvm::all_of(reads, isPlainLoad) || consumer.standsAlone ||
      !indicesStaySmall(value, reads) || bendsWindow(consumer, reads[0], value))
    return false;
  if (!isFree(value)) {
    bool becomesKnown = graph.isKnown(value);
    // Stored for all its readers, it would be stored wide.
    isOnlyReader |= widensKnown(graph, producer);
    if (!isOnlyReader || reads.size() != 1 ||
        !(becomesKnown || readsOnce(graph, consumer, reads[0])) ||
        nodesOf(value).size() + nodesOf(consumer.roots()).size() > maxBodyNodes)
      return false;
  }
  graph.rewrite(consumer, [&](Expr, ExprNode &node) -> Expr {
    bool matches = node.kind == ExprNode::Load && node.id == producer.result;
    if (!matches)
      return nullptr;
    // One reshape may undo another.
    return graph.pool.rewrite(value, [&](Expr, ExprNode &inner) -> Expr {
      for (Index &index : inner.indices)
        index = atLoops(index, node.indices).recombine();
      return nullptr;
    })[0];
  });
  prependSources(consumer, producer);
  return true;
}

/// Inlines what `select` accepts, visiting the stages in `order`.
void inlineStages(Graph &graph, auto order,
                  function_ref<bool(const Stage &)> select) {
  auto readers = graph.readers();
  for (size_t position : order) {
    const Stage &producer = graph.stages[position];
    if (producer.reduces() || producer.storesWindow() ||
        graph.tensors[producer.result].role != Tensor::Temporary ||
        !select(producer))
      continue;
    SmallVector<TensorId> operands = producer.tensorsRead();
    SmallVector<unsigned, 2> &users = readers[producer.result];
    bool isOnlyReader = users.size() == 1;
    llvm::erase_if(users, [&](unsigned user) {
      if (!tryInline(graph, producer, graph.stages[user], isOnlyReader))
        return false;
      for (TensorId operand : operands)
        if (!llvm::is_contained(readers[operand], user))
          readers[operand].push_back(user);
      return true;
    });
    if (users.empty())
      for (TensorId operand : operands)
        llvm::erase(readers[operand], position);
  }
  removeDeadStages(graph);
}

/// Whether `consumer` reads every element of `producer` exactly once. A scan
/// may be read backwards, unless a saved schedule keeps the two apart.
bool isPermutation(const Graph &graph, const Stage &producer,
                   const Stage &consumer, Expr read) {
  SmallVector<bool> taken(consumer.extents.size());
  for (auto [dimension, index, extent] :
       llvm::enumerate(read->indices, producer.parallelExtents())) {
    if (extent == 1)
      continue;
    std::optional<int> loop = index.asVariable();
    if (!loop && dimension == scanLoop(producer) &&
        !graph.named.contains(consumer.name))
      loop = (extent - 1 - index).asVariable();
    if (!loop || *loop < 0 || taken[*loop] || consumer.extents[*loop] != extent)
      return false;
    taken[*loop] = true;
  }
  return llvm::all_of(llvm::zip_equal(taken, consumer.extents), [](auto pair) {
    return std::get<0>(pair) || std::get<1>(pair) == 1;
  });
}

bool tryEpilogue(Graph &graph, const Stage &producer, Stage &consumer) {
  SmallVector<Expr> reads = readsOf(consumer, producer.result);
  if (consumer.reduces() || consumer.storesWindow() || reads.size() != 1 ||
      !isPlainLoad(reads[0]) ||
      !isPermutation(graph, producer, consumer, reads[0]) ||
      nodesOf({consumer.stores[0].value, producer.stores[0].value}).size() >
          maxEpilogueNodes)
    return false;
  SmallVector<Index, 4> loops = reads[0]->indices;
  for (const Index &extent : producer.reductionExtents()) {
    consumer.extents.push_back(extent);
    loops.push_back(consumer.loop(consumer.extents.size() - 1));
  }
  ExprPool &pool = graph.pool;
  for (const Accumulator &accumulator : producer.accumulators)
    consumer.accumulators.push_back({pool.atLoops(accumulator.init, loops),
                                     pool.atLoops(accumulator.update, loops)});
  Expr &value = consumer.stores[0].value;
  value = pool.replace(value, reads[0],
                       pool.atLoops(producer.stores[0].value, loops));
  prependSources(consumer, producer);
  consumer.name = producer.name;
  return true;
}

/// Lets the producer of a value that is both returned and read write the
/// output itself.
void forwardOutputs(Graph &graph) {
  llvm::erase_if(graph.stages, [&](const Stage &copy) {
    Expr value = copy.stores[0].value;
    Tensor &output = graph.tensors[copy.result];
    if (output.role != Tensor::Output || copy.reduces() ||
        !isPlainLoad(value) ||
        ArrayRef(value->indices) != ArrayRef(copy.stores[0].indices))
      return false;
    Tensor &source = graph.tensors[value->id];
    if (source.role != Tensor::Temporary || source.shape != output.shape)
      return false;
    source = output;
    return true;
  });
}

} // namespace

void removeDeadStages(Graph &graph) {
  std::vector<bool> live(graph.tensors.size());
  for (const Stage &stage : llvm::reverse(graph.stages)) {
    const Tensor &result = graph.tensors[stage.result];
    if (result.role == Tensor::Output ||
        (result.role == Tensor::Part && live[result.whole]))
      live[stage.result] = true;
    if (live[stage.result])
      for (Expr read : stage.reads())
        live[read->id] = true;
  }
  llvm::erase_if(graph.stages,
                 [&](const Stage &stage) { return !live[stage.result]; });
}

void inlineProducers(Graph &graph) {
  removeDeadStages(graph);
  // Views, unpackings and widenings go first, so that they hide no reader or
  // narrow weight. The rest go last to first, so that a diamond has closed when
  // the turn of its top comes.
  inlineStages(graph, llvm::seq(graph.stages.size()), [&](const Stage &stage) {
    Expr value = stage.stores[0].value;
    return isFree(value) || widensKnown(graph, stage) ||
           (value->is<arith::ShRUIOp, arith::ShRSIOp, arith::AndIOp>() &&
            graph.isKnown(value));
  });
  inlineStages(graph, llvm::reverse(llvm::seq(graph.stages.size())),
               [](const Stage &) { return true; });
}

void fuseEpilogues(Graph &graph) {
  auto readers = graph.readers();
  auto fuses = [&](const Stage &producer, Stage &consumer) {
    auto fuse = [&](Stage &stage) {
      return tryEpilogue(graph, producer, stage);
    };
    return fuse(consumer) || (!graph.named.contains(consumer.name) &&
                              splitOutput(graph, consumer, readers, fuse));
  };
  for (const Stage &producer : llvm::reverse(graph.stages))
    if (producer.reduces() &&
        graph.tensors[producer.result].role == Tensor::Temporary &&
        readers[producer.result].size() == 1 &&
        fuses(producer, graph.stages[readers[producer.result][0]]))
      for (TensorId operand : producer.tensorsRead())
        llvm::replace(readers[operand],
                      unsigned(&producer - graph.stages.data()),
                      readers[producer.result][0]);
  removeDeadStages(graph);
  forwardOutputs(graph);
  splitOutputRows(graph);
}

void makeNamesUnique(Graph &graph) {
  llvm::StringMap<unsigned> uses;
  for (Stage &stage : graph.stages)
    if (unsigned earlier = uses[stage.name]++)
      stage.name += std::to_string(earlier + 1);
}

Stage detachOutput(Graph &graph, Stage &stage) {
  TensorId output = stage.result;
  const Tensor &tensor = graph.tensors[output];
  stage.result = graph.addTensor(tensor.element, tensor.shape);
  Stage copy =
      graph.makeHelper(stage, "store", tensor.shape, [&](ArrayRef<Index> at) {
        return graph.load(stage.result, at);
      });
  copy.result = output;
  return copy;
}

void protectOverwrittenInputs(Graph &graph) {
  auto readers = graph.readers();
  std::vector<Stage> copies;
  for (auto [position, stage] : llvm::enumerate(graph.stages)) {
    TensorId output = stage.result;
    std::optional<TensorId> input = graph.tensors[output].overwrites;
    if (!input || readers[*input].empty())
      continue;
    Expr own = graph.load(*input, stage.stores[0].indices);
    bool safe = readers[*input].size() == 1 &&
                readsOf(stage, *input) == SmallVector<Expr>{own} &&
                llvm::none_of(stage.accumulators, [&](const Accumulator &a) {
                  return llvm::is_contained(nodesOf(a.update), own);
                });
    if (safe)
      continue;
    copies.push_back(detachOutput(graph, stage));
    copies.back().standsAlone = true;
    for (unsigned reader : readers[output])
      graph.rewrite(graph.stages[reader], [&](Expr, ExprNode &node) -> Expr {
        if (node.readsTensor() && node.id == output)
          node.id = stage.result;
        return nullptr;
      });
  }
  llvm::append_range(graph.stages, copies);
}

} // namespace tw
