// Reductions, scans, normalisations and losses.
#include "operators/Reductions.h"
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Indexing.h"
#include "operators/Movement.h"

namespace tw::onnx {
namespace {

using namespace ops;
using Axes = ArrayRef<int64_t>;

Tensor reduceBy(Node &n, function_ref<Tensor(const Tensor &, Axes)> reducer) {
  Tensor x = n[0];
  Integers axes = n.list("axes", 1).value_or(Integers());
  if (axes.empty() && !n.flag("noop_with_empty_axes"))
    llvm::append_range(axes, axesFrom(x, 0));
  Tensor result = convert(n.b, reducer(x, axes), x.element);
  return n.flag("keepdims", true) ? result : dropAxes(n.b, result, axes);
}

template <Reduction Kind> Tensor reducePlainly(Node &n) {
  return reduceBy(n, [&](const Tensor &x, Axes axes) {
    return reduceAxes(n.b, x, axes, Kind);
  });
}

Scalar asFloat(Scalar x) {
  return x.type.isInteger() ? x.to(x.builder->f64) : x.wide();
}
Scalar unchanged(Scalar x) { return x; }
Scalar squared(Scalar x) { return x.wide() * x.wide(); }
Scalar rootOf(Scalar x) { return sqrt(asFloat(x)); }
Scalar magnitudeOf(Scalar x) { return abs(x); }

Tensor sumBetween(Builder &b, const Tensor &x, Axes axes,
                  Scalar (*before)(Scalar), Scalar (*after)(Scalar)) {
  return map(b, reduceAxes(b, map(b, x, before), axes, Reduction::Sum), after);
}

Tensor reduceSum(Node &n, Scalar (*before)(Scalar), Scalar (*after)(Scalar)) {
  return reduceBy(n, [&](const Tensor &x, Axes axes) {
    return sumBetween(n.b, x, axes, before, after);
  });
}

template <bool IsMaximum> Tensor positionOfExtremum(Node &n) {
  int64_t axis = n.integer("axis", 0);
  Tensor result =
      argExtremum(n.b, n[0], axis, IsMaximum, n.flag("select_last_index"));
  return n.flag("keepdims", true) ? result : dropAxes(n.b, result, axis);
}

Tensor hardmax(Builder &b, const Tensor &x, int64_t axis) {
  Tensor best = argExtremum(b, x, axis, true, false);
  return b.compute(x.shape, [&](At at) {
    return equal(at[x.axis(axis)], b.readBroadcast(best, at)).to(x.element);
  });
}

/// Before version 13, all axes from `axis` on count as one.
template <Tensor (*Function)(Builder &, const Tensor &, int64_t)>
Tensor overClasses(Node &n) {
  Tensor x = n[0];
  int64_t axis = x.axis(n.integer("axis", n.version < 13 ? 1 : -1));
  if (n.version >= 13)
    return Function(n.b, x, axis);
  Tensor rows = reshape(
      n.b, x,
      joined(x.shape.take_front(axis), product(x.shape.drop_front(axis))));
  return reshape(n.b, Function(n.b, rows, axis), x.shape);
}

/// An axis that is data is tried against each from `first` on.
Tensor runningFrom(Node &n, Reduction kind, Scalar axis, int64_t first) {
  auto here = [&] {
    return Tensors{scan(
        n.b, n[0], first,
        n.b.number(widened(n[0].element), kind == Reduction::Product),
        [&](Scalar total, Scalar x) { return combine(kind, total, x); },
        n.flag("exclusive"), n.flag("reverse"))};
  };
  if (first + 1 >= n[0].rank())
    return here()[0];
  return n.b.branch(equal(axis, first), here, [&] {
    return Tensors{runningFrom(n, kind, axis, first + 1)};
  })[0];
}

template <Reduction Kind> Tensor running(Node &n) {
  return runningFrom(n, Kind, checkedPosition(n.scalar(1), n[0].rank()), 0);
}

Tensor runningLogSumExp(Node &n) {
  return scan(n.b, n[0], n.integer("axis", 0),
              n.b.lowest(widened(n[0].element)), [](Scalar total, Scalar x) {
                Scalar gap = select(equal(total, x), 0, abs(total - x));
                return max(total, x) + callMath("math.log1p", exp(-gap));
              });
}

double epsilonOf(const Node &n) { return n.real("epsilon", 1e-5); }

Tensor normaliseLayer(Node &n) {
  Builder &b = n.b;
  Normalised found = normalise(
      b, n[0], axesFrom(n[0], n[0].axis(n.integer("axis", -1))), epsilonOf(n));
  n.give(1, convert(b, found.mean, n.type("stash_type", b.f32)));
  n.give(2, convert(b, found.inverseDeviation, n.type("stash_type", b.f32)));
  return scaleAndShift(b, found.values, n[1], n.optional(2), n[0].element);
}

Tensor normaliseByRootMeanSquare(Node &n) {
  Normalised found =
      normalise(n.b, n[0], axesFrom(n[0], n[0].axis(n.integer("axis", -1))),
                epsilonOf(n), /*centres=*/false);
  n.give(1, found.inverseDeviation);
  return scaleAndShift(n.b, found.values, n[1], {}, n[1].element);
}

Tensor scaleChannels(Node &n, const Tensor &values) {
  return scaleAndShift(n.b, values, alongAxis(n.b, n[1], 1, values.rank()),
                       alongAxis(n.b, n[2], 1, values.rank()), n[0].element);
}

Tensor normaliseGroups(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  int64_t groups = n.integer("num_groups");
  refuseUnless(groups >= 1, "the number of groups must be positive");
  Tensor grouped = reshape(
      b, x,
      inserted(replaced(x.shape, x.axis(1), floorDiv(x.extent(1), groups)), 1,
               groups));
  Tensor values =
      normalise(b, grouped, axesFrom(grouped, 2), epsilonOf(n)).values;
  return n.version < 21 ? reshape(b, scaleChannels(n, values), x.shape)
                        : scaleChannels(n, reshape(b, values, x.shape));
}

Tensor normaliseBatch(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0].rank() == 1 ? unsqueeze(b, n[0], 1) : n[0];
  Type wide = widened(x.element);
  Tensor mean = convert(b, n[3], wide), variance = convert(b, n[4], wide);
  if (n.flag("training_mode")) {
    Normalised found =
        normalise(b, x, without(axesFrom(x, 0), x.axis(1)), epsilonOf(n));
    double momentum = n.real("momentum", 0.9);
    for (auto [output, own] :
         {std::pair(1, found.mean), std::pair(2, found.variance)})
      n.give(
          output,
          map(b, n[output + 2], flatten(b, own), [&](Scalar old, Scalar now) {
            return (old.to(wide) * momentum + now * (1 - momentum))
                .to(old.type);
          }));
    return reshape(b, scaleChannels(n, found.values), n[0].shape);
  }
  Tensor factor = map(b, n[1], variance, [&](Scalar scale, Scalar v) {
    return scale.to(wide) / sqrt(v + epsilonOf(n));
  });
  Tensor shift = mapAll(b, {n[2], mean, factor},
                        [&](At v) { return v[0].to(wide) - v[1] * v[2]; });
  if (n.flag("spatial", true))
    for (Tensor *parameter : {&factor, &shift})
      *parameter = alongAxis(b, *parameter, 1, x.rank());
  return reshape(b, scaleAndShift(b, x, factor, shift, x.element), n[0].shape);
}

Tensor normaliseMeanAndVariance(Node &n) {
  Normalised found = normalise(
      n.b, n[0], n.has("axes") ? n.integers("axes") : Integers{0, 2, 3}, 0);
  return mapAll(n.b, {n[0], found.mean, found.variance}, [&](At v) {
    return ((v[0].wide() - v[1]) / (sqrt(v[2]) + n.real("epsilon", 1e-9)))
        .to(v[0].type);
  });
}

Tensor normaliseLength(Node &n) {
  int64_t p = n.integer("p", 2);
  refuseUnless(p == 1 || p == 2, "its p must be 1 or 2");
  Tensor norm =
      sumBetween(n.b, n[0], n.integer("axis", -1),
                 p == 1 ? magnitudeOf : squared, p == 1 ? unchanged : rootOf);
  return map(n.b, n[0], norm, [](Scalar x, Scalar length) {
    return select(equal(length, 0), 0, x.wide() / length).to(x.type);
  });
}

Tensor normaliseLocally(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  int64_t size = n.integer("size");
  refuseUnless(size >= 1 && x.rank() >= 2,
               "its size or its input's rank is too small");
  auto normalised = [&](Scalar v, Scalar total) {
    Scalar base = n.real("bias", 1) + n.real("alpha", 1e-4) / size * total;
    return (v.wide() / power(base, n.real("beta", 0.75))).to(v.type);
  };
  // In one pass, the roots hide the wait for memory.
  constexpr int64_t fewTerms = 9;
  if (size <= fewTerms)
    return b.compute(x.shape, [&](At at) {
      Scalar total = b.number(widened(x.element), 0);
      for (int64_t step = -((size - 1) / 2); step <= size / 2; ++step) {
        Scalar other = at[1] + step, near = clamp(other, 0, x.shape[1] - 1);
        total = total + select(equal(near, other),
                               squared(b.read(x, replaced(at, 1, near))), 0);
      }
      return normalised(b.read(x, at), total);
    });
  Slides slides(x.rank() - 1);
  slides[0] = {size, 1, 1, (size - 1) / 2, size / 2};
  Tensor totals = sumPool(b, unsqueeze(b, map(b, x, squared), 0), slides);
  return map(b, x, dropAxes(b, totals, 0), normalised);
}

Tensor likelihoodLoss(Node &n, const Tensor &logs) {
  Builder &b = n.b;
  Tensor targets = convert(b, n[1], b.i64), classWeights = n.optional(2);
  b.requireShape(targets, without(logs.shape, logs.axis(1)), "its targets");
  Tensor counts = map(b, targets, [&](Scalar target) {
    return n.has("ignore_index") ? !equal(target, n.integer("ignore_index"))
                                 : b.truth(true);
  });
  targets = map(b, targets, counts,
                [](Scalar t, Scalar c) { return select(c, t, 0); });
  Tensor weights =
      map(b, counts,
          classWeights ? gather(b, classWeights, targets, 0)
                       : b.fromScalar(b.number(logs.element, 1)),
          [](Scalar c, Scalar weight) { return select(c, weight, 0); });
  Tensor chosen =
      dropAxes(b, gatherElements(b, logs, unsqueeze(b, targets, 1), 1), 1);
  Tensor losses = mapAll(b, {counts, chosen, weights},
                         [](At v) { return select(v[0], -v[1] * v[2], 0); });
  size_t reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction == 2)
    return losses;
  auto total = [&](const Tensor &x) {
    return reshape(b, reduceAxes(b, x, axesFrom(x, 0), Reduction::Sum), {});
  };
  return convert(b,
                 reduction
                     ? total(losses)
                     : map(b, total(losses), total(weights), std::divides()),
                 logs.element);
}

