#include "operators/Quantisation.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"

namespace tw::ops {
namespace {

/// Reads a scale or a zero point for each element of a tensor.
class Parameter {
public:
  Parameter(Builder &b, const Tensor &given, const Tensor &x,
            const Quantisation &by)
      : b(b), values(given) {
    if (!values)
      return;
    if (values.size() == 1) {
      values = reshape(b, values, {});
      return;
    }
    axis = x.axis(by.axis);
    block = by.block;
    refuseUnless(block >= 0, "the size of a block is negative");
    b.requireShape(values,
                   block
                       ? replaced(x.shape, axis, ceilDiv(x.shape[axis], block))
                       : Shape{x.shape[axis]},
                   "a scale or zero point");
  }

  Scalar at(At point, Type type) const {
    if (!values)
      return b.number(type, 0);
    if (block)
      return b.read(values, replaced(point, axis, point[axis] / block))
          .to(type);
    return b.read(values, point.slice(axis, values.rank())).to(type);
  }

private:
  Builder &b;
  Tensor values;
  int64_t axis = 0, block = 0;
};

} // namespace

Scalar quantise(Scalar scaled, Operand zero, Type element) {
  Builder &b = *scaled.builder;
  refuseUnless(element.isInteger() && element.getIntOrFloatBitWidth() <= 16,
               "it cannot quantise to " + nameOf(element));
  Scalar low = b.lowest(element).to(scaled.type),
         high = b.highest(element).to(scaled.type);
  Scalar level = roundEven(scaled) + zero;
  // Written so that a NaN, which no integer holds, becomes the lowest.
  level = select(level > low, level, low);
  return select(level < high, level, high).to(element);
}

Tensor quantise(Builder &b, const Tensor &x, const Quantisation &by,
                Type element) {
  Parameter scale(b, by.scale, x, by), zero(b, by.zero, x, by);
  return b.compute(x.shape, [&](At at) {
    Scalar scaled = b.read(x, at).to(b.f32) / scale.at(at, b.f32);
    return quantise(scaled, zero.at(at, b.f32), element);
  });
}

Tensor dequantise(Builder &b, const Tensor &x, const Quantisation &by,
                  Type element) {
  refuseUnless(!by.zero || by.zero.element == x.element,
               "its zero point and its data differ in type");
  Parameter scale(b, by.scale, x, by), zero(b, by.zero, x, by);
  Type exact = x.element.isInteger() ? b.i32 : b.f32;
  return b.compute(x.shape, [&](At at) {
    Scalar level = b.read(x, at).to(exact) - zero.at(at, exact);
    return (level.to(b.f32) * scale.at(at, b.f32)).to(element);
  });
}

Quantisation quantisationOfRange(Builder &b, const Tensor &x) {
  auto extremum = [&](Reduction kind) {
    return map(b, reshape(b, reduceAxes(b, x, axesFrom(x, 0), kind), {}),
               [&](Scalar v) { return combine(kind, v, v.like(0)); });
  };
  Tensor low = extremum(Reduction::Min), high = extremum(Reduction::Max);
  Tensor scale = map(b, low, high, [](Scalar least, Scalar most) {
    return select(equal(least, most), 1, (most - least) / 255);
  });
  return {scale, map(b, low, scale, [&](Scalar least, Scalar step) {
            return quantise(-least / step, 0, b.u8);
          })};
}

Tensor timesScales(Builder &b, const Tensor &sums, const Tensor &left,
                   const Tensor &right) {
  Tensor scale = map(b, left, right, [&](Scalar x, Scalar y) {
    return x.to(b.f32) * y.to(b.f32);
  });
  return map(b, sums, scale,
             [&](Scalar sum, Scalar by) { return sum.to(b.f32) * by; });
}

Tensor matmulDynamically(Builder &b, const Tensor &x, const Factor &weights,
                         const Tensor &scale) {
  Quantisation by = quantisationOfRange(b, x);
  return timesScales(b, matmul(b, {quantise(b, x, by, b.u8), by.zero}, weights),
                     by.scale, scale);
}

Tensor unpackBits(Builder &b, const Tensor &bytes, Type element) {
  int64_t bits = element.getIntOrFloatBitWidth(), fields = 8 / bits;
  Tensor spread = b.compute(joined(bytes.shape, Index(fields)), [&](At at) {
    Scalar byte = b.read(bytes, at.drop_back()).to(b.u8);
    return (byte >> (at.back() * bits).to(b.u8)).to(element);
  });
  return reshape(b, spread,
                 joined(bytes.shape.drop_back(), bytes.extent(-1) * fields));
}

} // namespace tw::ops
