#include "operators/Reductions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"

namespace tw::ops {
namespace {

/// The axes of a tensor, parted into those that stay and those that do not.
struct Parting {
  Parting(const Tensor &x, ArrayRef<int64_t> axes) : isReduced(x.rank()) {
    for (int64_t axis : axes)
      isReduced[x.axis(axis)] = true;
    for (auto [extent, reduced] : llvm::zip_equal(x.shape, isReduced)) {
      (reduced ? over : kept).push_back(extent);
      withOnes.push_back(reduced ? 1 : extent);
    }
  }

  Point merge(At outer, At inner) const {
    Point point;
    for (bool reduced : isReduced)
      point.push_back((reduced ? inner : outer).consume_front());
    return point;
  }

  SmallVector<bool> isReduced;
  Shape kept, over, withOnes;
};

Scalar identityOf(Builder &b, Reduction kind, Type type) {
  return kind == Reduction::Max   ? b.lowest(type)
         : kind == Reduction::Min ? b.highest(type)
                                  : b.number(type, kind == Reduction::Product);
}

} // namespace

Scalar combine(Reduction kind, Scalar a, Scalar b) {
  return kind == Reduction::Sum       ? a + b
         : kind == Reduction::Product ? a * b
         : kind == Reduction::Max     ? max(a, b)
                                      : min(a, b);
}

Tensor reduceAxes(Builder &b, const Tensor &x, ArrayRef<int64_t> axes,
                  Reduction kind) {
  Parting parting(x, axes);
  Tensor init = b.fill(parting.kept, identityOf(b, kind, widened(x.element)));
  Tensors result = b.reduce(init, parting.over, [&](At at, At in, At running) {
    Scalar v = b.read(x, parting.merge(at, in)).wide();
    // No framework says which of two zeros is a row's largest.
    return Point{kind == Reduction::Max ? eitherMax(running[0], v)
                                        : combine(kind, running[0], v)};
  });
  return reshape(b, result[0], parting.withOnes);
}

Tensor dropAxes(Builder &b, const Tensor &x, ArrayRef<int64_t> axes) {
  Parting parting(x, axes);
  for (const Index &extent : parting.over)
    b.requireEqual(extent, 1, "the extent of an axis to remove and 1");
  return reshape(b, x, parting.kept);
}

SmallVector<int64_t> axesFrom(const Tensor &x, int64_t first) {
  return llvm::to_vector(llvm::seq(std::min(first, x.rank()), x.rank()));
}

Tensor mean(Builder &b, const Tensor &x, ArrayRef<int64_t> axes) {
  Index count = product(Parting(x, axes).over);
  if (x.element.isInteger())
    count = max(count, 1);
  return map(b, reduceAxes(b, x, axes, Reduction::Sum),
             [&](Scalar total) { return total / count; });
}

Tensor logSumExp(Builder &b, const Tensor &x, ArrayRef<int64_t> axes) {
  // An infinite peak would turn its own term into a NaN.
  Tensor peak = map(b, reduceAxes(b, x, axes, Reduction::Max),
                    [](Scalar v) { return select(abs(v) < INFINITY, v, 0); });
  Tensor powers =
      map(b, x, peak, [](Scalar v, Scalar top) { return exp(v.wide() - top); });
  return map(b, reduceAxes(b, powers, axes, Reduction::Sum), peak,
             [](Scalar total, Scalar top) { return log(total) + top; });
}

Tensor argExtremum(Builder &b, const Tensor &x, int64_t axis, bool isMaximum,
                   bool takesLast) {
  Parting parting(x, axis);
  b.requireAtMost(min(product(parting.kept), 1), x.extent(axis),
                  "an empty axis has no extremum");
  // Two plain reductions vectorise, and one that carries a pair does not.
  Tensor best =
      reduceAxes(b, x, axis, isMaximum ? Reduction::Max : Reduction::Min);
  // With 32 bits, a vector holds as many positions as elements.
  Type position =
      b.extents.provesAtMost(x.extent(axis), INT32_MAX) ? b.i32 : b.i64;
  Scalar none =
      b.integer(takesLast ? Index(0) : x.extent(axis) - 1).to(position);
  Tensors found = b.reduce(
      b.fill(parting.kept, none), parting.over, [&](At at, At in, At running) {
        Point point = parting.merge(at, in);
        Scalar v = b.read(x, point).wide();
        Scalar candidate =
            select(equal(v, b.readBroadcast(best, point)) | isNan(v),
                   in[0].to(position), none);
        return Point{takesLast ? max(running[0], candidate)
                               : min(running[0], candidate)};
      });
  return reshape(b, convert(b, found[0], b.i64), parting.withOnes);
}

Tensor softmax(Builder &b, const Tensor &x, int64_t axis) {
  refuseUnless(isa<FloatType>(x.element),
               "it works on floats, not on " + nameOf(x.element));
  axis = x.axis(axis);
  if (llvm::is_contained(x.shape, Index(0)))
    return x;
  Value input = b.valueOf(x), output = b.uninitialised(x.element, x.shape);
  OpBuilder builder = b.host();
  return b.wrap(x.element, x.shape,
                linalg::SoftmaxOp::create(builder, b.location, output.getType(),
                                          input, output, axis)
                    ->getResult(0));
}

Tensor logSoftmax(Builder &b, const Tensor &x, int64_t axis) {
  Tensor peak = reduceAxes(b, x, axis, Reduction::Max);
  Tensor powers =
      map(b, x, peak, [](Scalar v, Scalar top) { return exp(v.wide() - top); });
  // The peak's own 1 is summed apart, as it would round away small terms.
  auto sumOf = [&](function_ref<Scalar(Scalar)> term) {
    return reduceAxes(b, map(b, powers, term), axis, Reduction::Sum);
  };
  Tensor rest = sumOf([](Scalar v) { return select(equal(v, 1), 0, v); });
  Tensor peaks = sumOf([](Scalar v) { return select(equal(v, 1), v, 0); });
  Tensor total = map(b, rest, peaks, [](Scalar small, Scalar ones) {
    return callMath("math.log1p", small + (ones - 1));
  });
  return b.compute(x.shape, [&](At at) {
    return (b.read(x, at).wide() - b.readBroadcast(peak, at) -
            b.readBroadcast(total, at))
        .to(x.element);
  });
}

Normalised normalise(Builder &b, const Tensor &x, ArrayRef<int64_t> axes,
                     double epsilon, bool centres) {
  Normalised result;
  Tensor centred = convert(b, x, widened(x.element));
  if (centres) {
    result.mean = mean(b, centred, axes);
    centred = map(b, centred, result.mean,
                  [](Scalar v, Scalar middle) { return v - middle; });
  }
  result.variance =
      mean(b, map(b, centred, [](Scalar v) { return v * v; }), axes);
  result.inverseDeviation =
      map(b, result.variance, [&](Scalar v) { return 1 / sqrt(v + epsilon); });
  result.values = map(b, centred, result.inverseDeviation,
                      [](Scalar v, Scalar factor) { return v * factor; });
  return result;
}

Tensor scaleAndShift(Builder &b, const Tensor &x, const Tensor &scale,
                     const Tensor &shift, Type element) {
  Tensor factor = scale ? stretch(b, scale, x.shape) : scale,
         addend = shift ? stretch(b, shift, x.shape) : shift;
  return b.compute(x.shape, [&](At at) {
    Scalar v = b.read(x, at).wide();
    if (factor)
      v = v * b.readBroadcast(factor, at).to(v.type);
    if (addend)
      v = v + b.readBroadcast(addend, at).to(v.type);
    return v.to(element);
  });
}

Tensor scan(Builder &b, const Tensor &x, int64_t along, Scalar start,
            function_ref<Scalar(Scalar, Scalar)> step, bool isExclusive,
            bool isReversed) {
  int64_t axis = x.axis(along);
  const Index &length = x.shape[axis];
  if (x.rank() == 1 && !x.known.empty()) {
    Point results(x.known);
    for (size_t i = 0; i < results.size(); ++i) {
      Scalar &v = results[isReversed ? results.size() - 1 - i : i];
      Scalar before = std::exchange(start, step(start, v.wide()));
      v = (isExclusive ? before : start).to(x.element);
    }
    return b.fromScalars(x.element, x.shape, results);
  }
  auto ordered = [&](At at) {
    return replaced(at, axis, isReversed ? length - 1 - at[axis] : at[axis]);
  };
  Tensor running =
      b.scan(x.shape, axis, start, isExclusive, [&](At at, Scalar before) {
        return step(before, b.read(x, ordered(at)).wide());
      });
  return b.compute(x.shape, [&](At at) {
    return b.read(running, ordered(at)).to(x.element);
  });
}

} // namespace tw::ops
