#include "operators/Movement.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace tw::ops {
namespace {

bool hasNoElements(ArrayRef<Index> shape) {
  return llvm::is_contained(shape, Index(0));
}

/// Whether moving the elements of `x` is best done by evaluating them.
bool isSmallAndKnown(const Tensor &x) {
  constexpr int64_t most = 64;
  return x.isKnown() && x.size().constant().value_or(INT64_MAX) <= most;
}

struct Regrouping {
  SmallVector<ReassociationIndices> from, to;
};

/// Pairs the shortest runs of axes that are known to hold as many elements.
/// Whatever is left is one more pair.
Regrouping regroup(Builder &b, ArrayRef<Index> from, ArrayRef<Index> to) {
  Regrouping groups;
  size_t i = 0, j = 0;
  auto shortest = [&]() -> std::pair<size_t, size_t> {
    for (size_t p = 1; i + p < from.size(); ++p)
      for (size_t q = 1; j + q < to.size(); ++q)
        if (b.same(product(from.slice(i, p)), product(to.slice(j, q))))
          return {p, q};
    return {from.size() - i, to.size() - j};
  };
  while (i < from.size()) {
    auto [p, q] = shortest();
    groups.from.push_back(llvm::to_vector<2>(llvm::seq<int64_t>(i, i + p)));
    groups.to.push_back(llvm::to_vector<2>(llvm::seq<int64_t>(j, j + q)));
    i += p, j += q;
  }
  return groups;
}

/// Python's meaning of a negative position, with nothing clipped yet.
Index fromEitherEnd(Builder &b, const Index &position, const Index &extent) {
  if (std::optional<int64_t> known = position.constant()) {
    // Exporters write a large number for "to the end".
    constexpr int64_t large = 1'000'000'000, beyondAny = int64_t(1) << 40;
    if (*known > -large && *known < large)
      return *known < 0 ? position + extent : position;
    if (*known > -beyondAny && *known < beyondAny) {
      if (extent.constant())
        return *known < 0 ? position + extent : position;
      b.requireAtMost(extent, std::abs(*known) - 1,
                      "a sliced axis is too long");
    }
    return *known < 0 ? Index(-1) : extent;
  }
  if (b.extents.provesAtMost(0, position))
    return position;
  if (b.extents.provesAtMost(position, -1))
    return position + extent;
  // A value from data may be so large that reasoning about it would overflow.
  Scalar given = b.wrap(b.i64, b.valueOf(b.integer(position)));
  return b.indexOf(clamp(select(given < 0, given + extent, given), -1, extent),
                   {-1, Bounds::infinity});
}

Scalar mirrored(Scalar position, const Index &extent, Border border) {
  if (border == Border::Edge)
    return clamp(position, 0, extent - 1);
  // As an index, the remainder shows the compiler where the interior is.
  auto wrapped = [&](const Index &period) {
    Builder &b = *position.builder;
    return b.integer(mod(b.indexOf(position), max(period, 1)));
  };
  if (border == Border::Wrap)
    return wrapped(extent);
  Scalar folded = wrapped(2 * extent - 2);
  return min(folded, max(2 * extent - 2, 0) - folded);
}

} // namespace

Tensor slice(Builder &b, const Tensor &x, const Box &box) {
  bool isWhole = true;
  Box forward = box;
  SmallVector<int64_t> flipped;
  for (auto [axis, offset, size, stride] :
       llvm::enumerate(forward.offsets, forward.sizes, forward.strides)) {
    size = b.extents.resolve(size);
    if (size == 1)
      stride = 1;
    if (stride.constant().value_or(0) < 0) {
      offset = b.extents.greatest(offset + (size - 1) * stride, 0);
      stride = -stride;
      flipped.push_back(axis);
    }
    isWhole &= stride == 1 && b.same(size, x.shape[axis]);
  }
  if (hasNoElements(forward.sizes))
    return b.fromScalars(x.element, forward.sizes, {});
  if (isWhole)
    return flip(b, b.refreshed(x), flipped);
  Tensor part = b.wrap(x.element, forward.sizes, nullptr);
  if (hasNoElements(x.shape))
    return b.fill(part.shape, b.number(x.element, 0));
  if (x.isKnown() && isSmallAndKnown(part) && staticShape(box.offsets))
    return b.compute(part.shape, [&](At at) {
      Point source;
      for (auto [i, offset, stride] :
           llvm::zip_equal(at, box.offsets, box.strides))
        source.push_back(i * stride + offset);
      return b.read(x, source);
    });
  Value source = b.valueOf(x);
  auto offsets = b.foldedValues(forward.offsets),
       sizes = b.foldedValues(forward.sizes),
       strides = b.foldedValues(forward.strides);
  OpBuilder builder = b.host();
  part.value = tensor::ExtractSliceOp::create(builder, b.location, source,
                                              offsets, sizes, strides);
  return flip(b, part, flipped);
}

