#include "operators/Attention.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Products.h"
#include "operators/Reductions.h"

namespace tw::ops {

Tensor splitHeads(Builder &b, const Tensor &x, int64_t heads) {
  refuseUnless(x.rank() == 3 && heads >= 1,
               "it needs an input of rank 3, and a positive number of heads");
  return transpose(
      b,
      reshape(b, x,
              {x.shape[0], x.shape[1], heads, floorDiv(x.shape[2], heads)}),
      {0, 2, 1, 3});
}

Tensor mergeHeads(Builder &b, const Tensor &x) {
  Tensor turned = transpose(b, x, {0, 2, 1, 3});
  return reshape(b, turned, {x.shape[0], x.shape[2], x.shape[1] * x.shape[3]});
}

Attended attend(Builder &b, const Tensor &queries, const Tensor &keys,
                const Tensor &values, const Attending &how) {
  refuseUnless(queries.rank() == 4 && keys.rank() == 4,
               "its queries and keys must have rank 3 or 4");
  b.requireShape(values, joined(keys.shape.drop_back(), values.extent(-1)),
                 "its values");
  Type type = widened(queries.element);
  Index heads = queries.shape[1], shared = keys.shape[1];
  auto timesShared = [&](const Tensor &own, const Tensor &common) {
    if (b.same(heads, shared))
      return matmul(b, own, convert(b, common, type));
    Shape groups =
        inserted(replaced(own.shape, 1, floorDiv(heads, shared)), 1, shared);
    Tensor result = matmul(b, reshape(b, own, groups),
                           unsqueeze(b, convert(b, common, type), 2));
    return reshape(b, result,
                   {result.shape[0], heads, own.shape[2], common.shape[3]});
  };

  Attended steps;
  Scalar scale = how.scale ? b.number(type, *how.scale)
                           : 1 / sqrt(b.whole(type, queries.shape[3]));
  steps.capped = steps.scores =
      map(b, timesShared(convert(b, queries, type), moveAxis(b, keys, -1, -2)),
          [&](Scalar score) { return score * scale; });
  if (how.cap > 0)
    steps.capped = map(b, steps.scores,
                       [&](Scalar s) { return tanh(s / how.cap) * how.cap; });
  Tensor bias = convert(b, how.bias, type);
  steps.biased =
      bias ? add(b, steps.capped, stretch(b, bias, steps.scores.shape))
           : steps.capped;
  steps.weights = softmax(b, steps.biased, -1);
  steps.output = timesShared(steps.weights, values);
  if (bias && how.zeroesBarred) {
    Tensor best = reduceAxes(
        b, bias, axesFrom(bias, std::max<int64_t>(bias.rank() - 1, 0)),
        Reduction::Max);
    for (Tensor *x : {&steps.weights, &steps.output})
      *x = map(b, *x, best, [](Scalar v, Scalar top) {
        return select(equal(top, -INFINITY), 0, v);
      });
  }
  steps.output = convert(b, steps.output, queries.element);
  return steps;
}

Tensor rotatePairs(Builder &b, const Tensor &x, const Tensor &cosines,
                   const Tensor &sines, bool areNeighbours) {
  refuseUnless(x.rank() == 4, "its input must have rank 3 or 4");
  Index pairs = cosines.extent(-1);
  b.requireAtMost(2 * pairs, x.shape[3],
                  "it has more angles than pairs of features");
  Shape angles = {x.shape[0], x.shape[2], pairs};
  Tensor c = stretch(b, cosines, angles), s = stretch(b, sines, angles);
  int64_t side = areNeighbours ? 4 : 3;
  Tensor part = slice(b, x, 3, 0, 2 * pairs);
  Tensor paired =
      reshape(b, part, inserted(joined(x.shape.drop_back(), pairs), side, 2));
  Tensor turned = b.compute(paired.shape, [&](At at) {
    Point angle = {at[0], at[2], at[7 - side]};
    Scalar other = b.read(paired, replaced(at, side, 1 - at[side])).wide() *
                   b.readBroadcast(s, angle).wide();
    return (b.read(paired, at).wide() * b.readBroadcast(c, angle).wide() +
            select(equal(at[side], 0), -other, other))
        .to(x.element);
  });
  return concat(b,
                {reshape(b, turned, part.shape),
                 slice(b, x, 3, 2 * pairs, x.shape[3] - 2 * pairs)},
                3);
}

} // namespace tw::ops
