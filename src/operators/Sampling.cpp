#include "operators/Sampling.h"
#include "operators/Elementwise.h"
#include "operators/Indexing.h"
#include "operators/Loops.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::ops {
namespace {

/// A pixel along one axis, at a position that is safe to read.
struct Tap {
  Scalar position, weight, counts;
};
using Taps = SmallVector<Tap, 4>;

Taps tapsAround(Scalar x, const Index &extent, Interpolation interpolation,
                Outside outside, bool alignsCorners = false) {
  Builder &b = *x.builder;
  int reach = int(interpolation);
  Scalar base = reach ? floor(x) : roundEven(x);
  // With 32 bits, a vector holds as many positions as pixels.
  Scalar whole = positionOfWhole(base).to(b.i32);
  Taps taps;
  for (int step = reach ? 1 - reach : 0; step <= reach; ++step) {
    Scalar position = whole + step, distance = x - base - step;
    Scalar counts = b.truth(true);
    if (outside == Outside::Zeros)
      counts = (position >= 0) & (position < extent);
    if (outside == Outside::Reflection) {
      Index period = max(2 * extent - 2 * alignsCorners, 1);
      position = floorMod(position, period);
      position = min(position, period - !alignsCorners - position);
    }
    taps.push_back({clamp(position, 0, extent - 1),
                    reach == 0   ? x.like(1)
                    : reach == 1 ? 1 - abs(distance)
                                 : cubicWeight(distance, -0.75),
                    counts});
  }
  return taps;
}

/// Combines the weighted pixels at each choice of one tap for every axis.
Scalar blend(Builder &b, const Tensor &image, At leading, ArrayRef<Taps> axes,
             Reduction kind = Reduction::Sum) {
  if (axes.empty())
    return b.read(image, leading).wide();
  Scalar total;
  for (const Tap &tap : axes[0]) {
    Scalar inner =
        blend(b, image, joined(leading, tap.position), axes.drop_front(), kind);
    if (axes[0].size() > 1)
      inner = inner * tap.weight.to(inner.type);
    inner = select(tap.counts, inner, 0);
    total = total.builder ? combine(kind, total, inner) : inner;
  }
  return total;
}

void requirePixels(Builder &b, const Tensor &image, int64_t axes) {
  constexpr int64_t most = 4;
  refuseUnless(axes >= 1 && axes <= most && image.rank() == axes + 2,
               "its image has the wrong rank");
  for (const Index &extent : image.shape.drop_front(2)) {
    b.requireAtMost(1, extent, "its image is empty");
    b.requireAtMost(extent, INT32_MAX / 2, "its image is too large");
  }
}

/// Runs `pool` on each region, with its image and its scaled corners.
Tensor forEachRegion(Builder &b, const Tensor &image, const Tensor &regions,
                     const Tensor &batches, const RegionPooling &how,
                     function_ref<Tensor(Scalar, At)> pool) {
  requirePixels(b, image, 2);
  refuseUnless(how.rows >= 1 && how.columns >= 1 && how.samples >= 0,
               "its output extents must be positive");
  b.requireShape(regions, {batches.extent(0), 4}, "its regions");
  return repeatAndStack(
      b, regions.shape[0], {}, [&](Scalar region, Builder::Carried) {
        Point corners;
        for (int corner : {1, 0, 3, 2})
          corners.push_back(b.read(regions, {region, corner}).wide() *
                            how.scale);
        Scalar batch = checkedPosition(b.read(batches, region), image.shape[0]);
        return Tensors{convert(b, pool(batch, corners), image.element)};
      })[0];
}

} // namespace

