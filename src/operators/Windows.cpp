#include "operators/Windows.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::ops {
namespace {

/// An image with the padding that its windows need.
struct Windowed {
  Windowed(Builder &b, const Tensor &x, const Slides &slides, Scalar outside)
      : slides(slides) {
    refuseUnless(x.shape.size() == slides.size() + 2,
                 "its window has " + Twine(slides.size()) +
                     " axes, so its image must have rank " +
                     Twine(slides.size() + 2));
    Shape low(2, 0), high(2, 0);
    for (auto [slide, extent] :
         llvm::zip_equal(slides, x.shape.drop_front(2))) {
      windows.push_back(slide.windows(b, extent));
      taps.push_back(slide.taps);
      low.push_back(slide.low);
      Index reach = (windows.back() - 1) * slide.stride + slide.span();
      high.push_back(!slide.roundsUp ? slide.high
                     : reach.constant()
                         ? max(slide.high, reach - slide.low - extent)
                         : slide.high + slide.stride - 1);
    }
    image = pad(b, x, low, high, outside);
    shape = joined(x.shape.take_front(2), windows);
  }

  /// `leading`, and then where the taps lie for the windows that end `at`.
  Point point(At leading, At at, At inner) const {
    Point point(leading);
    for (auto [slide, window, tap] :
         llvm::zip_equal(slides, at.take_back(slides.size()),
                         inner.take_back(slides.size())))
      point.push_back(slide.position(window, tap));
    return point;
  }

  Scalar read(Builder &b, At at, At inner) const {
    return b.read(image, point(at.take_front(2), at, inner));
  }

  const Slides &slides;
  Tensor image;
  Shape windows, taps, shape;
};

/// Where windows overlap much, pooling along one axis after another reads each
/// element less often. Gives the steps.
SmallVector<Slides> separated(const Slides &slides) {
  constexpr double readsPerPass = 4;
  double together = 1, apart = 0;
  SmallVector<Slides> steps;
  for (auto [axis, slide] : llvm::enumerate(slides)) {
    int64_t taps = slide.taps.constant().value_or(0);
    together *= taps;
    apart = apart * slide.stride + taps + readsPerPass;
    steps.emplace_back(slides.size(), Slide{1})[axis] = slide;
  }
  return apart < together ? steps : SmallVector<Slides>{slides};
}

/// Removes the taps at each end of the filters that meet only padding, as most
/// of a dilated filter's do on a small image.
void trimIdleTaps(Builder &b, ArrayRef<Index> sides, Tensor &weights,
                  Slides &slides) {
  for (auto [axis, side, slide] : llvm::enumerate(sides, slides)) {
    Index reach = (slide.windows(b, side) - 1) * slide.stride;
    std::optional<int64_t>
        first = ceilDiv(max(slide.low - reach, 0), slide.dilation).constant(),
        end = min(ceilDiv(slide.low + side, slide.dilation), slide.taps)
                  .constant();
    if (!first || !end || *first >= *end || slide.taps == *end - *first)
      continue;
    weights = slice(b, weights, axis + 2, *first, *end - *first);
    slide.low = slide.low - *first * slide.dilation;
    slide.high = slide.high - (slide.taps - *end) * slide.dilation;
    slide.taps = *end - *first;
  }
}

} // namespace

Tensor inGroups(Builder &b, const Tensor &x, int64_t axis, int64_t groups) {
  Index each = floorDiv(x.shape[axis], groups);
  b.requireEqual(each * groups, x.shape[axis],
                 "the channels and their equal groups");
  return reshape(b, x, inserted(replaced(x.shape, axis, each), axis, groups));
}

