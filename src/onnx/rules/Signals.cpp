// Fourier transforms, their windows, and counts of n-grams.
#include "onnx/rules/Rules.h"
#include "operators/Elementwise.h"
#include "operators/Fourier.h"
#include "operators/Indexing.h"
#include "operators/Movement.h"
#include "operators/Reductions.h"
#include <numbers>

namespace tw::onnx {
namespace {

using namespace ops;

/// The last axis of `x` holds a real part, and perhaps an imaginary one.
Signal signalOf(Builder &b, const Tensor &x) {
  refuseUnless(x.extent(-1) == 1 || x.extent(-1) == 2,
               "the last extent of its input must be 1 or 2");
  Tensor wide = convert(b, x, widened(x.element));
  return {pick(b, wide, -1, 0),
          x.extent(-1) == 2 ? pick(b, wide, -1, 1) : Tensor()};
}

Tensor discreteTransform(Node &n) {
  Builder &b = n.b;
  int64_t axis =
      n[0].axis(n.optional(2) ? n.constant(2)
                              : n.integer("axis", n.version < 20 ? 1 : -2));
  refuseUnless(axis < n[0].rank() - 1, "its axis cannot be the last");
  bool isInverse = n.flag("inverse"), isOneSided = n.flag("onesided");
  bool makesReal = isInverse && isOneSided;
  Tensor x = moveAxis(b, n[0], axis, -2);
  Index length = n.optional(1) ? b.indexOf(n.scalar(1))
                 : makesReal   ? 2 * (x.extent(-2) - 1)
                               : x.extent(-2);
  b.requireAtMost(1, length, "its length is not positive");
  Signal signal =
      makesReal ? mirrorSpectrum(b, signalOf(b, x), length)
                : signalOf(b, padTo(b, x, -2, length, b.number(x.element, 0)));
  signal = fourierTransform(
      b, signal, isOneSided && !isInverse ? floorDiv(length, 2) + 1 : length,
      isInverse);
  Tensor result = makesReal ? unsqueeze(b, signal.real, -1)
                            : stack(b, {signal.real, signal.imaginary}, -1);
  result = map(b, result, [&](Scalar v) {
    return (isInverse ? v / length : v).to(x.element);
  });
  return moveAxis(b, result, -2, axis);
}

Tensor shortTimeTransform(Node &n) {
  Builder &b = n.b;
  Tensor x = n[0].rank() == 2 ? unsqueeze(b, n[0], -1) : n[0],
         window = n.optional(2);
  refuseUnless(x.rank() == 3, "its signal must have rank 3");
  Index step = b.indexOf(n.scalar(1)), length = n.optional(3)
                                                    ? b.indexOf(n.scalar(3))
                                                : window ? window.extent(0)
                                                         : x.shape[1];
  b.requireAtMost(1, step, "its step is not positive");
  b.requireAtMost(1, length, "its frames are empty");
  b.requireAtMost(length, x.shape[1], "its frames are longer than its signal");
  if (window)
    b.requireShape(window, length, "its window");
  Tensor frames = b.compute(
      {x.shape[0], floorDiv(x.shape[1] - length, step) + 1, length, x.shape[2]},
      [&](At at) {
        Scalar sample = b.read(x, {at[0], at[1] * step + at[2], at[3]}).wide();
        return window ? sample * b.read(window, at[2]).wide() : sample;
      });
  Signal spectrum = fourierTransform(
      b, signalOf(b, frames),
      n.flag("onesided", true) ? floorDiv(length, 2) + 1 : length, false);
  return convert(b, stack(b, {spectrum.real, spectrum.imaginary}, -1),
                 x.element);
}

Tensor cosineWindow(Node &n, double level, double first, double second = 0) {
  Builder &b = n.b;
  Index size = b.indexOf(n.scalar(0));
  b.requireAtMost(0, size, "its size is negative");
  return b.compute(size, [&](At at) {
    Scalar angle = at[0].to(b.f64) * (2 * std::numbers::pi) /
                   (size - !n.flag("periodic", true));
    return (level - first * cos(angle) + second * cos(2 * angle))
        .to(n.type("output_datatype", b.f32));
  });
}

Tensor hammingWindow(Node &n) {
  if (n.version < 29)
    return cosineWindow(n, 25.0 / 46, 21.0 / 46);
  return cosineWindow(n, n.real("alpha", 0.54), n.real("beta", 0.46));
}

Tensor melWeights(Node &n) {
  Builder &b = n.b;
  Index bands = b.indexOf(n.scalar(0)), length = b.indexOf(n.scalar(1));
  b.requireAtMost(0, min(bands, length), "a size is negative");
  auto pitchOf = [&](size_t input) {
    return log(1 + n.scalar(input).to(b.f64) / 700);
  };
  Scalar low = pitchOf(3), step = (pitchOf(4) - low) / (bands + 2),
         rate = n.scalar(2).to(b.f64);
  return b.compute({floorDiv(length, 2) + 1, bands}, [&](At at) {
    auto edge = [&](int offset) {
      return floor(700 * (exp(low + step * (at[1] + offset).to(b.f64)) - 1) *
                   (length + 1) / rate);
    };
    Scalar bin = at[0].to(b.f64), left = edge(0), centre = edge(1),
           right = edge(2);
    Scalar slope = select(bin < centre, (bin - left) / (centre - left),
                          (right - bin) / (right - centre));
    return select(equal(bin, centre), 1,
                  select((bin > left) & (bin < right), slope, 0))
        .to(n.type("output_datatype", b.f32));
  });
}

Tensor listOf(Builder &b, ArrayRef<int64_t> values, ArrayRef<Index> shape) {
  return b.constant(b.i64,
                    DenseElementsAttr::get(b.typeOf(b.i64, shape), values));
}

/// How often each row of `grams` occurs in each row of `text`.
Tensor countGrams(Builder &b, const Tensor &text, const Tensor &grams,
                  int64_t mostSkipped) {
  int64_t size = *grams.shape[1].constant();
  Index length = text.shape[1],
        gaps = size == 1 ? 1 : min(mostSkipped + 1, length);
  return b.sum(
      b.fill({text.shape[0], grams.shape[0]}, b.number(b.f32, 0)),
      {gaps, length}, [&](At at, At place) {
        Scalar matches = b.truth(true);
        for (int64_t item = 0; item < size; ++item) {
          Scalar position = place[1] + (place[0] + 1) * item;
          Scalar word =
              b.read(text, {at[0], min(position, length - 1)}).to(b.i64);
          matches = matches & (position < length) &
                    equal(word, b.read(grams, {at[1], item}));
        }
        return matches.to(b.f32);
      });
}

Tensor vectoriseGrams(Node &n) {
  Builder &b = n.b;
  Tensor text = n[0].rank() == 1 ? unsqueeze(b, n[0], 0) : n[0];
  Integers pool = n.integers("pool_int64s"),
           starts = n.integers("ngram_counts"),
           places = n.integers("ngram_indexes");
  starts.push_back(pool.size());
  int64_t mostSkipped = n.integer("max_skip_count");
  refuseUnless(text.rank() == 2 && !places.empty() && starts[0] == 0 &&
                   llvm::is_sorted(starts) && mostSkipped >= 0 &&
                   mostSkipped < INT32_MAX,
               "its input or its pool is malformed");
  Tensors parts;
  for (int64_t size = 1; size < int64_t(starts.size()); ++size) {
    int64_t count = (starts[size] - starts[size - 1]) / size;
    bool counts = count && size >= n.integer("min_gram_length") &&
                  size <= n.integer("max_gram_length");
    parts.push_back(counts
                        ? countGrams(b, text,
                                     listOf(b,
                                            ArrayRef(pool).slice(
                                                starts[size - 1], count * size),
                                            {count, size}),
                                     mostSkipped)
                        : b.fill({text.shape[0], count}, b.number(b.f32, 0)));
  }
  Tensor found = concat(b, parts, 1);
  Index width = Index(*llvm::max_element(places)) + 1;
  Tensor result = scatterElements(
      b, b.fill({text.shape[0], width}, b.number(b.f32, 0)),
      broadcastTo(b, listOf(b, places, Index(places.size())), found.shape),
      found, 1, std::plus());
  size_t mode = n.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1)
    result = map(b, result, [](Scalar count) { return min(count, 1); });
  if (mode && n.has("weights"))
    result = scaleAndShift(b, result, n.realsAsTensor("weights"), {}, b.f32);
  return n[0].rank() == 1 ? flatten(b, result) : result;
}

const Rule signalTable[] = {
    {"BlackmanWindow", 1, "output_datatype periodic",
     [](Node &n) { return cosineWindow(n, 0.42, 0.5, 0.08); }},
    {"DFT", 3, "axis inverse onesided", discreteTransform},
    {"HammingWindow", 1, "alpha beta output_datatype periodic", hammingWindow},
    {"HannWindow", 1, "output_datatype periodic",
     [](Node &n) { return cosineWindow(n, 0.5, 0.5); }},
    {"MelWeightMatrix", 5, "output_datatype", melWeights},
    {"STFT", 4, "onesided", shortTimeTransform},
    {"TfIdfVectorizer", 1,
     "max_gram_length max_skip_count min_gram_length mode ngram_counts "
     "ngram_indexes "
     "pool_int64s weights",
     vectoriseGrams},
};

} // namespace

ArrayRef<Rule> signalRules() { return signalTable; }

} // namespace tw::onnx