Tensor slice(Builder &b, const Tensor &x, int64_t axis, const Index &first,
             const Index &count) {
  Box box(x);
  box.offsets[x.axis(axis)] = first;
  box.sizes[x.axis(axis)] = count;
  return slice(b, x, box);
}

Tensor pick(Builder &b, const Tensor &x, int64_t axis, const Index &position) {
  return reshape(b, slice(b, x, axis, position, 1),
                 without(x.shape, x.axis(axis)));
}

Tensor place(Builder &b, const Tensor &x, int64_t axis, const Index &position,
             const Tensor &part) {
  b.requireShape(part, without(x.shape, axis), "a part of a result");
  if (hasNoElements(x.shape))
    return x;
  if (part.rank() == 0)
    return b.write(x, b.integer(position), b.only(part));
  Box box(x);
  box.offsets[axis] = position;
  box.sizes[axis] = 1;
  Value source = b.castTo(b.typeOf(x.element, box.sizes),
                          b.valueOf(unsqueeze(b, part, axis))),
        destination = b.valueOf(x);
  auto offsets = b.foldedValues(box.offsets), sizes = b.foldedValues(box.sizes),
       strides = b.foldedValues(box.strides);
  OpBuilder builder = b.host();
  return b.wrap(x.element, x.shape,
                tensor::InsertSliceOp::create(builder, b.location, source,
                                              destination, offsets, sizes,
                                              strides));
}

void narrowLikePython(Builder &b, Box &box, int64_t axis, const Index &start,
                      const Index &stop, const Index &step) {
  const Extents &known = b.extents;
  Index extent = box.sizes[axis], stride = step;
  if (std::optional<int64_t> fixed = step.constant()) {
    constexpr int64_t beyondAny = int64_t(1) << 40;
    refuseUnless(*fixed != 0, "a step is 0");
    stride = std::clamp(*fixed, -beyondAny, beyondAny);
  } else {
    b.requireAtMost(1, step, "a step that is not a constant must be positive");
    stride = b.extents.resolve(step);
  }
  Index first = fromEitherEnd(b, start, extent),
        end = fromEitherEnd(b, stop, extent);
  auto clip = [&](const Index &position, const Index &low, const Index &high) {
    return known.least(known.greatest(position, low), high);
  };
  bool isBackward = stride.constant().value_or(0) < 0;
  first = clip(first, 0, extent - isBackward);
  end = clip(end, -isBackward, extent - isBackward);
  Index span = known.greatest(isBackward ? first - end : end - first, 0);
  box.offsets[axis] = first;
  box.sizes[axis] = ceilDiv(span, isBackward ? -stride : stride);
  box.strides[axis] = stride;
}

Tensors splitInto(Builder &b, const Tensor &x, int64_t axis,
                  ArrayRef<Index> sizes) {
  Shape starts = {0};
  for (const Index &size : sizes) {
    b.requireAtMost(0, size, "the size of a part is negative");
    b.requireAtMost(size, x.extent(axis), "a part is larger than the whole");
    starts.push_back(starts.back() + size);
  }
  b.requireEqual(starts.back(), x.extent(axis),
                 "the extents of the parts and of the whole");
  Tensors parts;
  for (auto [start, size] : llvm::zip(starts, sizes))
    parts.push_back(slice(b, x, axis, start, size));
  return parts;
}

Tensors splitEvenly(Builder &b, const Tensor &x, int64_t axis, int64_t parts) {
  Index each = floorDiv(x.extent(axis), parts);
  b.requireEqual(each * parts, x.extent(axis), "an extent and its equal parts");
  return splitInto(b, x, axis, Shape(parts, each));
}

Tensor reshape(Builder &b, const Tensor &given, ArrayRef<Index> shape) {
  Tensor result = b.wrap(given.element, shape, nullptr);
  b.requireEqual(given.size(), result.size(),
                 "the numbers of elements before and after reshaping");
  Tensor x = b.refreshed(given);
  result = b.refreshed(result);
  if (x.shape == result.shape)
    return x;
  if (hasNoElements(result.shape))
    return result;
  if (hasNoElements(x.shape))
    return b.fill(result.shape, b.number(x.element, 0));
  if (x.constant && staticShape(result.shape))
    if (auto dense = dyn_cast<DenseElementsAttr>(x.constant))
      return b.constant(x.element,
                        dense.reshape(b.typeOf(x.element, result.shape)));
  if (!x.known.empty() && staticShape(result.shape))
    return b.fromScalars(x.element, result.shape, x.known);

  Value value = b.valueOf(x);
  SmallVector<OpFoldResult> sizes = b.foldedValues(result.shape);
  Regrouping groups;
  if (x.rank() && result.rank())
    groups = regroup(b, x.shape, result.shape);
  else
    value = b.castTo(b.typeOf(x.element, Shape(x.rank(), 1)), value);
  OpBuilder builder = b.host();
  if (groups.from.size() < x.shape.size())
    value = tensor::CollapseShapeOp::create(builder, b.location, value,
                                            groups.from);
  if (groups.to.size() < result.shape.size()) {
    RankedTensorType type = b.typeOf(x.element, result.shape);
    value = b.castTo(
        tensor::CollapseShapeOp::inferCollapsedType(type, groups.to), value);
    value = tensor::ExpandShapeOp::create(builder, b.location, type, value,
                                          groups.to, sizes);
  }
  result.value = value;
  return result;
}