Index Slide::windows(Builder &b, const Index &extent) const {
  refuseUnless(stride >= 1 && dilation >= 1,
               "strides and dilations must be positive");
  b.requireAtMost(1, taps, "a window is empty");
  Index room = extent + low + high - span();
  if (roundsUp)
    room = room + stride - 1;
  b.requireAtMost(0, room, "the window is larger than the padded image");
  Index count = floorDiv(b.extents.resolve(room), stride) + 1;
  // No window starts in the padding at the end.
  if (roundsUp && !b.extents.provesAtMost(high + stride, span()))
    count = b.extents.least(count, ceilDiv(extent + low, stride));
  return count;
}

Tensor convolve(Builder &b, Factor image, Factor weights, const Tensor &bias,
                int64_t groups, const Slides &given) {
  refuseUnless(groups >= 1, "the number of groups must be positive");
  Slides slides = given;
  if (ArrayRef<Index> taps = weights.values.shape;
      image.values.rank() == weights.values.rank() &&
      taps.size() == slides.size() + 2 &&
      llvm::equal(taps.drop_front(2),
                  llvm::map_range(
                      slides, [](const Slide &slide) { return slide.taps; })))
    trimIdleTaps(b, image.values.shape.drop_front(2), weights.values, slides);
  Windowed windowed(b, image.values, slides,
                    image.zero ? b.only(image.zero)
                               : b.number(image.values.element, 0));
  Index filters = weights.values.extent(0), depth = weights.values.extent(1);
  b.requireShape(weights.values, joined({filters, depth}, windowed.taps),
                 "its weights");
  b.requireEqual(image.values.shape[1], depth * groups,
                 "the channels of the image and of the weights");
  if (bias)
    b.requireShape(bias, filters, "its bias");
  if (image.zero)
    image.zero = reshape(b, image.zero, {});
  if (weights.zero)
    weights.zero = broadcastTo(b, flatten(b, weights.zero), filters);
  image.values = windowed.image;
  Tensor offsets = bias;

  bool isDepthwise = groups > 1 && depth == 1 && filters == groups;
  bool isGrouped = groups > 1 && !isDepthwise;
  if (isGrouped) {
    image.values = inGroups(b, image.values, 1, groups);
    for (Tensor *x : {&weights.values, &weights.zero, &offsets})
      if (*x)
        *x = inGroups(b, *x, 0, groups);
  }
  ArrayRef<Index> filterAxes = weights.values.shape.take_front(1 + isGrouped);
  if (weights.zero)
    weights.zero = reshape(b, weights.zero,
                           joined(filterAxes, Shape(slides.size() + 1, 1)));
  Shape shape = joined(joined(windowed.shape[0], filterAxes), windowed.windows);
  auto filterOf = [&](At at) { return at.slice(1, filterAxes.size()); };
  Tensor init =
      bias ? b.compute(shape,
                       [&](At at) { return b.read(offsets, filterOf(at)); })
           : b.fill(shape, b.number(image.sumType(), 0));
  Tensor result =
      b.sum(init, isDepthwise ? windowed.taps : joined(depth, windowed.taps),
            [&](At at, At inner) {
              Point leading(at.take_front(groups > 1 ? 2 : 1)),
                  filter(filterOf(at));
              if (isDepthwise)
                filter.push_back(b.integer(0));
              else
                leading.push_back(inner[0]);
              Scalar pixel = image.read(b, windowed.point(leading, at, inner));
              return pixel * weights.read(b, joined(filter, inner));
            });
  return reshape(b, result, replaced(windowed.shape, 1, filters));
}

Tensor maxPool(Builder &b, const Tensor &x, const Slides &slides) {
  Scalar lowest = b.lowest(x.element);
  Tensor pooled = x;
  for (const Slides &step : separated(slides)) {
    Windowed windowed(b, pooled, step, lowest);
    pooled = b.reduce(b.fill(windowed.shape, lowest), windowed.taps,
                      [&](At at, At inner, At running) {
                        return Point{
                            eitherMax(running[0], windowed.read(b, at, inner))};
                      })[0];
  }
  return pooled;
}

