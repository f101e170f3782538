// Products, convolutions and pooling.
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Indexing.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::onnx {
namespace {

using namespace ops;

enum AutoPad { NotSet, Valid, SameUpper, SameLower };

AutoPad autoPadOf(const Node &n) {
  if (n.text("auto_pad", "").empty())
    return NotSet;
  return AutoPad(
      n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

ArrayRef<Index> spatialExtents(const Tensor &x) {
  refuseUnless(x.rank() >= 2,
               "an image or its weights lack the first two axes");
  return x.shape.drop_front(2);
}

Slides plainSlides(const Node &n, ArrayRef<Index> taps) {
  size_t axes = taps.size();
  Integers strides = n.integers("strides", axes, 1),
           dilations = n.integers("dilations", axes, 1),
           pads = n.integers("pads", 2 * axes, 0);
  if (autoPadOf(n) != NotSet)
    pads.assign(2 * axes, 0);
  Slides slides;
  for (size_t i = 0; i < axes; ++i) {
    refuseUnless(strides[i] >= 1 && dilations[i] >= 1,
                 "strides and dilations must be positive");
    slides.push_back({taps[i], strides[i], dilations[i], pads[i],
                      pads[axes + i], n.flag("ceil_mode")});
  }
  return slides;
}

/// The window of a convolution, which `kernel_shape` may only repeat.
ArrayRef<Index> tapsOf(const Node &n, const Tensor &weights) {
  Integers declared = n.integers("kernel_shape");
  if (!declared.empty())
    n.b.requireShape(weights,
                     joined(weights.shape.take_front(2),
                            Shape(declared.begin(), declared.end())),
                     "its weights");
  return spatialExtents(weights);
}

Slides poolSlides(const Node &n, const Tensor &x) {
  refuseUnless(n.has("kernel_shape"), "it lacks the attribute 'kernel_shape'");
  Integers taps = n.integers("kernel_shape", spatialExtents(x).size(), 1);
  return slidesOf(n, spatialExtents(x), Shape(taps.begin(), taps.end()));
}

Tensor transposedConvolution(Node &n) {
  Tensor x = n[0];
  Slides slides = plainSlides(n, tapsOf(n, n[1]));
  Integers extra = n.integers("output_padding", slides.size(), 0),
           wanted = n.integers("output_shape");
  refuseUnless(spatialExtents(x).size() == slides.size() &&
                   (wanted.empty() || wanted.size() >= slides.size()),
               "its image, weights and output shape differ in rank");
  AutoPad padding = autoPadOf(n);
  for (auto [axis, slide, extent] :
       llvm::enumerate(slides, spatialExtents(x))) {
    Index full = (extent - 1) * slide.stride + slide.span();
    if (wanted.empty() && padding < SameUpper) {
      slide.high = slide.high - extra[axis];
      continue;
    }
    Index size = wanted.empty() ? min(extent * slide.stride, full + extra[axis])
                                : wanted[wanted.size() - slides.size() + axis];
    Index total = max(full + extra[axis] - size, 0);
    slide.low = padding == SameUpper ? floorDiv(total, 2) : ceilDiv(total, 2);
    slide.high = full - size - slide.low;
  }
  return convolveTransposed(n.b, x, n[1], n.optional(2), n.integer("group", 1),
                            slides);
}

Tensor poolMaxima(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  Slides slides = poolSlides(n, x);
  Tensor maxima = maxPool(b, x, slides);
  if (!n.wants(1))
    return maxima;
  Tensor positions = positionsOfMaxima(b, x, maxima, slides);
  Shape size = spatialExtents(x);
  n.give(1, b.compute(maxima.shape, [&](At at) {
    Scalar position = b.read(positions, at);
    if (n.flag("storage_order")) {
      Point point = delinearize(position, size);
      position = linearize(b, Point(llvm::reverse(point)),
                           Shape(size.rbegin(), size.rend()));
    }
    return (at[0] * x.shape[1] + at[1]) * product(size) + position;
  }));
  return maxima;
}

Tensor unpool(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  Shape shape = x.shape.take_front(2);
  for (auto [slide, extent] :
       llvm::zip_equal(poolSlides(n, x), spatialExtents(x)))
    shape.push_back((extent - 1) * slide.stride + slide.span() - slide.low -
                    slide.high);
  if (n.optional(2))
    shape = n.indices(2);
  for (const Index &extent : shape)
    b.requireAtMost(0, extent, "an extent is negative");
  Tensor blank = b.fill(product(shape), b.number(x.element, 0));
  return reshape(
      b, scatterElements(b, blank, flatten(b, n[1]), flatten(b, x), 0, nullptr),
      shape);
}

Tensor poolNorms(Node &n, function_ref<Tensor(const Tensor &)> pool) {
  int64_t p = n.integer("p", 2);
  refuseUnless(p >= 1, "its p must be positive");
  Tensor totals =
      pool(map(n.b, n[0], [&](Scalar x) { return power(abs(x.wide()), p); }));
  return map(n.b, totals, [&](Scalar total) {
    return power(total, 1.0 / p).to(n[0].element);
  });
}

Tensor columnsToImage(Node &n) {
  Shape size = n.indices(1);
  return foldColumns(n.b, n[0], size, slidesOf(n, size, n.indices(2)));
}

Tensor withActivation(Node &n, const Tensor &x, ArrayRef<double> alphas,
                      ArrayRef<double> betas) {
  StringRef name = n.text("activation", "");
  if (name == "Clip" && !alphas.empty() && !betas.empty())
    return map(n.b, x, [&](Scalar v) { return clamp(v, alphas[0], betas[0]); });
  return name.empty() ? x
                      : mapWide(n.b, x, activationNamed(name, alphas, betas));
}

Tensor fusedConvolution(Node &n) {
  std::vector<double> parameters = n.reals("activation_params");
  Tensor sum =
      add(n.b, convolutionOf(n, n[0], n[1], n.optional(2)), n.optional(3));
  return withActivation(n, sum, parameters,
                        ArrayRef(parameters).drop_front(!parameters.empty()));
}

Tensor fusedGemm(Node &n) {
  auto given = [&](StringRef name) {
    return std::vector<double>(n.has(name), n.real(name, 0));
  };
  return withActivation(n, gemmOf(n), given("activation_alpha"),
                        given("activation_beta"));
}

Tensor scaledBy(Builder &b, const Tensor &x, double factor) {
  if (factor == 1)
    return x;
  return map(b, x, [&](Scalar v) {
    return (v.to(v.type.isInteger() ? b.f64 : widened(v.type)) * factor)
        .to(v.type);
  });
}

Tensor fusedMatmul(Node &n) {
  auto side = [&](size_t input, StringRef batch, StringRef matrix) {
    return turnedIf(n, matrix,
                    n.integer(batch, 0) ? moveAxis(n.b, n[input], 0, -2)
                                        : n[input]);
  };
  Tensor left = side(0, "transBatchA", "transA");
  return scaledBy(n.b, matmul(n.b, left, side(1, "transBatchB", "transB")),
                  n.real("alpha", 1));
}

Tensor groupedMatmul(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0], weights = turnedIf(n, "transB", n[1]);
  b.requireShape(x, {n[2].extent(0), weights.extent(1)}, "its input");
  Tensor groups = gather(
      b, b.compute(weights.extent(0), [](At at) { return at[0]; }), n[2], 0);
  Shape shape = joined(groups.shape, weights.extent(2));
  Tensor init = n.optional(3)
                    ? broadcastTo(b, gather(b, n[3], groups, 0), shape)
                    : b.fill(shape, b.number(x.element, 0));
  return b.sum(init, x.shape[1], [&](At at, At k) {
    return b.read(x, {at[0], k[0]}) *
           b.read(weights, {b.read(groups, at.drop_back()), k[0], at.back()});
  });
}

Tensor causalConvolution(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0];
  Slide slide{n[1].extent(2), 1, n.integer("dilation", 1)};
  b.requireShape(x, {x.extent(0), n[1].shape[0], x.extent(-1)}, "its input");
  b.requireShape(n[1], {x.shape[1], 1, slide.taps}, "its weights");
  refuseUnless(slide.dilation >= 1, "its dilation must be positive");
  b.requireAtMost(1, slide.taps, "a window is empty");
  Index history = slide.span() - 1;
  Shape state = replaced(x.shape, 2, history);
  Tensor past = n.optional(3) ? n[3] : b.fill(state, b.number(x.element, 0));
  b.requireShape(past, state, "its state");
  Tensor all = concat(b, {past, x}, 2);
  n.give(1, slice(b, all, 2, x.shape[2], history));
  Tensor init = n.optional(2)
                    ? broadcastTo(b, alongAxis(b, n[2], 1, 3), x.shape)
                    : b.fill(x.shape, b.number(x.element, 0));
  Tensor sums = b.sum(init, slide.taps, [&](At at, At tap) {
    return b.read(all, {at[0], at[1], slide.position(at[2], tap[0])}) *
           b.read(n[1], {at[1], 0, tap[0]});
  });
  if (!n.choice("activation", {"none", "silu", "swish"}))
    return sums;
  return mapWide(b, sums, [](Scalar v) { return v * sigmoid(v); });
}

const Rule layerTable[] = {
    {"AveragePool", 1,
     "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     [](Node &n) { return averagePoolOf(n, n[0]); }},
    {"CausalConvWithState", 4, "activation dilation", causalConvolution},
    {"Col2Im", 3, "dilations pads strides", columnsToImage},
    {"Conv", 3, "auto_pad dilations group kernel_shape pads strides",
     [](Node &n) { return convolutionOf(n, n[0], n[1], n.optional(2)); }},
    {"ConvTranspose", 3,
     "auto_pad dilations group kernel_shape output_padding output_shape pads "
     "strides",
     transposedConvolution},
    {"Det", 1, "", [](Node &n) { return determinant(n.b, n[0]); }},
    {"Einsum", anyNumber, "equation",
     [](Node &n) { return einsum(n.b, n.text("equation"), n.from(0)); }},
    {"Gemm", 3, "alpha beta transA transB", [](Node &n) { return gemmOf(n); }},
    {"GlobalAveragePool", 1, "",
     [](Node &n) {
       return convert(n.b, mean(n.b, n[0], axesFrom(n[0], 2)), n[0].element);
     }},
    {"GlobalLpPool", 1, "p",
     [](Node &n) {
       return poolNorms(n, [&](const Tensor &x) {
         return reduceAxes(n.b, x, axesFrom(x, 2), Reduction::Sum);
       });
     }},
    {"GlobalMaxPool", 1, "",
     [](Node &n) {
       return convert(n.b,
                      reduceAxes(n.b, n[0], axesFrom(n[0], 2), Reduction::Max),
                      n[0].element);
     }},
    {"GroupedMatMul", 4, "transB", groupedMatmul},
    {"LpPool", 1, "auto_pad ceil_mode dilations kernel_shape p pads strides",
     [](Node &n) {
       return poolNorms(n, [&](const Tensor &x) {
         return sumPool(n.b, x, poolSlides(n, x));
       });
     }},
    {"MatMul", 2, "",
     [](Node &n) {
       return convert(n.b, matmul(n.b, n[0], n[1]), n[0].element);
     }},
    {"MaxPool", 1,
     "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
     poolMaxima},
    {"MaxUnpool", 3, "kernel_shape pads strides", unpool},
    {"com.microsoft::FusedConv", 4,
     "activation activation_params auto_pad dilations group kernel_shape pads "
     "strides",
     fusedConvolution},
    {"com.microsoft::FusedGemm", 3,
     "activation activation_alpha activation_beta alpha beta transA transB",
     fusedGemm},
    {"com.microsoft::FusedMatMul", 2,
     "alpha transA transB transBatchA transBatchB", fusedMatmul},
    {"com.microsoft::NhwcMaxPool", 1,
     "auto_pad ceil_mode dilations kernel_shape pads strides",
     [](Node &n) {
       Tensor x = moveAxis(n.b, n[0], -1, 1);
       return moveAxis(n.b, maxPool(n.b, x, poolSlides(n, x)), 1, -1);
     }},
    {"com.microsoft::TransposeMatMul", 2, "alpha transA transB", fusedMatmul},
};

} // namespace

Slides slidesOf(const Node &n, ArrayRef<Index> image, ArrayRef<Index> taps) {
  refuseUnless(image.size() == taps.size(),
               "its image and its window differ in rank");
  Slides slides = plainSlides(n, taps);
  AutoPad padding = autoPadOf(n);
  if (padding < SameUpper)
    return slides;
  for (auto [slide, extent] : llvm::zip_equal(slides, image)) {
    // The last window starts `mod(extent - 1, stride)` before the last element.
    Index total = max(slide.span() - 1 - mod(extent - 1, slide.stride), 0);
    slide.low = padding == SameUpper ? floorDiv(total, 2) : ceilDiv(total, 2);
    // Padding that no window reaches keeps the number of windows simple.
    slide.high = slide.span() - 1 - slide.low;
    slide.roundsUp = false;
  }
  return slides;
}

Tensor convolutionOf(const Node &n, Factor image, Factor weights,
                     const Tensor &bias) {
  return convolve(
      n.b, image, weights, bias, n.integer("group", 1),
      slidesOf(n, spatialExtents(image.values), tapsOf(n, weights.values)));
}

Tensor averagePoolOf(const Node &n, const Tensor &x) {
  return averagePool(n.b, x, poolSlides(n, x), n.flag("count_include_pad"));
}

Tensor turnedIf(const Node &n, StringRef name, const Tensor &x) {
  return n.integer(name, 0) && x.rank() > 1 ? moveAxis(n.b, x, -1, -2) : x;
}

Tensor gemmOf(const Node &n) {
  Builder &b = n.b;
  refuseUnless(n[1].rank() == 2, "its second input is not a matrix");
  Tensor left = turnedIf(n, "transA", n[0]);
  Tensor result = scaledBy(b, matmul(b, left, turnedIf(n, "transB", n[1])),
                           n.real("alpha", 1));
  if (!n.optional(2) || n.real("beta", 1) == 0)
    return result;
  return add(b, result,
             stretch(b, scaledBy(b, n[2], n.real("beta", 1)), result.shape));
}

ArrayRef<Rule> layerRules() { return layerTable; }

} // namespace tw::onnx
