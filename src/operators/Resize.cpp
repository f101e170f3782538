#include "operators/Resize.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::ops {
namespace {

using Axis = Resizing::Axis;

Scalar sourceOf(Scalar position, const Axis &axis, const Index &extent,
                Resizing::Mapping mapping) {
  Builder &b = *position.builder;
  Scalar x = position.to(b.f32), before = b.whole(b.f32, extent),
         after = b.whole(b.f32, axis.size);
  Scalar centred = (x + 0.5) / axis.scale;
  switch (mapping) {
  case Resizing::HalfPixel:
    return centred - 0.5;
  case Resizing::HalfPixelSymmetric:
    return before / 2 * (1 - after / (axis.scale * before)) + centred - 0.5;
  case Resizing::HalfPixelOrFirst:
    return select(after > 1, centred - 0.5, 0);
  case Resizing::AlignCorners:
    return x * (before - 1) / max(after - 1, 1);
  case Resizing::Asymmetric:
    return x / axis.scale;
  case Resizing::HalfPixelUnshifted:
    return centred;
  case Resizing::Crop:
    return select(after > 1,
                  axis.start * (before - 1) +
                      x * (axis.end - axis.start) * (before - 1) / (after - 1),
                  0.5 * (axis.start + axis.end) * (before - 1));
  }
  llvm_unreachable("unknown mapping");
}

Scalar nearestTo(Scalar x, Scalar scale, Resizing::Rounding rounding) {
  return rounding == Resizing::HalfDown ? ceil(x - 0.5)
         : rounding == Resizing::HalfUp ? floor(x + 0.5)
         : rounding == Resizing::Down   ? floor(x)
         : rounding == Resizing::Up     ? ceil(x)
                                        : select(scale < 1, ceil(x), floor(x));
}

/// With 32 bits, a vector holds as many positions as elements.
Scalar tableEntry(Scalar position, const Index &extent) {
  return clamp(position, 0, max(extent - 1, 0)).to(position.builder->i32);
}

/// How often each element is repeated, where that is all that happens.
std::optional<int64_t> repeatsOf(const Axis &axis, const Resizing &how) {
  double scale = axis.scale.asReal().value_or(0);
  bool isCentred = how.mapping == Resizing::HalfPixel ||
                   how.mapping == Resizing::HalfPixelOrFirst;
  bool repeats = isCentred ? how.rounding <= Resizing::HalfUp
                           : how.mapping == Resizing::Asymmetric &&
                                 (how.rounding == Resizing::Down ||
                                  how.rounding == Resizing::Outward);
  if (!repeats || scale < 1 || scale > 0x1p20 || scale != std::trunc(scale))
    return std::nullopt;
  return int64_t(scale);
}

Tensor resizeToNearest(Builder &b, const Tensor &x, ArrayRef<Axis> axes,
                       const Resizing &how) {
  Shape shape = x.shape;
  Tensors sources;
  for (const Axis &axis : axes) {
    const Index &extent = x.shape[axis.axis];
    shape[axis.axis] = axis.size;
    sources.push_back(b.compute(axis.size, [&](At at) {
      Scalar source = sourceOf(at[0], axis, extent, how.mapping);
      return tableEntry(
          positionOfWhole(nearestTo(source, axis.scale, how.rounding)), extent);
    }));
  }
  return b.compute(shape, [&](At at) {
    Point point(at);
    for (auto [axis, source] : llvm::zip_equal(axes, sources)) {
      Scalar &position = point[axis.axis];
      std::optional<int64_t> repeats = repeatsOf(axis, how);
      position = repeats && b.same(axis.size, x.shape[axis.axis] * *repeats)
                     ? position / *repeats
                     : b.read(source, position);
    }
    return b.read(x, point);
  });
}

Tensor interpolateAlong(Builder &b, const Tensor &x, const Axis &axis,
                        const Resizing &how) {
  const Index &extent = x.shape[axis.axis];
  bool isCubic = how.interpolation == Interpolation::Cubic;
  Scalar narrowing = how.antialiases ? min(axis.scale, 1) : b.number(b.f32, 1);
  Index reach =
      b.indexOf(max(positionOfWhole(ceil((1 + isCubic) / narrowing)), 1),
                {1, Bounds::infinity});
  auto tapOf = [&](At at) {
    Scalar source = sourceOf(at[1], axis, extent, how.mapping);
    Scalar position = positionOfWhole(floor(source)) + (at[0] + 1 - reach);
    return std::pair(position, abs(position.to(b.f32) - source) * narrowing);
  };
  Shape table = {reach * 2, axis.size};
  Tensor positions = b.compute(
      table, [&](At at) { return tableEntry(tapOf(at).first, extent); });
  Tensor weights = b.compute(table, [&](At at) {
    auto [position, distance] = tapOf(at);
    Scalar weight =
        isCubic ? cubicWeight(distance, how.cubicSlope) : max(1 - distance, 0);
    if (how.excludesOutside)
      weight = select((position >= 0) & (position < extent), weight, 0);
    return weight.to(x.element);
  });
  if (how.antialiases || how.excludesOutside)
    weights = map(b, weights, reduceAxes(b, weights, 0, Reduction::Sum),
                  [](Scalar w, Scalar total) {
                    return select(equal(total, 0), w, w / total);
                  });

  auto term = [&](At at, At tap) {
    Point row = {tap[0], at[axis.axis]};
    return b.read(x, replaced(at, axis.axis, b.read(positions, row))) *
           b.read(weights, row);
  };
  Shape shape = replaced(x.shape, axis.axis, axis.size);
  if (how.antialiases)
    return b.sum(b.fill(shape, b.number(x.element, 0)), table[0], term);
  return b.compute(shape, [&](At at) {
    Scalar total = term(at, b.integer(0));
    for (int64_t tap = 1; tap < (isCubic ? 4 : 2); ++tap)
      total = total + term(at, b.integer(tap));
    return total;
  });
}

} // namespace

