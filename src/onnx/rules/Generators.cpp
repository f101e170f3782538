// Operators that make tensors: constants, ranges and random numbers.
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Random.h"
#include "operators/Reductions.h"
#include <bit>

namespace tw::onnx {
namespace {

using namespace ops;

Tensor literal(Node &n) {
  Builder &b = n.b;
  for (StringRef name : {"value", "sparse_value"})
    if (n.has(name))
      return n.tensor(name);
  if (n.has("value_int"))
    return b.fromScalar(b.integer(n.integer("value_int")));
  if (n.has("value_float"))
    return b.fromScalar(b.number(b.f32, n.real("value_float")));
  if (n.has("value_floats"))
    return n.realsAsTensor("value_floats");
  refuseUnless(n.has("value_ints"), "it has no value");
  Point values;
  for (int64_t value : n.integers("value_ints"))
    values.push_back(b.integer(value));
  return b.fromScalars(b.i64, Index(values.size()), values);
}

Tensor constantOfShape(Node &n) {
  Shape shape = n.indices(0);
  for (const Index &extent : shape)
    n.b.requireAtMost(0, extent, "an extent is negative");
  return n.b.fill(shape, n.has("value") ? n.b.only(n.tensor("value"))
                                        : n.b.number(n.b.f32, 0));
}

Tensor range(Node &n) {
  Builder &b = n.b;
  Type type = n[0].element;
  Scalar start = n.scalar(0).wide(), step = n.scalar(2).wide(),
         span = n.scalar(1).wide() - start;
  b.check(!equal(step, 0), "its step is 0");
  std::optional<double> fixed = step.asReal();
  Index count;
  if (fixed && *fixed == std::trunc(*fixed) && std::abs(*fixed) < 0x1p40 &&
      (type.isInteger() || span.index)) {
    Index length = type.isInteger() ? b.indexOf(span) : *span.index;
    count = ceilDiv(b.extents.greatest(*fixed < 0 ? -length : length, 0),
                    int64_t(std::abs(*fixed)));
  } else {
    Scalar steps = max(ceil(span.to(b.f64) / step.to(b.f64)), 0);
    b.check(steps < 0x1p48, "it has too many steps");
    count = b.indexOf(steps.to(b.i64), {0, Bounds::infinity});
  }
  return b.compute(count, [&](At at) {
    return (start + at[0].to(start.type) * step).to(type);
  });
}

Tensor eyeLike(Node &n) {
  refuseUnless(n[0].rank() == 2, "its input is not a matrix");
  return n.b.compute(n[0].shape, [&](At at) {
    return equal(at[1] - at[0], n.integer("k", 0))
        .to(n.type("dtype", n[0].element));
  });
}

Tensor oneHot(Node &n) {
  Builder &b = n.b;
  Tensor indices = n[0];
  Index depth = b.indexOf(n.scalar(1).to(b.i64));
  b.requireAtMost(0, depth, "its depth is negative");
  b.requireEqual(n[2].size(), 2, "the number of its values and 2");
  Point values = b.elementsOf(n[2]);
  int64_t axis = axisAmong(n.integer("axis", -1), indices.rank() + 1);
  return b.compute(inserted(indices.shape, axis, depth), [&](At at) {
    Scalar index = b.read(indices, without(at, axis)).to(b.i64);
    return select(equal(select(index < 0, index + depth, index), at[axis]),
                  values[1], values[0]);
  });
}

/// Without a seed, the node's number stands in.
Scalar keyOf(const Node &n, std::optional<int64_t> seed) {
  Scalar key = mixKey(n.b.whole(n.b.u64, seed.has_value()),
                      n.b.integer(seed.value_or(n.message.number)));
  for (Scalar step : n.surroundings.path)
    key = mixKey(key, step);
  return key;
}

Scalar keyOf(const Node &n) {
  if (!n.has("seed"))
    return keyOf(n, std::nullopt);
  return keyOf(n, std::bit_cast<int64_t>(n.real("seed")));
}

Tensor drawn(Node &n, bool isNormal) {
  Builder &b = n.b;
  Integers sizes = n.integers("shape");
  Tensor like = n.inputs.empty()
                    ? b.wrap(b.f32, Shape(sizes.begin(), sizes.end()), nullptr)
                    : n[0];
  double low = n.real(isNormal ? "mean" : "low", 0),
         width = isNormal ? n.real("scale", 1) : n.real("high", 1) - low;
  Type type = n.type("dtype", like.element);
  return map(
      b, (isNormal ? randomNormal : randomUniform)(b, like.shape, keyOf(n)),
      [&](Scalar v) { return (v.to(widened(type)) * width + low).to(type); });
}

Tensor drawnNormally(Node &n) { return drawn(n, true); }
Tensor drawnUniformly(Node &n) { return drawn(n, false); }

Tensor bernoulli(Node &n) {
  return map(n.b, n[0], randomUniform(n.b, n[0].shape, keyOf(n)),
             [&](Scalar p, Scalar u) {
               return (u < p.to(u.type)).to(n.type("dtype", p.type));
             });
}

/// The class whose logit is largest once Gumbel noise is added.
Tensor multinomial(Node &n) {
  Builder &b = n.b;
  refuseUnless(n[0].rank() == 2, "its input is not a matrix");
  Tensor logits = unsqueeze(b, n[0], 1);
  Tensor noise = randomUniform(
      b, replaced(logits.shape, 1, n.integer("sample_size", 1)), keyOf(n));
  Tensor scores = map(b, logits, noise, [](Scalar logit, Scalar u) {
    return logit.to(u.type) - log(-log(max(u, 0x1p-25)));
  });
  return convert(b, dropAxes(b, argExtremum(b, scores, 2, true, false), 2),
                 n.type("dtype", b.i32));
}

Tensor dropout(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  Scalar trains = n.optional(2) ? n.scalar(2) : b.truth(false);
  if (trains.asInteger() == 0) {
    n.give(1, b.fill(x.shape, b.number(n.version < 10 ? x.element : b.i1, 1)));
    return x;
  }
  Scalar ratio = select(
      trains, n.optional(1) ? n.scalar(1).to(b.f32) : b.number(b.f32, 0.5), 0);
  Scalar key =
      keyOf(n, n.has("seed") ? std::optional(n.integer("seed")) : std::nullopt);
  Tensor kept = map(b, randomUniform(b, x.shape, key),
                    [&](Scalar u) { return u >= ratio; });
  n.give(1, kept);
  return map(b, x, kept, [&](Scalar v, Scalar keeps) {
    return select(keeps, v.wide() / (1 - ratio).to(widened(v.type)), 0)
        .to(v.type);
  });
}

const Rule generatorTable[] = {
    {"Bernoulli", 1, "dtype seed", bernoulli},
    {"Constant", 0,
     "value sparse_value value_float value_floats value_int value_ints",
     literal},
    {"ConstantOfShape", 1, "value", constantOfShape},
    {"Dropout", 3, "ratio seed", dropout},
    {"EyeLike", 1, "dtype k", eyeLike},
    {"Multinomial", 1, "dtype sample_size seed", multinomial},
    {"OneHot", 3, "axis", oneHot},
    {"RandomNormal", 0, "dtype mean scale seed shape", drawnNormally},
    {"RandomNormalLike", 1, "dtype mean scale seed", drawnNormally},
    {"RandomUniform", 0, "dtype high low seed shape", drawnUniformly},
    {"RandomUniformLike", 1, "dtype high low seed", drawnUniformly},
    {"Range", 3, "stash_type", range},
};

} // namespace

ArrayRef<Rule> generatorRules() { return generatorTable; }

} // namespace tw::onnx
