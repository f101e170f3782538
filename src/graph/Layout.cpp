#include "graph/Layout.h"
#include "target/Target.h"

namespace tw {
namespace {

Index lengthOf(const Axis &axis, ArrayRef<Index> shape) {
  return axis.count ? axis.count : ceilDiv(shape[axis.dimension], axis.step);
}

} // namespace

SmallVector<Index, 4> delinearize(Index flat, ArrayRef<Index> shape) {
  SmallVector<Index, 4> point(shape.size());
  // The outermost coordinate that moves needs no remainder.
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1)
    ++first;
  for (size_t i = shape.size(); i-- > first;) {
    point[i] = i == first ? flat : mod(flat, shape[i]);
    flat = floorDiv(flat, shape[i]);
  }
  return point;
}

Layout Layout::rowMajor(ArrayRef<Index> shape) {
  SmallVector<Axis> axes;
  for (unsigned dimension = 0; dimension < shape.size(); ++dimension)
    axes.push_back({dimension});
  return dense(axes, shape);
}

Layout Layout::withInnermost(unsigned dimension, ArrayRef<Index> shape) {
  SmallVector<Axis, 4> axes(rowMajor(shape).axes);
  std::rotate(axes.begin() + dimension, axes.begin() + dimension + 1,
              axes.end());
  return dense(axes, shape);
}

Layout Layout::dense(ArrayRef<Axis> axes, ArrayRef<Index> shape) {
  Layout layout{SmallVector<Axis, 4>(axes), SmallVector<Index, 4>(axes.size()),
                1};
  for (size_t level = axes.size(); level-- > 0;) {
    layout.strides[level] = layout.size;
    layout.size = layout.size * lengthOf(axes[level], shape);
  }
  return layout;
}

Index Layout::address(ArrayRef<Index> indices) const {
  Index sum;
  for (auto [axis, stride] : llvm::zip_equal(axes, strides)) {
    Index digit = floorDiv(indices[axis.dimension], axis.step);
    sum = sum + stride * (axis.count ? mod(digit, axis.count) : digit);
  }
  return sum.recombine();
}

void Layout::avoidAliasing(ArrayRef<Index> shape, int64_t elementBytes) {
  constexpr int64_t crowdedStride = 512;
  if (isBlocked())
    return;
  for (auto [axis, stride] : llvm::zip_equal(axes, strides)) {
    Index length = lengthOf(axis, shape);
    if (length == 1)
      continue;
    if (mod(stride * elementBytes, crowdedStride) == 0) {
      stride = stride + Target::cacheLineBytes / elementBytes;
      size = stride * length;
    }
    return;
  }
}

} // namespace tw