Scalar cubicWeight(Scalar distance, double slope) {
  Scalar d = abs(distance);
  return select(d <= 1, ((slope + 2) * d - (slope + 3)) * d * d + 1,
                select(d < 2, (((d - 5) * d + 8) * d - 4) * slope, 0));
}

Scalar positionOfWhole(Scalar whole) {
  constexpr double far = 0x1p30;
  Builder &b = *whole.builder;
  return select(whole > -far, select(whole < far, whole, far), -far)
      .to(b.i32)
      .to(b.i64);
}

Tensor resize(Builder &b, const Tensor &x, const Resizing &how) {
  std::vector<Axis> axes;
  for (const Axis &axis : how.axes) {
    const Index &extent = x.shape[axis.axis];
    b.requireAtMost(0, axis.size, "a size is negative");
    bool isWhole = how.mapping != Resizing::Crop ||
                   (axis.start.asReal() == 0 && axis.end.asReal() == 1);
    if (isWhole && axis.scale.asReal() == 1 && b.same(axis.size, extent))
      continue;
    b.requireAtMost(min(axis.size, 1), extent, "an empty axis cannot grow");
    axes.push_back(axis);
  }
  if (axes.empty())
    return x;

  Tensor result;
  if (how.interpolation == Interpolation::Nearest) {
    result = resizeToNearest(b, x, axes, how);
  } else {
    // The last axis gathers single elements, so it goes while there are few.
    result = convert(b, x, x.element == b.f64 ? b.f64 : b.f32);
    auto turnOf = [&](const Axis &axis) {
      bool shrinks = axis.axis + 1 < x.rank() &&
                     b.extents.provesAtMost(axis.size, x.shape[axis.axis]);
      return std::pair(!shrinks, -int64_t(axis.axis));
    };
    llvm::sort(axes, [&](const Axis &a, const Axis &c) {
      return turnOf(a) < turnOf(c);
    });
    for (const Axis &axis : axes)
      result = interpolateAlong(b, result, axis, how);
    result = map(b, result, [&](Scalar v) {
      if (x.element.isInteger())
        v = clamp(how.antialiases ? floor(v + 0.5) : v,
                  b.lowest(x.element).to(v.type),
                  b.highest(x.element).to(v.type));
      return v.to(x.element);
    });
  }
  if (how.mapping != Resizing::Crop)
    return result;
  return b.compute(result.shape, [&](At at) {
    Scalar isInside = b.truth(true);
    for (const Axis &axis : axes) {
      const Index &extent = x.shape[axis.axis];
      Scalar source = sourceOf(at[axis.axis], axis, extent, how.mapping);
      isInside = isInside & (source >= 0) & (source <= extent - 1);
    }
    return select(isInside, b.read(result, at),
                  b.number(b.f32, how.outside).to(x.element));
  });
}

} // namespace tw::ops
