#include "graph/Graph.h"
#include "mlir/IR/BuiltinTypes.h"

namespace tw {

bool isStatic(ArrayRef<Index> extents) {
  return llvm::all_of(extents,
                      [](const Index &extent) { return extent.constant(); });
}

int64_t Tensor::elementBytes() const { return storageBytes(element); }

Index Stage::loop(unsigned i) const {
  return extents[i] == 1 ? Index(0) : Index::counter(i, extents[i]);
}

SmallVector<Index, 4> Stage::loops() const {
  SmallVector<Index, 4> point;
  for (unsigned i = 0; i < extents.size(); ++i)
    point.push_back(loop(i));
  return point;
}

SmallVector<Index, 4> Stage::parallelPoint() const {
  SmallVector<Index, 4> point = loops();
  point.truncate(parallelLoops);
  return point;
}

bool Stage::isClipped(ArrayRef<Index> indices) const {
  return overhangs && llvm::any_of(indices, [](const Index &index) {
           return !index.constant() && !index.asVariable();
         });
}

SmallVector<Expr> Stage::roots() const {
  SmallVector<Expr> all;
  for (const Accumulator &accumulator : accumulators)
    all.append({accumulator.init, accumulator.update});
  for (const Store &store : stores)
    all.push_back(store.value);
  return all;
}

void Stage::setRoots(ArrayRef<Expr> roots) {
  for (Accumulator &accumulator : accumulators) {
    accumulator.init = roots.consume_front();
    accumulator.update = roots.consume_front();
  }
  for (Store &store : stores)
    store.value = roots.consume_front();
}

SmallVector<Expr> Stage::reads() const {
  return llvm::filter_to_vector(nodesOf(roots()),
                                [](Expr node) { return node->readsTensor(); });
}

SmallVector<TensorId> Stage::tensorsRead() const {
  SmallVector<TensorId> ids;
  for (Expr read : reads())
    if (!llvm::is_contained(ids, read->id))
      ids.push_back(read->id);
  return ids;
}

TensorId Graph::addTensor(Type element, ArrayRef<Index> shape) {
  tensors.push_back({Tensor::Temporary, element, SmallVector<Index, 4>(shape),
                     Layout::rowMajor(shape)});
  return tensors.size() - 1;
}

void Graph::makePart(const Stage &stage, TensorId whole,
                     ArrayRef<Index> corner) {
  Tensor &part = tensors[stage.result];
  part.role = Tensor::Part;
  part.layout = tensors[whole].layout;
  part.whole = whole;
  part.corner.assign(corner.begin(), corner.end());
}

Expr Graph::load(TensorId tensor, ArrayRef<Index> indices, Expr outside) {
  return pool.load(tensors[tensor].element, tensor, indices, outside);
}

Stage Graph::makeStage(ArrayRef<Index> shape,
                       function_ref<Expr(ArrayRef<Index>)> value) {
  Stage stage{SmallVector<Index, 4>(shape), unsigned(shape.size())};
  SmallVector<Index, 4> point = stage.loops();
  stage.stores.push_back({point, value(point)});
  stage.result = addTensor(stage.stores[0].value->type, shape);
  return stage;
}

Stage Graph::makeHelper(const Stage &owner, StringRef role,
                        ArrayRef<Index> shape,
                        function_ref<Expr(ArrayRef<Index>)> value) {
  Stage stage = makeStage(shape, value);
  stage.name = owner.name + "." + role.str();
  stage.sources = owner.sources;
  stage.isAdded = true;
  if (isStatic(shape) && isKnown(stage.stores[0].value))
    tensors[stage.result].role = Tensor::Folded;
  return stage;
}

void Graph::rewrite(Stage &stage, function_ref<Expr(Expr, ExprNode &)> change) {
  stage.setRoots(pool.rewrite(stage.roots(), change));
}

void Graph::expandStages(
    function_ref<void(Stage &, std::vector<Stage> &)> visit) {
  for (Stage &stage : std::exchange(stages, {})) {
    visit(stage, stages);
    stages.push_back(std::move(stage));
  }
}

bool Graph::readsOnlyKnown(ArrayRef<Expr> roots) const {
  return llvm::all_of(nodesOf(roots), [&](Expr node) {
    bool isStatic = true;
    for (const Index &index : node->indices)
      index.forEachVariable([&](int id) { isStatic &= id >= 0; });
    return isStatic && node->kind != ExprNode::Parameter &&
           node->kind != ExprNode::Checked &&
           (!node->readsTensor() || tensors[node->id].isKnown());
  });
}

bool Graph::isKnown(Expr expr) const {
  return readsOnlyKnown(expr) && contains(expr, ExprNode::Load) &&
         !contains(expr, ExprNode::Accumulator);
}

int64_t Graph::typical(const Index &index, Regime regime) const {
  bool followsArguments = true;
  int64_t value = index.evaluate([&](int id) {
    followsArguments &= symbols[-1 - id].origin.has_value();
    return symbols[-1 - id].sizes[regime];
  });
  if (index.constant())
    return value;
  if (followsArguments)
    return std::max<int64_t>(value, 1);
  // A ragged tile's extent is usually its bound, whatever its offset.
  int64_t bound = index.bounds().high;
  constexpr int64_t largestTile = 1 << 12;
  return bound <= largestTile ? bound : value > 0 ? value : 64;
}

double Graph::typicalVolume(ArrayRef<Index> extents, Regime regime) const {
  double volume = 1;
  for (const Index &extent : extents)
    volume *= typical(extent, regime);
  return volume;
}

std::optional<int64_t>
Graph::valueAt(const Index &index,
               ArrayRef<std::vector<int64_t>> shapes) const {
  return index
      .substitute([&](int id) -> std::optional<Index> {
        const auto &origin = symbols[-1 - id].origin;
        if (!origin || origin->first >= shapes.size())
          return std::nullopt;
        return shapes[origin->first][origin->second];
      })
      .constant();
}

std::vector<SmallVector<unsigned, 2>> Graph::readers() const {
  std::vector<SmallVector<unsigned, 2>> found(tensors.size());
  for (auto [position, stage] : llvm::enumerate(stages))
    for (TensorId tensor : stage.tensorsRead())
      found[tensor].push_back(position);
  return found;
}

SmallVector<unsigned> loopsUsed(const Stage &stage, Expr expr) {
  SmallVector<bool> used(stage.extents.size());
  for (Expr node : nodesOf(expr))
    for (const Index &index : node->indices)
      index.forEachVariable([&](int id) {
        if (id >= 0)
          used[id] = true;
      });
  SmallVector<unsigned> loops;
  for (unsigned loop = 0; loop < used.size(); ++loop)
    if (used[loop])
      loops.push_back(loop);
  return loops;
}

} // namespace tw
