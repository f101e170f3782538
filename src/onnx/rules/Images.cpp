// Resizing, sampling and the operators of detection.
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"
#include "operators/Sampling.h"
#include "operators/Sorting.h"

namespace tw::onnx {
namespace {

using namespace ops;

Interpolation interpolationOf(const Node &n, StringRef usual) {
  if (!n.has("mode"))
    return usual == "nearest" ? Interpolation::Nearest : Interpolation::Linear;
  constexpr Interpolation modes[] = {
      Interpolation::Nearest, Interpolation::Linear, Interpolation::Linear,
      Interpolation::Cubic, Interpolation::Cubic};
  return modes[n.choice("mode",
                        {"nearest", "linear", "bilinear", "cubic", "bicubic"})];
}

/// Empty where the input is absent.
Point floatsOf(const Node &n, size_t input) {
  if (!n.optional(input))
    return {};
  return n.b.elementsOf(convert(n.b, n[input], n.b.f32));
}

void scaleAxes(Builder &b, const Tensor &x, Resizing &how, At scales,
               bool rounds = false) {
  refuseUnless(scales.size() == how.axes.size(),
               "it needs a scale for each axis");
  for (auto [axis, scale] : llvm::zip_equal(how.axes, scales)) {
    b.check(scale > 0, "a scale is not positive");
    Scalar size = scale * x.shape[axis.axis];
    axis.scale = scale;
    axis.size = b.indexOf(
        size.index ? size.to(b.i64)
                   : positionOfWhole(floor(rounds ? size + 0.5 : size)),
        {0, Bounds::infinity});
  }
}

void sizeAxes(Node &n, Resizing &how) {
  Builder &b = n.b;
  Shape sizes = n.indices(3);
  refuseUnless(sizes.size() == how.axes.size(),
               "it needs a size for each axis");
  size_t policy = n.choice("keep_aspect_ratio_policy",
                           {"stretch", "not_larger", "not_smaller"});
  Scalar common;
  for (auto [axis, size] : llvm::zip_equal(how.axes, sizes)) {
    const Index &extent = n[0].shape[axis.axis];
    std::optional<Index> ratio = divideExactly(size, extent);
    axis.size = size;
    axis.scale = ratio ? b.whole(b.f32, *ratio) : b.whole(b.f32, size) / extent;
    common = !common.builder ? axis.scale
             : policy == 1   ? min(common, axis.scale)
                             : max(common, axis.scale);
  }
  if (policy)
    scaleAxes(b, n[0], how, Point(sizes.size(), common), /*rounds=*/true);
}

Resizing resizingOf(const Node &n) {
  Resizing how;
  how.interpolation = interpolationOf(n, "nearest");
  Integers axes = n.integers("axes");
  if (axes.empty())
    llvm::append_range(axes, axesFrom(n[0], 0));
  for (int64_t &axis : axes) {
    axis = n[0].axis(axis);
    how.axes.push_back(
        {axis, 0, {}, n.b.number(n.b.f32, 0), n.b.number(n.b.f32, 1)});
  }
  llvm::sort(axes);
  refuseUnless(std::ranges::adjacent_find(axes) == axes.end(),
               "it names an axis twice");
  return how;
}

Tensor upsample(Node &n) {
  Resizing how = resizingOf(n);
  how.mapping = Resizing::Asymmetric;
  how.rounding = Resizing::Outward;
  Point scales = floatsOf(n, 1);
  for (double scale : n.reals("scales"))
    scales.push_back(n.b.number(n.b.f32, scale));
  scaleAxes(n.b, n[0], how, scales);
  return resize(n.b, n[0], how);
}

Tensor resizeImage(Node &n) {
  if (n.version < 11)
    return upsample(n);
  Resizing how = resizingOf(n);
  how.mapping = Resizing::Mapping(
      n.choice("coordinate_transformation_mode",
               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                "tf_crop_and_resize"}));
  how.rounding = Resizing::Rounding(
      n.choice("nearest_mode",
               {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  how.cubicSlope = n.real("cubic_coeff_a", -0.75);
  how.antialiases = n.flag("antialias");
  how.excludesOutside = n.flag("exclude_outside");
  how.outside = n.real("extrapolation_value", 0);
  if (how.mapping == Resizing::Crop) {
    Point region = floatsOf(n, 1);
    refuseUnless(region.size() == 2 * how.axes.size(),
                 "it needs a start and an end for each axis");
    for (auto [i, axis] : llvm::enumerate(how.axes)) {
      axis.start = region[i];
      axis.end = region[how.axes.size() + i];
    }
  }
  if (n.optional(3) && n[3].size() != 0)
    sizeAxes(n, how);
  else
    scaleAxes(n.b, n[0], how, floatsOf(n, 2));
  return resize(n.b, n[0], how);
}

Tensor sampleByGrid(Node &n) {
  return sampleGrid(
      n.b, n[0], n[1], interpolationOf(n, "linear"),
      Outside(n.choice("padding_mode", {"zeros", "border", "reflection"})),
      n.flag("align_corners"));
}

Tensor gridOfMatrices(Node &n) {
  Shape size = n.indices(1);
  refuseUnless(size.size() > 2, "its size lacks the image's extents");
  for (const Index &extent : size)
    n.b.requireAtMost(0, extent, "an extent is negative");
  n.b.requireEqual(size[0], n[0].extent(0), "its batch extents");
  return affineGrid(n.b, n[0], ArrayRef(size).drop_front(2),
                    n.flag("align_corners"));
}

Tensor deformedConvolution(Node &n) {
  refuseUnless(n[0].rank() > 2 && n[1].rank() > 2,
               "its image and weights lack axes");
  return convolveDeformed(
      n.b, n[0], n[1], n[2], n.optional(3), n.optional(4),
      n.integer("group", 1), n.integer("offset_group", 1),
      slidesOf(n, n[0].shape.drop_front(2), n[1].shape.drop_front(2)));
}

Tensor alignedRegions(Node &n) {
  constexpr StringLiteral mapping = "coordinate_transformation_mode";
  return alignRegions(
      n.b, n[0], n[1], n[2],
      {n.integer("output_height", 1), n.integer("output_width", 1),
       n.real("spatial_scale", 1), n.integer("sampling_ratio", 0),
       n.choice("mode", {"avg", "max"}) == 1,
       n.version >= 16 &&
           n.choice(mapping, {"half_pixel", "output_half_pixel"}) == 0});
}

Tensor pooledRegions(Node &n) {
  Builder &b = n.b;
  Integers size = n.integers("pooled_shape", 2, 0);
  b.requireShape(n[1], {n[1].extent(0), 5}, "its regions");
  return poolRegions(b, n[0], slice(b, n[1], 1, 1, 4),
                     convert(b, pick(b, n[1], 1, 0), b.i64),
                     {size[0], size[1], n.real("spatial_scale", 1)});
}

Tensor suppressNonMaxima(Node &n) {
  Builder &b = n.b;
  Tensor boxes = n[0];
  b.requireShape(boxes, {boxes.extent(0), boxes.extent(1), 4}, "its boxes");
  if (n.flag("center_point_box"))
    boxes = b.compute(boxes.shape, [&](At at) {
      Scalar centre = b.read(n[0], {at[0], at[1], at[2] % 2}),
             half = b.read(n[0], {at[0], at[1], at[2] % 2 + 2}) / 2;
      return select(at[2] < 2, centre - half, centre + half);
    });
  return suppressOverlaps(
      b, boxes, n[1], n.optional(2) ? n.scalar(2) : b.integer(0),
      n.optional(3) ? n.scalar(3) : b.number(boxes.element, 0),
      n.optional(4) ? std::optional(n.scalar(4)) : std::nullopt);
}

Tensor scaleImage(Node &n) {
  Builder &b = n.b;
  Tensor biases = n.has("bias")
                      ? alongAxis(b, n.realsAsTensor("bias"), 1, n[0].rank())
                      : Tensor();
  return scaleAndShift(b, n[0],
                       b.fromScalar(b.number(b.f32, n.real("scale", 1))),
                       biases, n[0].element);
}

const Rule imageTable[] = {
    {"AffineGrid", 2, "align_corners", gridOfMatrices},
    {"DeformConv", 5, "dilations group kernel_shape offset_group pads strides",
     deformedConvolution},
    {"GridSample", 2, "align_corners mode padding_mode", sampleByGrid},
    {"ImageScaler", 1, "bias scale", scaleImage},
    {"MaxRoiPool", 2, "pooled_shape spatial_scale", pooledRegions},
    {"NonMaxSuppression", 5, "center_point_box", suppressNonMaxima},
    {"Resize", 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a "
     "exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
     resizeImage},
    {"RoiAlign", 3,
     "coordinate_transformation_mode mode output_height output_width "
     "sampling_ratio spatial_scale",
     alignedRegions},
    {"Upsample", 2, "mode scales", upsample},
    {"com.microsoft::GridSample", 2, "align_corners mode padding_mode",
     sampleByGrid},
};

} // namespace

ArrayRef<Rule> imageRules() { return imageTable; }

} // namespace tw::onnx
