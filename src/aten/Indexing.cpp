// Reading and writing at positions that are data.
#include "operators/Indexing.h"
#include "aten/Node.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Sorting.h"

namespace tw::aten {
namespace {

using namespace ops;

/// The elements that `x[indices]` means, as in NumPy. The indices broadcast to
/// a block of axes, which leads unless the axes that they replace are adjacent.
class Selection {
public:
  Selection(Builder &b, const Tensor &x, Field indices, bool wraps)
      : b(b), positions(x.rank()) {
    Shape block;
    SmallVector<size_t> indexed;
    for (size_t axis = 0; axis < positions.size(); ++axis)
      if (Tensor index = indices[axis].tensor()) {
        positions[axis] = checkedPositions(b, index, x.shape[axis], wraps);
        block = broadcastShapes(b, block, index.shape);
        indexed.push_back(axis);
      } else {
        shape.push_back(x.shape[axis]);
      }
    refuseUnless(!indexed.empty(), "it has no index");
    for (size_t axis : indexed)
      positions[axis] = stretch(b, positions[axis], block);
    if (indexed.back() - indexed.front() + 1 == indexed.size())
      first = indexed.front();
    count = block.size();
    shape.insert(shape.begin() + first, block.begin(), block.end());
  }

  Point sourceOf(At at) const {
    Point others = joined(at.take_front(first), at.drop_front(first + count));
    Point source;
    const Scalar *next = others.begin();
    for (const Tensor &along : positions)
      source.push_back(along ? b.readBroadcast(along, at.slice(first, count))
                             : *next++);
    return source;
  }

  Shape shape;

private:
  Builder &b;
  Tensors positions;
  size_t first = 0, count = 0;
};

/// At each point of `box` in turn, replaces an element of the node's first
/// argument, or merges it with the update by the pointwise op `merge`.
Tensor update(Node &n, ArrayRef<Index> box, function_ref<Point(At)> targetOf,
              function_ref<Scalar(At)> updateAt, Field merge) {
  Builder &b = n.b;
  Tensor x = n.at(0);
  auto valueAt = [&](At at, function_ref<Scalar()> old) {
    Scalar value = updateAt(at).to(x.element);
    return merge ? applyPointwise(merge.text(), {old(), value}) : value;
  };
  if (llvm::is_contained(box, Index(0)))
    return n.buffer ? Tensor() : x;
  if (!n.buffer)
    return forEachPoint(b, box, x, [&](At at, Builder::Carried now) {
      Point target = targetOf(at);
      Scalar value = valueAt(at, [&] { return b.read(now[0], target); });
      return Tensors{b.write(now[0], target, value)};
    })[0];

  forEachPoint(b, box, {}, [&](At at, Builder::Carried) {
    SmallVector<Value> target;
    for (Scalar coordinate : targetOf(at))
      target.push_back(b.valueOf(b.indexOf(coordinate)));
    OpBuilder builder = b.host();
    Value value = b.valueOf(valueAt(at, [&] {
      return b.wrap(x.element, memref::LoadOp::create(builder, b.location,
                                                      n.buffer, target));
    }));
    memref::StoreOp::create(builder, b.location, value, n.buffer, target);
    return Tensors();
  });
  return {};
}

Tensor index(Node &n) {
  Tensor x = n.at(0);
  Selection selection(n.b, x, n[1], n[2].flag());
  return n.b.compute(selection.shape, [&](At at) {
    return n.b.read(x, selection.sourceOf(at));
  });
}

Tensor indexPut(Node &n) {
  Selection selection(n.b, n.at(0), n[1], n[2].flag());
  Tensor updates = stretch(n.b, n.at(3), selection.shape);
  return update(
      n, selection.shape, [&](At at) { return selection.sourceOf(at); },
      [&](At at) { return n.b.readBroadcast(updates, at); }, n[4]);
}

/// The node's second and third arguments are an axis and the indices.
Tensor positionsAlongAxis(Node &n) {
  Tensor x = n.at(0), indices = n.at(2);
  int64_t axis = x.axis(n[1].integer());
  refuseUnless(indices.rank() == x.rank(),
               "its indices and its data differ in rank");
  for (int64_t other = 0; other < x.rank(); ++other)
    if (other != axis)
      n.b.requireAtMost(indices.shape[other], x.shape[other],
                        "its indices are larger than its data");
  return checkedPositions(n.b, indices, x.shape[axis], /*wraps=*/false);
}

Tensor gatherAlong(Node &n) {
  Tensor x = n.at(0), positions = positionsAlongAxis(n);
  int64_t axis = x.axis(n[1].integer());
  return n.b.compute(positions.shape, [&](At at) {
    return n.b.read(x, replaced(at, axis, n.b.read(positions, at)));
  });
}

Tensor scatterAlong(Node &n) {
  Builder &b = n.b;
  Tensor positions = positionsAlongAxis(n), updates = n.at(3);
  int64_t axis = positions.axis(n[1].integer());
  for (auto [used, extent] : llvm::zip(positions.shape, updates.shape))
    b.requireAtMost(used, extent, "its indices are larger than its updates");
  return update(
      n, positions.shape,
      [&](At at) {
        Point target(at);
        target[axis] = b.read(positions, at);
        return target;
      },
      [&](At at) { return b.readBroadcast(updates, at); }, n[4]);
}

Tensor top(Node &n) {
  Tensor x = n.at(0);
  int64_t axis = x.axis(n[1].integer());
  Tensor positions = topPositions(n.b, x, axis, n[2].index(), n[3].flag());
  n.others = {positions};
  return gatherElements(n.b, x, positions, axis);
}

Tensor nonZero(Node &n) {
  Builder &b = n.b;
  Tensor x = n.at(0), flat = nonZeroPositions(b, x);
  return b.compute({flat.size(), x.rank()}, [&](At at) {
    Scalar coordinate = b.integer(0);
    for (auto [axis, value] :
         llvm::enumerate(delinearize(b.read(flat, at[0]), x.shape)))
      coordinate = select(equal(at[1], axis), value, coordinate);
    return coordinate;
  });
}

const Rule indexingTable[] = {
    {"gather", gatherAlong}, {"index", index},          {"index_put", indexPut},
    {"nonzero", nonZero},    {"scatter", scatterAlong}, {"topk", top},
};

} // namespace

ArrayRef<Rule> indexingRules() { return indexingTable; }

} // namespace tw::aten