constexpr StringLiteral ofReductions = "axes keepdims noop_with_empty_axes";

const Rule reductionTable[] = {
    {"ArgMax", 1, "axis keepdims select_last_index", positionOfExtremum<true>},
    {"ArgMin", 1, "axis keepdims select_last_index", positionOfExtremum<false>},
    {"BatchNormalization", 5, "epsilon momentum spatial training_mode",
     normaliseBatch},
    {"CumProd", 2, "exclusive reverse", running<Reduction::Product>},
    {"CumSum", 2, "exclusive reverse", running<Reduction::Sum>},
    {"GroupNormalization", 3, "epsilon num_groups stash_type", normaliseGroups},
    {"Hardmax", 1, "axis", overClasses<hardmax>},
    {"InstanceNormalization", 3, "epsilon",
     [](Node &n) {
       return scaleChannels(
           n, normalise(n.b, n[0], axesFrom(n[0], 2), epsilonOf(n)).values);
     }},
    {"LRN", 1, "alpha beta bias size", normaliseLocally},
    {"LayerNormalization", 3, "axis epsilon stash_type", normaliseLayer},
    {"LogCumSumExp", 1, "axis", runningLogSumExp},
    {"LogSoftmax", 1, "axis", overClasses<logSoftmax>},
    {"LpNormalization", 1, "axis p", normaliseLength},
    {"MeanVarianceNormalization", 1, "axes epsilon", normaliseMeanAndVariance},
    {"NegativeLogLikelihoodLoss", 3, "ignore_index reduction",
     [](Node &n) { return likelihoodLoss(n, n[0]); }},
    {"RMSNormalization", 2, "axis epsilon stash_type",
     normaliseByRootMeanSquare},
    {"ReduceL1", 2, ofReductions,
     [](Node &n) { return reduceSum(n, magnitudeOf, unchanged); }},
    {"ReduceL2", 2, ofReductions,
     [](Node &n) { return reduceSum(n, squared, rootOf); }},
    {"ReduceLogSum", 2, ofReductions,
     [](Node &n) {
       return reduceSum(n, unchanged, [](Scalar x) { return log(asFloat(x)); });
     }},
    {"ReduceLogSumExp", 2, ofReductions,
     [](Node &n) {
       return reduceBy(n, [&](const Tensor &x, Axes axes) {
         return logSumExp(n.b, map(n.b, x, asFloat), axes);
       });
     }},
    {"ReduceMax", 2, ofReductions, reducePlainly<Reduction::Max>},
    {"ReduceMean", 2, ofReductions,
     [](Node &n) {
       return reduceBy(
           n, [&](const Tensor &x, Axes axes) { return mean(n.b, x, axes); });
     }},
    {"ReduceMin", 2, ofReductions, reducePlainly<Reduction::Min>},
    {"ReduceProd", 2, ofReductions, reducePlainly<Reduction::Product>},
    {"ReduceSum", 2, ofReductions, reducePlainly<Reduction::Sum>},
    {"ReduceSumSquare", 2, ofReductions,
     [](Node &n) { return reduceSum(n, squared, unchanged); }},
    {"SimplifiedLayerNormalization", 2, "axis epsilon stash_type",
     normaliseByRootMeanSquare},
    {"Softmax", 1, "axis", overClasses<softmax>},
    {"SoftmaxCrossEntropyLoss", 3, "ignore_index reduction",
     [](Node &n) {
       Tensor logs = logSoftmax(n.b, n[0], 1);
       n.give(1, logs);
       return likelihoodLoss(n, logs);
     }},
};

} // namespace

ArrayRef<Rule> reductionRules() { return reductionTable; }

} // namespace tw::onnx
