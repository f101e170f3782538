// Gathering, scattering, selecting and sorting.
#include "operators/Indexing.h"
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"
#include "operators/Sorting.h"

namespace tw::onnx {
namespace {

using namespace ops;

using Scatter =
    function_ref<Tensor(const Tensor &data, const Tensor &updates, Merge)>;

Tensor scatterMeans(Node &n, Scatter scatter) {
  Builder &b = n.b;
  refuseUnless(!n[0].element.isInteger(),
               "a mean of integers is not supported");
  auto ones = [&](const Tensor &like) {
    return b.fill(like.shape, b.number(b.f64, 1));
  };
  Tensor sums =
      scatter(convert(b, n[0], b.f64), convert(b, n[2], b.f64), std::plus());
  Tensor counts = scatter(ones(n[0]), ones(n[2]), std::plus());
  return convert(b, map(b, sums, counts, std::divides()), n[0].element);
}

Tensor scatterBy(Node &n, Scatter scatter) {
  if (n.text("reduction", "") == "mean")
    return scatterMeans(n, scatter);
  size_t choice = n.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (choice == 0)
    return scatter(n[0], n[2], nullptr);
  return scatter(n[0], n[2], [&](Scalar old, Scalar update) {
    auto kind = Reduction(choice - 1);
    return isBool(old.type) && kind == Reduction::Sum
               ? old | update
               : combine(kind, old, update);
  });
}

Tensor scatterAlongAxis(Node &n) {
  return scatterBy(n,
                   [&](const Tensor &data, const Tensor &updates, Merge merge) {
                     return scatterElements(n.b, data, n[1], updates,
                                            n.integer("axis", 0), merge);
                   });
}

Tensor scatterToPoints(Node &n) {
  return scatterBy(n,
                   [&](const Tensor &data, const Tensor &updates, Merge merge) {
                     return scatterPoints(n.b, data, n[1], updates, merge);
                   });
}

Tensor updateCache(Node &n) {
  Builder &b = n.b;
  Tensor cache = n[0], update = n[1], starts = n.optional(2);
  int64_t axis = cache.axis(n.integer("axis", -2));
  const Index &room = cache.shape[axis], &count = update.extent(axis);
  b.requireShape(update, replaced(cache.shape, axis, count), "its update");
  b.requireAtMost(count, room, "its update is longer than its cache");
  if (starts)
    b.requireShape(starts, cache.shape[0], "its write indices");
  bool wraps = n.choice("mode", {"linear", "circular"});
  Tensor positions = b.compute(update.shape, [&](At at) {
    Scalar position = starts ? b.read(starts, at[0]) + at[axis] : at[axis];
    b.check(position >= 0, "a write index is negative");
    return wraps ? position % room : position;
  });
  return scatterElements(b, cache, positions, update, axis, nullptr);
}

Tensor nonZero(Node &n) {
  Builder &b = n.b;
  Tensor positions = nonZeroPositions(b, n[0]);
  Shape shape = n[0].rank() ? n[0].shape.vec() : Shape{1};
  Tensors rows;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    rows.push_back(map(b, positions, [&](Scalar flat) {
      return delinearize(flat, shape)[axis];
    }));
  return stack(b, rows, 0);
}

Tensor compress(Node &n) {
  Tensor x = n.has("axis") ? n[0] : flatten(n.b, n[0]),
         condition = flatten(n.b, n[1]);
  int64_t axis = n.integer("axis", 0);
  condition = slice(n.b, condition, 0, 0,
                    n.b.extents.least(condition.size(), x.extent(axis)));
  return gather(n.b, x, nonZeroPositions(n.b, condition), axis);
}

Tensor topElements(Node &n) {
  Index count = n.has("k") ? n.integer("k") : n.b.indexOf(n.scalar(1));
  int64_t axis = n.integer("axis", -1);
  Tensor positions =
      topPositions(n.b, n[0], axis, count, n.flag("largest", true));
  return n.giveAll({gatherElements(n.b, n[0], positions, axis), positions});
}

Tensor uniqueSlices(Node &n) {
  Tensor x = n.has("axis") ? n[0] : flatten(n.b, n[0]);
  int64_t axis = n.integer("axis", 0);
  Distinct found = distinctSlices(n.b, x, axis, n.flag("sorted", true));
  return n.giveAll({gather(n.b, x, found.firsts, axis), found.firsts,
                    found.inverse, found.counts});
}

Tensor extractFeatures(Node &n) {
  Tensor x = n[0].rank() == 1 ? unsqueeze(n.b, n[0], 0) : n[0];
  return gather(n.b, x, flatten(n.b, n[1]), -1);
}

const Rule indexingTable[] = {
    {"Compress", 2, "axis", compress},
    {"Gather", 2, "axis",
     [](Node &n) { return gather(n.b, n[0], n[1], n.integer("axis", 0)); }},
    {"GatherElements", 2, "axis",
     [](Node &n) {
       return gatherElements(n.b, n[0], n[1], n.integer("axis", 0));
     }},
    {"GatherND", 2, "batch_dims",
     [](Node &n) {
       return gatherPoints(n.b, n[0], n[1], n.integer("batch_dims", 0));
     }},
    {"NonZero", 1, "", nonZero},
    {"Scatter", 3, "axis", scatterAlongAxis},
    {"ScatterElements", 3, "axis reduction", scatterAlongAxis},
    {"ScatterND", 3, "reduction", scatterToPoints},
    {"TensorScatter", 3, "axis mode", updateCache},
    {"TopK", 2, "axis k largest sorted", topElements},
    {"Unique", 1, "axis sorted", uniqueSlices},
    {"ai.onnx.ml::ArrayFeatureExtractor", 2, "", extractFeatures},
};

} // namespace

ArrayRef<Rule> indexingRules() { return indexingTable; }

} // namespace tw::onnx