Tensor sampleGrid(Builder &b, const Tensor &image, const Tensor &grid,
                  Interpolation interpolation, Outside outside,
                  bool alignsCorners) {
  int64_t axes = grid.rank() - 2;
  requirePixels(b, image, axes);
  ArrayRef<Index> size = grid.shape.drop_front().drop_back();
  b.requireShape(grid, joined(joined(image.shape[0], size), Index(axes)),
                 "its grid");
  ArrayRef<Index> pixels = image.shape.drop_front(2);
  auto tapsAt = [&](At at) {
    SmallVector<Taps, 3> taps;
    for (auto [axis, extent] : llvm::enumerate(pixels)) {
      Scalar x =
          b.read(grid, joined(at, b.integer(axes - 1 - axis))).wide() + 1;
      x = alignsCorners ? x / 2 * (extent - 1) : (x * extent - 1) / 2;
      taps.push_back(
          tapsAround(x, extent, interpolation, outside, alignsCorners));
    }
    return taps;
  };
  Shape places = joined(image.shape[0], size),
        shape = inserted(places, 1, image.shape[1]);
  constexpr int64_t fewChannels = 3;
  if (interpolation != Interpolation::Linear || axes != 2 ||
      b.extents.provesAtMost(image.shape[1], fewChannels))
    return b.compute(shape, [&](At at) {
      return blend(b, image, at.take_front(2), tapsAt(without(at, 1)))
          .to(image.element);
    });

  // The channels share each corner's weight and its offset, which is -1
  // outside.
  b.requireAtMost(product(pixels), INT32_MAX, "its image is too large");
  Tensors offsets, weights;
  for (int corner = 0; corner < 4; ++corner) {
    auto table = [&](function_ref<Scalar(Tap, Tap)> entry) {
      return b.compute(places, [&](At at) {
        SmallVector<Taps, 3> taps = tapsAt(at);
        return entry(taps[0][corner / 2], taps[1][corner % 2]);
      });
    };
    offsets.push_back(table([&](Tap y, Tap x) {
      return select(y.counts & x.counts, y.position * pixels[1] + x.position,
                    -1);
    }));
    weights.push_back(table([](Tap y, Tap x) { return y.weight * x.weight; }));
  }
  Tensor flat =
      reshape(b, image, joined(image.shape.take_front(2), product(pixels)));
  return b.compute(shape, [&](At at) {
    Scalar total;
    for (auto [offset, weight] : llvm::zip_equal(offsets, weights)) {
      Scalar where = b.read(offset, without(at, 1));
      Scalar v = b.read(flat, {at[0], at[1], max(where, 0)}).wide();
      v = select(where < 0, 0, v * b.read(weight, without(at, 1)).to(v.type));
      total = total.builder ? total + v : v;
    }
    return total.to(image.element);
  });
}

Tensor affineGrid(Builder &b, const Tensor &theta, ArrayRef<Index> size,
                  bool alignsCorners) {
  int64_t axes = size.size();
  b.requireShape(theta, {theta.extent(0), axes, axes + 1}, "its matrices");
  return b.compute(joined(joined(theta.shape[0], size), Index(axes)),
                   [&](At at) {
                     auto entry = [&](int64_t column) {
                       return b.read(theta, {at[0], at.back(), column}).wide();
                     };
                     Scalar total = entry(axes);
                     for (auto [axis, extent] : llvm::enumerate(size)) {
                       Scalar i = at[axis + 1].to(total.type);
                       Scalar x = alignsCorners ? 2 * i / max(extent - 1, 1)
                                                : (2 * i + 1) / extent;
                       total = total + entry(axes - 1 - axis) * (x - 1);
                     }
                     return total.to(theta.element);
                   });
}

Tensor convolveDeformed(Builder &b, const Tensor &image, const Tensor &weights,
                        const Tensor &offsets, const Tensor &bias,
                        const Tensor &mask, int64_t groups,
                        int64_t offsetGroups, const Slides &slides) {
  int64_t axes = slides.size();
  requirePixels(b, image, axes);
  refuseUnless(offsetGroups >= 1, "the number of groups must be positive");
  Shape taps, windows;
  for (auto [slide, extent] :
       llvm::zip_equal(slides, image.shape.drop_front(2))) {
    taps.push_back(slide.taps);
    windows.push_back(slide.windows(b, extent));
  }
  Index batch = image.shape[0], count = product(taps),
        each = floorDiv(image.shape[1], offsetGroups);
  b.requireShape(offsets,
                 joined({batch, count * (offsetGroups * axes)}, windows),
                 "its offsets");
  if (mask)
    b.requireShape(mask, joined({batch, count * offsetGroups}, windows),
                   "its mask");
  Tensor columns = b.compute(
      joined({batch, offsetGroups, each, count}, windows), [&](At at) {
        Scalar slot = at[1] * count + at[3];
        Point tap = delinearize(at[3], taps);
        SmallVector<Taps, 3> around;
        for (auto [axis, slide] : llvm::enumerate(slides)) {
          Scalar x = b.read(offsets, joined({at[0], slot * axes + axis},
                                            at.drop_front(4)))
                         .wide();
          x = x +
              (slide.position(at[4 + axis], tap[axis]) - slide.low).to(x.type);
          around.push_back(tapsAround(x, image.shape[2 + axis],
                                      Interpolation::Linear, Outside::Zeros));
        }
        Scalar value = blend(b, image, {at[0], at[1] * each + at[2]}, around)
                           .to(image.element);
        return mask ? value *
                          b.read(mask, joined({at[0], slot}, at.drop_front(4)))
                    : value;
      });
  Shape filters =
      joined({weights.extent(0), weights.extent(1) * count}, Shape(axes, 1));
  return convolve(
      b, reshape(b, columns, joined({batch, image.shape[1] * count}, windows)),
      reshape(b, weights, filters), bias, groups, Slides(axes));
}

