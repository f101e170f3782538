#include "operators/Fourier.h"
#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include "operators/Products.h"
#include <numbers>

namespace tw::ops {
namespace {

/// The powers `row * column` of a root of unity of the given order.
Signal rootsOfUnity(Builder &b, Type type, const Index &rows,
                    const Index &columns, const Index &order, bool isInverse) {
  auto table = [&](Scalar (*part)(Scalar)) {
    Tensor circle = b.compute(order, [&](At at) {
      return part(at[0].to(b.f64) * ((isInverse ? 2 : -2) * std::numbers::pi) /
                  order)
          .to(type);
    });
    return b.compute({rows, columns}, [&](At at) {
      return b.read(circle,
                    (at[0].to(b.u64) * at[1].to(b.u64) % order).to(b.i64));
    });
  };
  return {table(cos), table(sin)};
}

Signal
complexProduct(Builder &b, const Signal &x, const Signal &y,
               function_ref<Tensor(const Tensor &, const Tensor &)> times) {
  Signal result{times(x.real, y.real), times(x.real, y.imaginary)};
  if (!x.imaginary)
    return result;
  return {map(b, result.real, times(x.imaginary, y.imaginary), std::minus()),
          add(b, result.imaginary, times(x.imaginary, y.real))};
}

Signal onBothParts(const Signal &x,
                   function_ref<Tensor(const Tensor &)> change) {
  return {change(x.real), x.imaginary ? change(x.imaginary) : Tensor()};
}

/// A factor of a long transform near its square root, or else 1.
int64_t splitOf(const Index &length) {
  constexpr int64_t longestDirect = 256;
  int64_t known = length.constant().value_or(0);
  if (known <= longestDirect)
    return 1;
  auto factor = int64_t(std::sqrt(known));
  while (known % factor)
    --factor;
  return factor;
}

} // namespace

Signal fourierTransform(Builder &b, const Signal &x, const Index &bins,
                        bool isInverse) {
  Index length = x.real.extent(-1);
  Type type = x.real.element;
  int64_t inner = splitOf(length);
  if (inner == 1)
    return complexProduct(
        b, x, rootsOfUnity(b, type, length, bins, length, isInverse),
        [&](const Tensor &p, const Tensor &q) { return matmul(b, p, q); });

  // Cooley and Tukey: transform the columns of a matrix, turn, then its rows.
  Index outer = floorDiv(length, inner);
  ArrayRef<Index> batch = x.real.shape.drop_back();
  auto turned = [&](const Tensor &part) { return moveAxis(b, part, -1, -2); };
  Signal columns = onBothParts(x, [&](const Tensor &part) {
    return turned(reshape(b, part, joined(batch, {outer, inner})));
  });
  Signal twisted =
      complexProduct(b, fourierTransform(b, columns, outer, isInverse),
                     rootsOfUnity(b, type, inner, outer, length, isInverse),
                     [&](const Tensor &p, const Tensor &q) {
                       return map(b, p, q, std::multiplies());
                     });
  return onBothParts(
      fourierTransform(b, onBothParts(twisted, turned), inner, isInverse),
      [&](const Tensor &part) {
        return slice(b, reshape(b, turned(part), x.real.shape), -1, 0, bins);
      });
}

Signal mirrorSpectrum(Builder &b, const Signal &x, const Index &length) {
  auto mirror = [&](const Tensor &part, int sign) {
    Tensor half =
        padTo(b, part, -1, floorDiv(length, 2) + 1, b.number(part.element, 0));
    return b.compute(joined(part.shape.drop_back(), length), [&](At at) {
      Scalar k = at.back();
      Scalar value = b.read(half, joined(at.drop_back(), min(k, length - k)));
      return select(2 * k > length, value * sign, value);
    });
  };
  return {mirror(x.real, 1), x.imaginary ? mirror(x.imaginary, -1) : Tensor()};
}

} // namespace tw::ops
