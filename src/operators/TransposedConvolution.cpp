#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Windows.h"

namespace tw::ops {
namespace {

/// Compares the two ways in multiplications for each pixel. As filters of one
/// convolution, the phases may be too few to repay Winograd's transforms, or
/// hold more zeros than it makes up for.
bool prefersShiftedProducts(Builder &b, ArrayRef<Index> sides,
                            const Tensor &weights, const Slides &slides) {
  // What it costs to add a product into place, from the cache or from beyond,
  // and to transform a pixel.
  constexpr double placingNear = 48, placingFar = 160, transforming = 55;
  constexpr double cachedProducts = 1 << 18, fewestFilters = 32;
  // By the number of windows, the share of multiplications that Winograd keeps.
  constexpr double kept[] = {1, 0.8, 0.42, 0.6};
  std::optional<int64_t> channels = weights.shape[0].constant(),
                         filters = weights.shape[1].constant();
  if (!channels || !filters ||
      (weights.element != b.f32 && weights.element != b.f64))
    return false;
  double allTaps = 1, denseTaps = 1, phases = 1, pixels = 1;
  int windows = 0;
  for (auto [slide, side] : llvm::zip_equal(slides, sides)) {
    std::optional<int64_t> taps = slide.taps.constant();
    if (!taps || slide.dilation != 1)
      return false;
    int64_t each = llvm::divideCeil(*taps, slide.stride);
    allTaps *= *taps;
    phases *= slide.stride;
    pixels *= side.bounds().high;
    denseTaps *= each;
    windows += each > 1;
    // The dense windows reach over the image's edges.
    if (slide.stride > 1)
      denseTaps *=
          1 + double(each - 1) / std::max<int64_t>(side.bounds().high, 1);
  }
  double asFilters = std::max(*filters * phases, fewestFilters) * denseTaps *
                         kept[std::min(windows, 3)] +
                     (windows ? transforming : 0);
  double products = *filters * allTaps;
  double placing =
      products * pixels > cachedProducts ? placingFar : placingNear;
  return products * (*channels + placing) < *channels * asFilters;
}

/// Each phase of a transposed convolution, by way of one
/// product that meets each pixel with every tap. Unlike a few filters, all the
/// taps fill a register tile.
Tensor sumShiftedProducts(Builder &b, const Tensor &image,
                          const Tensor &weights, const Slides &slides,
                          const Slides &dense, ArrayRef<Index> phases) {
  int64_t axes = slides.size();
  Shape leading = {image.shape[0], weights.shape[1]};
  Index taps = product(weights.shape.drop_front(2));
  Tensor matrix = reshape(b, weights, {weights.shape[0], leading[1] * taps});
  Tensor pixels = reshape(
      b, image,
      {image.shape[0], image.shape[1], product(image.shape.drop_front(2))});
  Tensor products = b.sum(b.fill({leading[0], matrix.shape[1], pixels.shape[2]},
                                 b.number(image.element, 0)),
                          pixels.shape[1], [&](At at, At inner) {
                            return b.read(pixels, {at[0], inner[0], at[2]}) *
                                   b.read(matrix, {inner[0], at[1]});
                          });
  Shape low(2 + axes, 0), high = low, split = leading, windows, each;
  for (auto [axis, slide, plain] : llvm::enumerate(slides, dense)) {
    high[2 + axis] = plain.taps * slide.stride - slide.taps;
    split.insert(split.end(), {plain.taps, slide.stride});
    each.push_back(plain.taps);
    windows.push_back(image.shape[2 + axis] + plain.low);
  }
  for (const Slide &plain : dense)
    low.push_back(plain.low), high.push_back(plain.low);
  Tensor padded =
      pad(b,
          reshape(b, products,
                  joined(joined(leading, weights.shape.drop_front(2)),
                         image.shape.drop_front(2))),
          low, high, b.number(image.element, 0));
  padded = reshape(b, padded, joined(split, padded.shape.take_back(axes)));
  return b.sum(b.fill(joined(joined(leading, phases), windows),
                      b.number(image.element, 0)),
               each, [&](At at, At inner) {
                 Point source(at.take_front(2));
                 for (int64_t axis = 0; axis < axes; ++axis)
                   source.insert(source.end(),
                                 {each[axis] - 1 - inner[axis], at[2 + axis]});
                 for (int64_t axis = 0; axis < axes; ++axis)
                   source.push_back(at[2 + axes + axis] + inner[axis]);
                 return b.read(padded, source);
               });
}

} // namespace

// Outputs that are a stride apart meet the image with the same taps. Each such
// phase becomes a filter of its own in one dense convolution, whose results are
// then woven together.
Tensor convolveTransposed(Builder &b, const Tensor &image,
                          const Tensor &weights, const Tensor &bias,
                          int64_t groups, const Slides &slides) {
  int64_t axes = slides.size();
  refuseUnless(image.rank() == axes + 2 && weights.rank() == axes + 2,
               "its image, weights and window differ in rank");
  refuseUnless(groups >= 1, "the number of groups must be positive");
  b.requireEqual(image.shape[1], weights.shape[0],
                 "the channels of the image and of the weights");
  Slides dense;
  Shape phases, taps, cutLow(2, 0), cutHigh(2, 0);
  for (auto [axis, slide] : llvm::enumerate(slides)) {
    refuseUnless(slide.stride >= 1 && slide.dilation >= 1,
                 "strides and dilations must be positive");
    b.requireEqual(slide.taps, weights.shape[axis + 2], "the window's extents");
    b.requireAtMost(1, slide.taps, "a window is empty");
    Index each =
        slide.stride == 1 ? slide.taps : ceilDiv(slide.span(), slide.stride);
    Slide plain{each, 1, slide.stride == 1 ? slide.dilation : 1};
    plain.low = plain.high = plain.span() - 1;
    dense.push_back(plain);
    phases.push_back(slide.stride);
    taps.push_back(each);
    cutLow.push_back(-slide.low);
    cutHigh.push_back(slide.span() - plain.span() * slide.stride - slide.high);
  }

  Tensor grouped = inGroups(b, weights, 0, groups);
  Index depth = grouped.shape[1], filters = weights.shape[1] * groups;
  Shape spread =
      joined(joined(joined({groups, weights.shape[1]}, phases), depth), taps);
  Tensor phased = b.compute(spread, [&](At at) {
    Point source = {at[0], at[axes + 2], at[1]};
    Scalar exists = b.truth(true);
    for (auto [axis, slide] : llvm::enumerate(slides)) {
      Scalar tap = taps[axis] - 1 - at[axes + 3 + axis];
      if (slide.stride > 1) {
        Scalar place = tap * slide.stride + at[2 + axis];
        tap = place / slide.dilation;
        exists = exists & equal(place % slide.dilation, 0) & (tap < slide.taps);
        tap = min(tap, slide.taps - 1);
      }
      source.push_back(tap);
    }
    return select(exists, b.read(grouped, source), 0);
  });
  Tensor parts =
      groups == 1 && prefersShiftedProducts(b, image.shape.drop_front(2),
                                            weights, slides)
          ? sumShiftedProducts(b, image, weights, slides, dense, phases)
          : convolve(b, image,
                     reshape(b, phased,
                             joined({filters * product(phases), depth}, taps)),
                     {}, groups, dense);

  Shape leading = {image.shape[0], filters}, woven = leading;
  ArrayRef<Index> windows = parts.shape.take_back(axes);
  SmallVector<int64_t> order = {0, 1};
  for (int64_t axis = 0; axis < axes; ++axis) {
    order.append({2 + axes + axis, 2 + axis});
    woven.push_back(windows[axis] * phases[axis]);
  }
  parts = reshape(b, parts, joined(joined(leading, phases), windows));
  Tensor result = pad(b, reshape(b, transpose(b, parts, order), woven), cutLow,
                      cutHigh, b.number(image.element, 0));
  if (bias)
    b.requireShape(bias, filters, "its bias");
  return add(b, result, alongAxis(b, bias, 1, image.rank()));
}

} // namespace tw::ops