Tensor positionsOfMaxima(Builder &b, const Tensor &x, const Tensor &maxima,
                         const Slides &slides) {
  Windowed windowed(b, x, slides, b.lowest(x.element));
  ArrayRef<Index> size = x.shape.drop_front(2);
  Scalar last = b.integer(product(size) - 1);
  return b.reduce(
      b.fill(windowed.shape, last), windowed.taps,
      [&](At at, At inner, At running) {
        Scalar v = windowed.read(b, at, inner);
        Scalar wins = equal(v, b.read(maxima, at)) | isNan(v);
        Point place = windowed.point({}, at, inner);
        for (auto [position, slide, extent] :
             llvm::zip_equal(place, slides, size)) {
          position = position - slide.low;
          wins = wins & (position >= 0) & (position < extent);
        }
        return Point{
            min(running[0], select(wins, linearize(b, place, size), last))};
      })[0];
}

Tensor sumPool(Builder &b, const Tensor &x, const Slides &slides) {
  Tensor pooled = x;
  for (const Slides &step : separated(slides)) {
    Windowed windowed(b, pooled, step, b.number(pooled.element, 0));
    pooled = b.sum(
        b.fill(windowed.shape, b.number(widened(x.element), 0)), windowed.taps,
        [&](At at, At inner) { return windowed.read(b, at, inner).wide(); });
  }
  return pooled;
}

Tensor averagePool(Builder &b, const Tensor &x, const Slides &slides,
                   bool countsPadding) {
  Tensor totals = sumPool(b, x, slides);
  auto tapsCounted = [&](At at) {
    Scalar count = b.integer(1);
    for (auto [slide, window, extent] :
         llvm::zip_equal(slides, at, x.shape.drop_front(2))) {
      Index first = countsPadding ? 0 : slide.low,
            end = slide.low + extent + (countsPadding ? slide.high : 0);
      if (!slide.roundsUp && first == 0 &&
          end == slide.low + extent + slide.high) {
        count = count * slide.taps;
        continue;
      }
      auto tapsBefore = [&](const Index &place) {
        Scalar distance = max(place - window * slide.stride, 0);
        return min((distance + slide.dilation - 1) / slide.dilation,
                   slide.taps);
      };
      count = count * (tapsBefore(end) - tapsBefore(first));
    }
    return max(count, 1).to(totals.element);
  };
  return map(b, totals, b.compute(totals.shape.drop_front(2), tapsCounted),
             [&](Scalar total, Scalar n) { return (total / n).to(x.element); });
}

Tensor foldColumns(Builder &b, const Tensor &columns, ArrayRef<Index> size,
                   const Slides &slides) {
  refuseUnless(columns.rank() == 3 && size.size() == slides.size(),
               "its columns must have rank 3, and its window the image's rank");
  Shape taps, windows;
  for (auto [slide, extent] : llvm::zip_equal(slides, size)) {
    taps.push_back(slide.taps);
    windows.push_back(slide.windows(b, extent));
  }
  b.requireEqual(columns.shape[2], product(windows), "the numbers of windows");
  Shape leading = {columns.shape[0], floorDiv(columns.shape[1], product(taps))};
  Tensor parts = reshape(b, columns, joined(joined(leading, taps), windows));
  return b.sum(b.fill(joined(leading, size), b.number(columns.element, 0)),
               taps, [&](At at, At inner) {
                 Point source = joined(at.take_front(2), inner);
                 Scalar exists = b.truth(true);
                 for (auto [axis, slide] : llvm::enumerate(slides)) {
                   Scalar start =
                       at[axis + 2] + slide.low - inner[axis] * slide.dilation;
                   Scalar window =
                       min(max(start, 0) / slide.stride, windows[axis] - 1);
                   exists = exists & equal(window * slide.stride, start);
                   source.push_back(window);
                 }
                 return select(exists, b.read(parts, source), 0);
               });
}

} // namespace tw::ops
