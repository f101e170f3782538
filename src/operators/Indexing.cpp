#include "operators/Indexing.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::ops {
namespace {

constexpr StringLiteral outOfRange = "an index is out of range";

/// A read from an empty axis has nowhere to land while its index is checked.
void requireSomethingToRead(Builder &b, const Index &extent,
                            const Index &reads) {
  b.check((b.integer(extent) > 0) | equal(b.integer(reads), 0), outOfRange);
}

std::optional<Bounds> rangeOfConstant(const Tensor &x) {
  if (!x.constant ||
      !(x.element.isSignlessInteger(64) || x.element.isSignlessInteger(32)))
    return std::nullopt;
  auto resource = dyn_cast<DenseResourceElementsAttr>(x.constant);
  ArrayRef<char> bytes = resource
                             ? resource.getData()
                             : cast<DenseElementsAttr>(x.constant).getRawData();
  unsigned width = x.element.getIntOrFloatBitWidth();
  Bounds range{INT64_MAX, INT64_MIN};
  for (uint64_t word = 0; !bytes.empty(); bytes = bytes.drop_front(width / 8)) {
    std::memcpy(&word, bytes.data(), width / 8);
    int64_t value = llvm::SignExtend64(word, width);
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

void requireNoLarger(Builder &b, const Tensor &indices, const Tensor &x,
                     int64_t axis) {
  refuseUnless(indices.rank() == x.rank(),
               "its indices and its data differ in rank");
  for (int64_t other = 0; other < x.rank(); ++other)
    if (other != axis)
      b.requireAtMost(indices.shape[other], x.shape[other],
                      "its indices are larger than its data");
}

int64_t coordinatesIn(const Tensor &indices, int64_t most) {
  std::optional<int64_t> count = indices.extent(-1).constant();
  refuseUnless(count && *count <= most,
               "the last extent of its indices must be a constant, at most " +
                   Twine(most));
  return *count;
}

/// The coordinates in row `row` of `indices`, into axes of the given extents.
Point pointAt(Builder &b, const Tensor &indices, At row,
              ArrayRef<Index> extents) {
  Point point;
  for (auto [number, extent] : llvm::enumerate(extents))
    point.push_back(checkedPosition(
        b.read(indices, joined(row, b.integer(number))), extent));
  return point;
}

Tensor merged(Builder &b, const Tensor &x, At at, Scalar update, Merge merge) {
  return b.write(x, at, merge ? merge(b.read(x, at), update) : update);
}

} // namespace

Scalar checkedPosition(Scalar index, const Index &extent, bool wraps) {
  Builder &b = *index.builder;
  refuseUnless(index.type.isInteger(),
               "its indices are " + nameOf(index.type) + ", not integers");
  index = index.to(b.i64);
  Scalar position = wraps ? select(index < 0, index + extent, index) : index;
  b.check((position >= 0) & (position < extent), outOfRange);
  return position;
}

Tensor checkedPositions(Builder &b, const Tensor &indices, const Index &extent,
                        bool wraps) {
  // Checked here, constant indices leave a lookup that the engine can fold.
  if (auto range = rangeOfConstant(indices); range && range->low >= 0) {
    b.requireAtMost(range->high, extent - 1, outOfRange);
    return convert(b, indices, b.i64);
  }
  requireSomethingToRead(b, extent, indices.size());
  return map(b, indices, [&](Scalar index) {
    return checkedPosition(index, extent, wraps);
  });
}

Tensor gather(Builder &b, const Tensor &x, const Tensor &indices,
              int64_t along) {
  int64_t axis = x.axis(along);
  Shape shape = joined(joined(x.shape.take_front(axis), indices.shape),
                       x.shape.drop_front(axis + 1));
  if (indices.isKnown() && indices.size() == 1) {
    Index position = b.indexOf(checkedPosition(b.only(indices), x.shape[axis]));
    return reshape(b, slice(b, x, axis, position, 1), shape);
  }
  Tensor positions = checkedPositions(b, indices, x.shape[axis]);
  return b.compute(shape, [&](At at) {
    Point source = joined(at.take_front(axis),
                          b.read(positions, at.slice(axis, indices.rank())));
    return b.read(x, joined(source, at.drop_front(axis + indices.rank())));
  });
}

Tensor gatherElements(Builder &b, const Tensor &x, const Tensor &indices,
                      int64_t along) {
  int64_t axis = x.axis(along);
  requireNoLarger(b, indices, x, axis);
  Tensor positions = checkedPositions(b, indices, x.shape[axis]);
  return b.compute(indices.shape, [&](At at) {
    return b.read(x, replaced(at, axis, b.read(positions, at)));
  });
}

Tensor gatherPoints(Builder &b, const Tensor &x, const Tensor &indices,
                    int64_t batchAxes) {
  refuseUnless(batchAxes >= 0 && batchAxes < std::min(x.rank(), indices.rank()),
               "it has more batch axes than its operands");
  int64_t count = coordinatesIn(indices, x.rank() - batchAxes);
  for (int64_t axis = 0; axis < batchAxes; ++axis)
    b.requireEqual(x.shape[axis], indices.shape[axis], "its batch extents");
  Tensors positions;
  for (int64_t number = 0; number < count; ++number)
    positions.push_back(checkedPositions(b, pick(b, indices, -1, number),
                                         x.shape[batchAxes + number]));
  ArrayRef<Index> rows = indices.shape.drop_back();
  return b.compute(
      joined(rows, x.shape.drop_front(batchAxes + count)), [&](At at) {
        Point source(at.take_front(batchAxes));
        for (const Tensor &column : positions)
          source.push_back(b.read(column, at.take_front(rows.size())));
        return b.read(x, joined(source, at.drop_front(rows.size())));
      });
}

Tensors forEachPoint(Builder &b, ArrayRef<Index> box, Builder::Carried initial,
                     function_ref<Tensors(At, Builder::Carried)> step) {
  if (box.empty())
    return step({}, initial);
  auto inner = [&](Scalar first, Builder::Carried carried) {
    return forEachPoint(b, box.drop_front(), carried,
                        [&](At rest, Builder::Carried innermost) {
                          return step(joined(first, rest), innermost);
                        });
  };
  return box[0] == 1 ? inner(b.integer(0), initial)
                     : b.repeat(box[0], initial, inner);
}

Tensor scatterElements(Builder &b, const Tensor &x, const Tensor &indices,
                       const Tensor &updates, int64_t along, Merge merge) {
  int64_t axis = x.axis(along);
  requireNoLarger(b, indices, x, axis);
  b.requireShape(updates, indices.shape, "its updates");
  return forEachPoint(b, indices.shape, x, [&](At at, Builder::Carried now) {
    Scalar position = checkedPosition(b.read(indices, at), x.shape[axis]);
    return Tensors{merged(b, now[0], replaced(at, axis, position),
                          b.read(updates, at), merge)};
  })[0];
}

Tensor scatterPoints(Builder &b, const Tensor &x, const Tensor &indices,
                     const Tensor &updates, Merge merge) {
  int64_t count = coordinatesIn(indices, x.rank());
  ArrayRef<Index> rows = indices.shape.drop_back(),
                  part = x.shape.drop_front(count);
  b.requireShape(updates, joined(rows, part), "its updates");
  return forEachPoint(b, rows, x, [&](At row, Builder::Carried before) {
    Point target = pointAt(b, indices, row, x.shape.take_front(count));
    return forEachPoint(b, part, before, [&](At at, Builder::Carried now) {
      return Tensors{merged(b, now[0], joined(target, at),
                            b.read(updates, joined(row, at)), merge)};
    });
  })[0];
}

Tensor nonZeroPositions(Builder &b, const Tensor &x) {
  Tensor flags =
      flatten(b, map(b, x, [&](Scalar v) { return v.to(b.i1).to(b.i64); }));
  if (flags.isKnown() &&
      llvm::all_of(flags.known, [](Scalar v) { return v.asInteger(); })) {
    Point positions;
    for (auto [position, flag] : llvm::enumerate(flags.known))
      if (flag.asInteger() == 1)
        positions.push_back(b.integer(position));
    return b.fromScalars(b.i64, Index(positions.size()), positions);
  }
  Index count = b.indexOf(b.only(reduceAxes(b, flags, 0, Reduction::Sum)),
                          {0, Bounds::infinity});
  // Every position is written, and only those that count are stepped over.
  Tensors found = b.repeat(
      flags.size(), {b.fill(count + 1, b.integer(0)), b.fill({}, b.integer(0))},
      [&](Scalar position, Builder::Carried now) {
        Scalar next = b.only(now[1]);
        return Tensors{b.write(now[0], next, position),
                       b.fromScalar(next + b.read(flags, position))};
      });
  return slice(b, found[0], 0, 0, count);
}

} // namespace tw::ops