Tensor alignRegions(Builder &b, const Tensor &image, const Tensor &regions,
                    const Tensor &batches, const RegionPooling &how) {
  Reduction kind = how.takesMaximum ? Reduction::Max : Reduction::Sum;
  return forEachRegion(
      b, image, regions, batches, how, [&](Scalar batch, At corners) {
        Point bins;
        Shape samples;
        for (int axis : {0, 1}) {
          Scalar side = corners[axis + 2] - corners[axis];
          bins.push_back((how.isHalfPixel ? side : max(side, 1)) /
                         (axis ? how.columns : how.rows));
          samples.push_back(
              how.samples
                  ? how.samples
                  : b.indexOf(max(positionOfWhole(ceil(bins.back())), 0),
                              {0, Bounds::infinity}));
        }
        Type type = widened(image.element);
        Tensor init =
            b.fill({image.shape[1], how.rows, how.columns},
                   how.takesMaximum ? b.lowest(type) : b.number(type, 0));
        Tensor pooled =
            b.reduce(init, samples, [&](At at, At sample, At running) {
              SmallVector<Taps, 2> taps;
              Scalar isInside = b.truth(true);
              for (auto [axis, bin] : llvm::enumerate(bins)) {
                const Index &extent = image.shape[2 + axis];
                Scalar x =
                    corners[axis] - 0.5 * how.isHalfPixel +
                    at[1 + axis].to(bin.type) * bin +
                    (sample[axis].to(bin.type) + 0.5) * bin / samples[axis];
                isInside = isInside & (x >= -1) & (x <= extent);
                taps.push_back(tapsAround(clamp(x, 0, extent - 1), extent,
                                          Interpolation::Linear,
                                          Outside::Border));
              }
              Scalar value = blend(b, image, {batch, at[0]}, taps, kind);
              return Point{
                  combine(kind, running[0], select(isInside, value, 0))};
            })[0];
        Scalar count = b.whole(type, product(samples));
        return map(b, pooled, [&](Scalar v) {
          return select(count > 0, how.takesMaximum ? v : v / count, 0);
        });
      });
}

Tensor poolRegions(Builder &b, const Tensor &image, const Tensor &regions,
                   const Tensor &batches, const RegionPooling &how) {
  return forEachRegion(
      b, image, regions, batches, how, [&](Scalar batch, At corners) {
        Point starts, bins;
        Shape reach;
        for (int axis : {0, 1}) {
          starts.push_back(callMath("math.round", corners[axis]));
          Scalar side = max(
              callMath("math.round", corners[axis + 2]) - starts[axis] + 1, 1);
          bins.push_back(side / (axis ? how.columns : how.rows));
          reach.push_back(b.indexOf(clamp(positionOfWhole(ceil(bins[axis])) + 2,
                                          1, image.shape[2 + axis]),
                                    {1, Bounds::infinity}));
        }
        auto binOf = [&](At at, int axis) {
          Scalar i = at[1 + axis].to(bins[axis].type);
          auto edge = [&](Scalar offset) {
            return clamp(positionOfWhole(starts[axis] + offset), 0,
                         image.shape[2 + axis]);
          };
          return std::pair(edge(floor(i * bins[axis])),
                           edge(ceil((i + 1) * bins[axis])));
        };
        Tensor init = b.fill({image.shape[1], how.rows, how.columns},
                             b.lowest(image.element));
        return b.reduce(init, reach, [&](At at, At step, At running) {
          Point source = {batch, at[0]};
          Scalar hasPixels = b.truth(true);
          for (int axis : {0, 1}) {
            auto [first, end] = binOf(at, axis);
            hasPixels = hasPixels & (first < end);
            source.push_back(max(min(first + step[axis], end - 1), 0));
          }
          return Point{
              max(running[0], select(hasPixels, b.read(image, source), 0))};
        })[0];
      });
}

} // namespace tw::ops
