// Making tensors, and rearranging their elements.
#include "operators/Movement.h"
#include "aten/Node.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "operators/Elementwise.h"

namespace tw::aten {
namespace {

using namespace ops;

Tensor copy(Node &n) {
  return broadcastTo(n.b, convert(n.b, n.at(0), n.type), n.shape());
}

/// Floats are counted in f64, as PyTorch counts them.
Tensor arange(Node &n) {
  Type type = isa<FloatType>(n.type) ? n.b.f64 : n.b.i64;
  Scalar start = n[0].scalar().to(type), step = n[1].scalar().to(type);
  Shape shape = n.shape();
  refuseUnless(shape.size() == 1, "its result must be a vector");
  return n.b.compute(
      shape, [&](At at) { return (start + at[0].to(type) * step).to(n.type); });
}

/// Narrows `box` by a list of an axis, a start, a stop and a step for each cut.
Box boxOf(Builder &b, const Tensor &x, Field cuts) {
  Box box(x);
  for (Field cut : cuts.items()) {
    int64_t axis = x.axis(cut[0].integer());
    Box part = box;
    narrowLikePython(b, part, axis, cut[1].index(), cut[2].index(),
                     cut[3].index());
    box.offsets[axis] =
        box.offsets[axis] + part.offsets[axis] * box.strides[axis];
    box.strides[axis] = box.strides[axis] * part.strides[axis];
    // PyTorch has the simpler form of a size, unless that depends on data.
    box.sizes[axis] = cut[4] ? cut[4].index() : part.sizes[axis];
    b.requireEqual(part.sizes[axis], box.sizes[axis], "the extents of a slice");
  }
  return box;
}

Tensor takeBox(Node &n) {
  Tensor part = slice(n.b, n.at(0), boxOf(n.b, n.at(0), n[1]));
  bool keepsAxes = part.shape.size() == n.extents.items().size();
  return keepsAxes ? part : reshape(n.b, part, n.shape());
}

Tensor putBox(Node &n) {
  Builder &b = n.b;
  Tensor x = n.at(0);
  Box box = boxOf(b, x, n[1]);
  if (llvm::is_contained(box.sizes, Index(0)))
    return n.buffer ? Tensor() : x;
  Tensor part = reshape(b, convert(b, n.at(2), x.element), box.sizes);
  auto offsets = b.foldedValues(box.offsets), sizes = b.foldedValues(box.sizes),
       strides = b.foldedValues(box.strides);
  if (n.buffer) {
    OpBuilder builder = b.host();
    storeInto(b,
              memref::SubViewOp::create(builder, b.location, n.buffer, offsets,
                                        sizes, strides),
              part);
    return {};
  }
  Value source = b.castTo(b.typeOf(x.element, box.sizes), b.valueOf(part)),
        destination = b.valueOf(x);
  OpBuilder builder = b.host();
  return b.wrap(x.element, x.shape,
                tensor::InsertSliceOp::create(builder, b.location, source,
                                              destination, offsets, sizes,
                                              strides));
}

/// Each axis of the source has an offset, and a stride for each of the result.
Tensor readStrided(Node &n) {
  Builder &b = n.b;
  Tensor x = n.at(0);
  Shape shape = n.shape(), offsets = n[1].indices();
  if (llvm::is_contained(shape, Index(0)))
    return b.fromScalars(x.element, shape, {});
  refuseUnless(offsets.size() == x.shape.size(), "an offset is missing");
  std::vector<Shape> strides;
  for (auto [axis, offset] : llvm::enumerate(offsets)) {
    strides.push_back(n[2][axis].indices());
    Index last = offset;
    for (auto [stride, extent] : llvm::zip(strides.back(), shape))
      last = last + stride * (extent - 1);
    b.requireAtMost(0, offset, "a view is out of bounds");
    b.requireAtMost(last + 1, x.shape[axis], "a view is out of bounds");
  }
  return b.compute(shape, [&](At at) {
    Point source;
    for (auto [offset, row] : llvm::zip_equal(offsets, strides)) {
      source.push_back(b.integer(offset));
      for (auto [stride, coordinate] : llvm::zip(row, at))
        source.back() = source.back() + coordinate * stride;
    }
    return b.read(x, source);
  });
}

Tensor join(Node &n) {
  Tensors parts;
  for (size_t part = 1; n[part]; ++part)
    parts.push_back(convert(n.b, n.at(part), n.type));
  return concat(n.b, parts, n[0].integer());
}

Tensor padAxes(Node &n, Border border) {
  Tensor x = n.at(0);
  Shape low = n[1].indices(), high = n[2].indices();
  refuseUnless(low.size() == x.shape.size() && high.size() == low.size(),
               "it needs two amounts for each axis");
  return pad(n.b, x, low, high, n[3].scalar().to(x.element), border);
}

Tensor reverse(Node &n) {
  Tensor x = n.at(0);
  Integers axes = n[1].integers();
  for (int64_t &axis : axes)
    axis = x.axis(axis);
  return flip(n.b, x, axes);
}

Tensor assertion(Node &n) {
  n.b.check(n.b.only(n.at(0)).to(n.b.i1), n[1].text());
  return n.b.fromScalar(n.b.truth(true));
}

const Rule movementTable[] = {
    {"arange", arange},
    {"assert", assertion},
    {"bitcast",
     [](Node &n) {
       return map(n.b, n.at(0), [&](Scalar x) { return x.bitsAs(n.type); });
     }},
    {"cat", join},
    {"constant_pad", [](Node &n) { return padAxes(n, Border::Constant); }},
    {"copy", copy},
    {"flip", reverse},
    {"full",
     [](Node &n) { return n.b.fill(n.shape(), n[0].scalar().to(n.type)); }},
    {"permute",
     [](Node &n) { return transpose(n.b, n.at(0), n[1].integers()); }},
    {"pointwise", pointwise},
    {"put_box", putBox},
    {"reflection_pad", [](Node &n) { return padAxes(n, Border::Reflect); }},
    {"replication_pad", [](Node &n) { return padAxes(n, Border::Edge); }},
    {"reshape", [](Node &n) { return reshape(n.b, n.at(0), n.shape()); }},
    {"strided", readStrided},
    {"take_box", takeBox},
};

} // namespace

ArrayRef<Rule> movementRules() { return movementTable; }

} // namespace tw::aten
