// Reductions, products and the layers of networks.
#include "aten/Node.h"
#include "operators/Attention.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"
#include "operators/Sampling.h"

namespace tw::aten {
namespace {

using namespace ops;

/// Narrow floats are computed in f32, and rounded once.
Tensor wide(Node &n, size_t position) {
  Tensor x = n.at(position);
  return convert(n.b, x, widened(x.element));
}

Tensor biasOf(Node &n) { return n[2] ? wide(n, 2) : Tensor(); }

Tensor reduction(Node &n, Reduction kind) {
  if (isBool(n.type) && (kind == Reduction::Sum || kind == Reduction::Product))
    kind = kind == Reduction::Sum ? Reduction::Max : Reduction::Min;
  Tensor x = convert(n.b, n.at(0), n.type);
  return reshape(n.b, reduceAxes(n.b, x, n[1].integers(), kind), n.shape());
}

Tensor average(Node &n) {
  Tensor x = convert(n.b, n.at(0), widened(n.type));
  return reshape(n.b, mean(n.b, x, n[1].integers()), n.shape());
}

Tensor extremePosition(Node &n) {
  return reshape(n.b,
                 argExtremum(n.b, n.at(0), n[1].integer(), n[2].flag(),
                             /*takesLast=*/false),
                 n.shape());
}

/// The running results of a pointwise op. PyTorch keeps them in f64.
Tensor runningResults(Node &n) {
  Type type = isa<FloatType>(n.type) ? n.b.f64 : n.type;
  return scan(n.b, convert(n.b, n.at(0), n.type), n[1].integer(),
              n[3].scalar().to(type), [&](Scalar running, Scalar next) {
                return applyPointwise(n[2].text(), {running, next.to(type)});
              });
}

Tensor multiply(Node &n) {
  return add(n.b, matmul(n.b, wide(n, 0), wide(n, 1)), biasOf(n));
}

Tensor linear(Node &n) {
  Tensor weights = moveAxis(n.b, wide(n, 1), 0, -1);
  return add(n.b, matmul(n.b, wide(n, 0), weights), biasOf(n));
}

/// From a list of taps, stride, dilation and the two paddings for each axis.
Slides slidesOf(Field axes, bool roundsUp = false) {
  Slides slides;
  for (Field axis : axes.items())
    slides.push_back({axis[0].index(), axis[1].integer(), axis[2].integer(),
                      axis[3].index(), axis[4].index(), roundsUp});
  return slides;
}

Tensor convolution(Node &n) {
  Slides slides = slidesOf(n[3]);
  Tensor image = wide(n, 0), weights = wide(n, 1), bias = biasOf(n);
  if (n[5].flag())
    return convolveTransposed(n.b, image, weights, bias, n[4].integer(),
                              slides);
  return convolve(n.b, image, weights, bias, n[4].integer(), slides);
}

Tensor poolMaxima(Node &n) {
  Slides slides = slidesOf(n[1], n[2].flag());
  Tensor maxima = maxPool(n.b, n.at(0), slides);
  n.others = {positionsOfMaxima(n.b, n.at(0), maxima, slides)};
  return maxima;
}

Tensor poolAverages(Node &n) {
  return averagePool(n.b, n.at(0), slidesOf(n[1], n[2].flag()), n[3].flag());
}

Tensor poolSums(Node &n) {
  return sumPool(n.b, n.at(0), slidesOf(n[1], n[2].flag()));
}

Tensor layerNorm(Node &n) {
  Tensor x = n.at(0);
  Normalised result = normalise(n.b, x, n[1].integers(), n[4].real());
  n.others = {result.mean, result.inverseDeviation};
  return scaleAndShift(n.b, result.values, n[2].tensor(), n[3].tensor(),
                       n.type);
}

/// Its arguments are queries, keys, values, a mask, whether it is causal, and a
/// scale.
Tensor attention(Node &n) {
  Builder &b = n.b;
  Tensor queries = n.at(0), keys = n.at(1), mask = n[3].tensor();
  Type type = widened(queries.element);
  auto barUnless = [&](Scalar allows) {
    return select(allows, b.number(type, 0), -INFINITY);
  };
  Attending how;
  if (n[5])
    how.scale = n[5].real();
  how.bias = mask && isBool(mask.element) ? map(b, mask, barUnless)
                                          : convert(b, mask, type);
  how.zeroesBarred = bool(mask);
  if (n[4].flag())
    how.bias = add(b,
                   b.compute({queries.extent(-2), keys.extent(-2)},
                             [&](At at) { return barUnless(at[1] <= at[0]); }),
                   how.bias);
  return attend(b, queries, keys, n.at(2), how).output;
}

/// The last axes go to the result's extents, each by a scale if one is given.
Tensor resizeSmoothly(Node &n) {
  Builder &b = n.b;
  Tensor x = n.at(0);
  Shape shape = n.shape();
  std::vector<Field> scales = n[1].items();
  refuseUnless(scales.size() + 2 == shape.size() &&
                   shape.size() == x.shape.size(),
               "it needs a scale for each spatial axis");
  Resizing how;
  how.interpolation =
      n[2].flag() ? Interpolation::Cubic : Interpolation::Linear;
  how.antialiases = how.excludesOutside = true;
  how.cubicSlope = -0.5;
  for (auto [number, given] : llvm::enumerate(scales)) {
    int64_t axis = number + 2;
    Scalar scale = given ? given.scalar().to(b.f32)
                         : b.whole(b.f32, shape[axis]) / x.shape[axis];
    how.axes.push_back(
        {axis, shape[axis], scale, scale.like(0), scale.like(1)});
  }
  return resize(b, x, how);
}

Tensor sampleAtGrid(Node &n) {
  constexpr Interpolation modes[] = {
      Interpolation::Linear, Interpolation::Nearest, Interpolation::Cubic};
  uint64_t mode = n[2].integer(), outside = n[3].integer();
  refuseUnless(mode < 3 && outside < 3, "its mode is unknown");
  return sampleGrid(n.b, n.at(0), n.at(1), modes[mode], Outside(outside),
                    n[4].flag());
}

const Rule layerTable[] = {
    {"amax", [](Node &n) { return reduction(n, Reduction::Max); }},
    {"amin", [](Node &n) { return reduction(n, Reduction::Min); }},
    {"arg_extremum", extremePosition},
    {"attention", attention},
    {"avg_pool", poolAverages},
    {"convolution", convolution},
    {"grid_sampler", sampleAtGrid},
    {"layer_norm", layerNorm},
    {"linear", linear},
    {"log_softmax",
     [](Node &n) { return logSoftmax(n.b, n.at(0), n[1].integer()); }},
    {"matmul", multiply},
    {"max_pool", poolMaxima},
    {"mean", average},
    {"prod", [](Node &n) { return reduction(n, Reduction::Product); }},
    {"resize_smoothly", resizeSmoothly},
    {"scan", runningResults},
    {"softmax",
     [](Node &n) {
       return softmax(n.b, convert(n.b, n.at(0), widened(n.type)),
                      n[1].integer());
     }},
    {"sum", [](Node &n) { return reduction(n, Reduction::Sum); }},
    {"sum_pool", poolSums},
};

} // namespace

ArrayRef<Rule> layerRules() { return layerTable; }

} // namespace tw::aten