Index missingExtent(Builder &b, const Tensor &x, ArrayRef<Index> others) {
  Shape above = b.refreshed(x).shape;
  Index below = 1;
  for (const Index &other : others) {
    auto twin = llvm::find_if(
        above, [&](const Index &extent) { return b.same(extent, other); });
    if (twin == above.end())
      below = below * b.extents.resolve(other);
    else
      above.erase(twin);
  }
  refuseUnless(below != 0, "an extent of -1 stands beside an extent of 0");
  Index extent = divideExactly(product(above), below)
                     .value_or(floorDiv(product(above), below));
  b.extents.assumeAtMost(0, extent);
  return extent;
}

Tensor flatten(Builder &b, const Tensor &x) { return reshape(b, x, x.size()); }

Tensor unsqueeze(Builder &b, const Tensor &x, int64_t axis) {
  return reshape(b, x, inserted(x.shape, axisAmong(axis, x.rank() + 1), 1));
}

Tensor alongAxis(Builder &b, const Tensor &vector, int64_t axis, int64_t rank) {
  if (!vector)
    return vector;
  return reshape(
      b, vector,
      replaced(Shape(rank - axisAmong(axis, rank), 1), 0, vector.size()));
}

Tensor transpose(Builder &b, const Tensor &x, ArrayRef<int64_t> order) {
  SmallVector<int64_t> sorted(order);
  llvm::sort(sorted);
  refuseUnless(llvm::equal(sorted, llvm::seq(x.rank())),
               "the order of axes must name each of " + Twine(x.rank()) +
                   " once");
  if (llvm::is_sorted(order))
    return x;
  Shape shape;
  for (int64_t axis : order)
    shape.push_back(x.shape[axis]);
  return b.compute(shape, [&](At at) {
    return b.read(x, applyPermutation(at, invertPermutationVector(order)));
  });
}

Tensor moveAxis(Builder &b, const Tensor &x, int64_t from, int64_t to) {
  auto order = llvm::to_vector(llvm::seq(x.rank()));
  return transpose(
      b, x, inserted(without(order, x.axis(from)), x.axis(to), x.axis(from)));
}

Tensor flip(Builder &b, const Tensor &x, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return x;
  return b.compute(x.shape, [&](At at) {
    Point source(at);
    for (int64_t axis : axes)
      source[axis] = x.shape[axis] - 1 - at[axis];
    return b.read(x, source);
  });
}

Tensor concat(Builder &b, ArrayRef<Tensor> parts, int64_t along) {
  refuseUnless(!parts.empty(), "there is nothing to join");
  Tensors kept;
  for (const Tensor &part : parts) {
    refuseUnless(part.element == parts[0].element,
                 "its parts have the types " + nameOf(parts[0].element) +
                     " and " + nameOf(part.element));
    if (part.extent(along) != 0)
      kept.push_back(part);
  }
  if (kept.size() <= 1)
    return kept.empty() ? parts[0] : kept[0];
  int64_t axis = kept[0].axis(along);
  Shape shape = replaced(kept[0].shape, axis, 0);
  for (const Tensor &part : kept) {
    b.requireShape(part, replaced(shape, axis, part.extent(along)), "a part");
    shape[axis] = shape[axis] + part.shape[axis];
  }
  Tensor result = b.wrap(kept[0].element, shape, nullptr);
  if (hasNoElements(result.shape))
    return result;
  if (isSmallAndKnown(result) && llvm::all_of(kept, isSmallAndKnown))
    return b.compute(result.shape, [&](At at) {
      Scalar position = at[axis];
      const Tensor *part = kept.data();
      for (; *(position >= part->shape[axis]).asInteger(); ++part)
        position = position - part->shape[axis];
      return b.read(*part, replaced(at, axis, position));
    });
  SmallVector<Value> values;
  for (const Tensor &part : kept)
    values.push_back(b.valueOf(part));
  OpBuilder builder = b.host();
  result.value = tensor::ConcatOp::create(builder, b.location, axis, values);
  return result;
}

