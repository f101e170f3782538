#include "operators/Random.h"
#include <numbers>

namespace tw::ops {
namespace {

/// 24 bits of `word`, from bit `first` up, as a fraction.
Scalar fractionOf(Scalar word, int first) {
  Builder &b = *word.builder;
  return ((word >> first) & 0xffffff).to(b.i32).to(b.f32) * 0x1p-24;
}

} // namespace

// The step and the finaliser of SplitMix64.
Scalar mixKey(Scalar key, Scalar salt) {
  Scalar z = key + (salt.to(key.type) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

Tensor randomUniform(Builder &b, ArrayRef<Index> shape, Scalar key) {
  return b.compute(shape, [&](At at) {
    return fractionOf(mixKey(key, linearize(b, at, shape)), 40);
  });
}

Tensor randomNormal(Builder &b, ArrayRef<Index> shape, Scalar key) {
  return b.compute(shape, [&](At at) {
    Scalar word = mixKey(key, linearize(b, at, shape));
    Scalar radius = sqrt(-2 * log(1 - fractionOf(word, 40)));
    return radius * cos(2 * std::numbers::pi * fractionOf(word, 8));
  });
}

} // namespace tw::ops
