#include "operators/Elementwise.h"
#include "operators/Movement.h"
#include <numbers>

namespace tw::ops {
namespace {

constexpr StringLiteral broadcastSubject =
    "extents that are broadcast together";

Index broadcastExtents(Builder &b, const Index &x, const Index &y) {
  if (x == 1 || y == 1)
    return x == 1 ? y : x;
  if (b.same(x, y))
    return y.constant() ? y : x;
  if (std::optional<Index> known = b.extents.broadcastOf(x, y))
    return *known;
  bool xStretches = b.extents.mayStretch(x, y),
       yStretches = b.extents.mayStretch(y, x);
  if (!xStretches && !yStretches)
    return b.requireEqual(x, y, broadcastSubject);
  // `stretch` checks each operand against the result.
  if (xStretches != yStretches)
    return xStretches ? y : x;
  Index result =
      b.indexOf(select(equal(b.integer(x), 1), y, x), {0, Bounds::infinity});
  b.extents.noteBroadcast(x, y, result);
  return result;
}

} // namespace

Shape broadcastShapes(Builder &b, ArrayRef<Index> first,
                      ArrayRef<Index> second) {
  if (first.size() < second.size())
    std::swap(first, second);
  Shape shape = first;
  for (auto [extent, other] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(second)))
    extent = broadcastExtents(b, b.extents.resolve(extent),
                              b.extents.resolve(other));
  return shape;
}

Tensor stretch(Builder &b, const Tensor &x, ArrayRef<Index> shape) {
  refuseUnless(x.shape.size() <= shape.size(),
               "an operand of rank " + Twine(x.rank()) +
                   " cannot be broadcast to rank " + Twine(shape.size()));
  Box box(x);
  for (auto [size, stride, wanted] :
       llvm::zip_equal(box.sizes, box.strides, shape.take_back(x.rank()))) {
    if (b.same(size, 1) || b.same(size, wanted))
      continue;
    if (!b.extents.mayStretch(size, wanted)) {
      b.requireEqual(size, wanted, broadcastSubject);
      continue;
    }
    Scalar has = b.integer(size);
    b.check(equal(has, wanted) | equal(has, 1), broadcastSubject + " disagree");
    stride = min(max(size - 1, 0), 1);
    size = wanted;
  }
  return slice(b, x, box);
}

Tensor broadcastTo(Builder &b, const Tensor &x, ArrayRef<Index> shape) {
  Tensor source = stretch(b, x, shape);
  if (llvm::equal(source.shape, shape,
                  [&](const Index &p, const Index &q) { return b.same(p, q); }))
    return source;
  return b.compute(shape, [&](At at) { return b.readBroadcast(source, at); });
}

Tensor mapAll(Builder &b, ArrayRef<Tensor> operands,
              function_ref<Scalar(At)> function) {
  Shape shape;
  for (const Tensor &operand : operands)
    shape = broadcastShapes(b, shape, operand.shape);
  Tensors sources;
  for (const Tensor &operand : operands)
    sources.push_back(stretch(b, operand, shape));
  return b.compute(shape, [&](At at) {
    Point elements;
    for (const Tensor &source : sources)
      elements.push_back(b.readBroadcast(source, at));
    return function(elements);
  });
}

Tensor map(Builder &b, const Tensor &x, function_ref<Scalar(Scalar)> function) {
  return b.compute(x.shape, [&](At at) { return function(b.read(x, at)); });
}

Tensor map(Builder &b, const Tensor &x, const Tensor &y,
           function_ref<Scalar(Scalar, Scalar)> function) {
  return mapAll(b, {x, y}, [&](At pair) { return function(pair[0], pair[1]); });
}

Tensor mapWide(Builder &b, const Tensor &x,
               function_ref<Scalar(Scalar)> function) {
  return map(b, x, [&](Scalar v) { return function(v.wide()).to(v.type); });
}

Tensor convert(Builder &b, const Tensor &x, Type element) {
  if (!x || x.element == element)
    return x;
  return map(b, x, [&](Scalar v) { return v.to(element); });
}

Tensor add(Builder &b, const Tensor &x, const Tensor &y) {
  return y ? map(b, x, y, [](Scalar p, Scalar q) { return p + q; }) : x;
}

Scalar sigmoid(Scalar x) { return 1 / (1 + exp(-x)); }

Scalar softplus(Scalar x) {
  return max(x, 0) + callMath("math.log1p", exp(-abs(x)));
}

// The hyperbolic tangent of a logarithm is a fraction.
Scalar mish(Scalar x) {
  Scalar power = exp(min(x, 20)), grown = power * (power + 2);
  return x * (grown / (grown + 2));
}

Scalar gelu(Scalar x, bool byTanh) {
  using namespace std::numbers;
  Scalar step = byTanh ? tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x))
                       : callMath("math.erf", x * (1 / sqrt2));
  return 0.5 * x * (1 + step);
}

Scalar leakyRelu(Scalar x, Operand slope) {
  return select(x < 0, x * slope, x);
}

} // namespace tw::ops