Tensor stack(Builder &b, ArrayRef<Tensor> parts, int64_t axis) {
  Tensors layers;
  for (const Tensor &part : parts)
    layers.push_back(unsqueeze(b, part, axis));
  return concat(b, layers, axis);
}

Tensor tile(Builder &b, const Tensor &x, ArrayRef<Index> repeats) {
  refuseUnless(repeats.size() == x.shape.size(),
               "it needs one number of repeats for each axis");
  Shape spread, shape;
  SmallVector<size_t> own;
  for (auto [extent, count] : llvm::zip_equal(x.shape, repeats)) {
    b.requireAtMost(0, count, "a number of repeats is negative");
    if (count != 1)
      spread.push_back(count);
    own.push_back(spread.size());
    spread.push_back(extent);
    shape.push_back(extent * count);
  }
  if (spread.size() == shape.size())
    return x;
  Tensor copies = b.compute(spread, [&](At at) {
    return b.read(
        x, llvm::map_to_vector<6>(own, [&](size_t axis) { return at[axis]; }));
  });
  return reshape(b, copies, shape);
}

Tensor pad(Builder &b, const Tensor &x, ArrayRef<Index> low,
           ArrayRef<Index> high, Scalar value, Border border) {
  value = Operand(value).as(b, x.element);
  Box kept(x);
  Shape shape, before, after;
  bool grows = false;
  for (auto [axis, extent] : llvm::enumerate(x.shape)) {
    shape.push_back(low[axis] + extent + high[axis]);
    b.requireAtMost(0, shape.back(), "padding removes more than there is");
    before.push_back(b.extents.greatest(low[axis], 0));
    after.push_back(b.extents.greatest(high[axis], 0));
    kept.offsets[axis] = before[axis] - low[axis];
    kept.sizes[axis] = shape[axis] - before[axis] - after[axis];
    if (border == Border::Constant &&
        !b.extents.provesAtMost(0, kept.sizes[axis])) {
      // One side may remove all elements, and some of the other side's padding.
      kept.offsets[axis] = b.extents.least(kept.offsets[axis], extent);
      kept.sizes[axis] = b.extents.greatest(kept.sizes[axis], 0);
      before[axis] = b.extents.least(before[axis], shape[axis]);
      after[axis] = shape[axis] - before[axis] - kept.sizes[axis];
    }
    b.requireAtMost(0, kept.sizes[axis], "padding removes more than there is");
    grows |= before[axis] != 0 || after[axis] != 0;
  }
  Tensor inner = slice(b, x, kept);
  if (!grows)
    return inner;

  if (border != Border::Constant) {
    for (auto [extent, padded] : llvm::zip_equal(inner.shape, shape))
      b.requireAtMost(min(padded, 1), extent, "an empty axis has no border");
    return b.compute(shape, [&](At at) {
      Point source(at);
      for (auto [axis, extent] : llvm::enumerate(inner.shape)) {
        if (before[axis] == 0 && after[axis] == 0)
          continue;
        Scalar position = at[axis] - before[axis];
        bool foldsOnce = border == Border::Reflect &&
                         b.extents.provesAtMost(before[axis] + 1, extent) &&
                         b.extents.provesAtMost(after[axis] + 1, extent);
        source[axis] = foldsOnce ? min(abs(position), 2 * extent - 2 - position)
                                 : mirrored(position, extent, border);
      }
      return b.read(inner, source);
    });
  }
  if (hasNoElements(inner.shape))
    return b.fill(shape, value);
  if (inner.isKnown() && staticShape(before) &&
      isSmallAndKnown(b.wrap(x.element, shape, nullptr)))
    return b.compute(shape, [&](At at) {
      Point source;
      for (auto [i, first, extent] : llvm::zip_equal(at, before, inner.shape)) {
        source.push_back(i - first);
        if (((i < first) | (i >= first + extent)).asInteger() == 1)
          return value;
      }
      return b.read(inner, source);
    });
  Value source = b.valueOf(inner), outside = b.valueOf(value);
  auto lows = b.foldedValues(before), highs = b.foldedValues(after);
  OpBuilder builder = b.host();
  return b.wrap(x.element, shape,
                tensor::PadOp::create(builder, b.location, Type(), source, lows,
                                      highs, outside));
}

Tensor padTo(Builder &b, const Tensor &x, int64_t axis, const Index &extent,
             Scalar value) {
  Shape none(x.rank(), 0);
  return pad(b, x, none, replaced(none, x.axis(axis), extent - x.extent(axis)),
             value);
}

} // namespace tw::ops
