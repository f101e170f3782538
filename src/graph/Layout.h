/// Where each element of a tensor lies in memory.
#pragma once

#include "symbolic/Index.h"

namespace tw {

/// One level of a layout: `index[dimension] / step`, modulo `count` unless
/// that is 0. A packed matrix has two levels for its columns.
struct Axis {
  unsigned dimension;
  int64_t step = 1;
  int64_t count = 0;
  bool operator==(const Axis &) const = default;
};

/// The coordinates of element `flat` of a row-major `shape`.
SmallVector<Index, 4> delinearize(Index flat, ArrayRef<Index> shape);

struct Layout {
  /// Outermost first.
  SmallVector<Axis, 4> axes;
  /// In elements, per axis.
  SmallVector<Index, 4> strides;
  /// In elements, padding included.
  Index size;

  static Layout rowMajor(ArrayRef<Index> shape);
  /// Row-major, but for `dimension`, which comes last.
  static Layout withInnermost(unsigned dimension, ArrayRef<Index> shape);
  static Layout dense(ArrayRef<Axis> axes, ArrayRef<Index> shape);

  bool operator==(const Layout &) const = default;
  Index address(ArrayRef<Index> indices) const;
  /// The innermost axis is a block, so whole vectors of it are always there.
  bool isBlocked() const { return !axes.empty() && axes.back().count != 0; }
  /// Keeps the slices of the outermost axis off each other's cache sets.
  void avoidAliasing(ArrayRef<Index> shape, int64_t elementBytes);
};

} // namespace tw
