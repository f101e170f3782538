#include "rewrite/WinogradVariant.h"

namespace tw {
namespace {

/// Whether the first few filters show that a constant image, of any colour,
/// gets through about as well as noise does.
bool passesMeans(const KnownValues &known, const Convolution &conv) {
  constexpr int leastFilters = 4, mostFilters = 32;
  constexpr double leastGain = 0.25;
  const Stage &stage = known.stage;
  SmallVector<int64_t> current;
  std::vector<double> perChannel;
  double squares = 0, noise = 0, grey = 0, coloured = 0;
  int filters = 0;
  auto passes = [&] {
    return noise > 0 && std::min(grey, coloured) >= leastGain * noise;
  };
  auto finishFilter = [&] {
    double total = llvm::sum_of(perChannel, 0.0);
    noise = std::max(noise, std::exchange(squares, 0));
    grey = std::max(grey, total * total);
    coloured = std::max(coloured,
                        std::inner_product(perChannel.begin(), perChannel.end(),
                                           perChannel.begin(), 0.0));
    perChannel.clear();
  };
  auto visit = [&](ArrayRef<int64_t> loops, ArrayRef<double> values) {
    if (loops = loops.take_front(stage.parallelLoops);
        loops != ArrayRef(current)) {
      finishFilter();
      current.assign(loops);
      if (filters++ >= (passes() ? leastFilters : mostFilters))
        return false;
    }
    perChannel.resize(values.size());
    for (auto [total, value] : llvm::zip_equal(perChannel, values))
      total += value, squares += value * value;
    return true;
  };
  known.forEachRun(conv.filter,
                   conv.channelLoops.empty() ? 0 : conv.channelLoops.front(),
                   visit);
  finishFilter();
  return passes();
}

double largestGain(const std::vector<std::vector<Rational>> &matrix) {
  double largest = 0;
  for (const std::vector<Rational> &row : matrix) {
    double gain = 0;
    for (Rational entry : row)
      gain += std::abs(entry.toDouble());
    largest = std::max(largest, gain);
  }
  return largest;
}

/// How many times the variance of a plain sum's rounding error reaches the
/// worst output, for images and filters of independent numbers.
double noiseGain(Direction direction) {
  WinogradMatrices matrices = accurateMatrices(direction.m, direction.r);
  auto energy = [](ArrayRef<Rational> row) {
    double total = 0;
    for (Rational entry : row)
      total += entry.toDouble() * entry.toDouble();
    return total;
  };
  double worst = 0;
  for (const std::vector<Rational> &row : matrices.at) {
    double total = 0;
    for (auto [weight, g, bt] : llvm::zip_equal(row, matrices.g, matrices.bt))
      total += energy(weight) * energy(g) * energy(bt);
    worst = std::max(worst, total);
  }
  return worst / direction.r;
}

/// The variance of a sum's error grows with its terms, and the transforms round
/// as much as this many more.
constexpr double transformTerms = 32;
constexpr int64_t shortestRun = 80;

double tolerableRun(const Variant &variant) {
  double terms = (usualRun + transformTerms) * std::pow(noiseGain({4, 3}), 2);
  for (Direction direction : variant)
    terms /= noiseGain(direction);
  return std::round(terms - transformTerms);
}

} // namespace

std::string variantName(const Convolution &conv, const Variant &variant) {
  auto spell = [](int first, int last) {
    return std::to_string(first) +
           (first == last ? "" : "x" + std::to_string(last));
  };
  bool splits = false;
  for (auto [window, taps, direction] :
       llvm::zip_equal(conv.windows, conv.taps, variant))
    splits |= !window.isDense() || taps != direction.r;
  return "F_" + spell(variant.front().m, variant.back().m) + "_" +
         spell(variant.front().r, variant.back().r) + (splits ? "_split" : "");
}

std::optional<NamedVariant> parseVariant(StringRef text) {
  NamedVariant named{Variant(2), text.consume_back("_split")};
  auto pair = [&](int Direction::*field) {
    int &first = named.directions[0].*field, &last = named.directions[1].*field;
    if (!text.consume_front("_") || text.consumeInteger(10, first))
      return false;
    last = first;
    return !text.consume_front("x") || !text.consumeInteger(10, last);
  };
  if (!text.consume_front("F") || !pair(&Direction::m) ||
      !pair(&Direction::r) || !text.empty())
    return std::nullopt;
  for (auto [m, r] : named.directions)
    if (m < 2 || r < 2 || m > maxWinogradAlpha + 1 - r)
      return std::nullopt;
  return named;
}

SmallVector<WinogradMatrices, 2> matricesOf(const Convolution &conv,
                                            const Variant &variant) {
  return llvm::map_to_vector<2>(variant, [&](Direction each) {
    return (conv.image->type.isInteger() ? wholeMatrices
                                         : accurateMatrices)(each.m, each.r);
  });
}

int64_t shortParts(const Convolution::Window &window, const Index &taps,
                   Direction direction) {
  int64_t phases = Convolution::tapPhases(window), all = *taps.constant(),
          pieces = llvm::divideCeil(all, phases * direction.r);
  if (phases > 1 && pieces > 1)
    return 0;
  int64_t missing = pieces * phases * direction.r - all;
  return std::min(missing, pieces > 1 ? 1 : phases - 1);
}

int64_t longestRun(const Convolution &conv, const Variant &variant) {
  return conv.image->type.isF32()
             ? int64_t(std::clamp<double>(tolerableRun(variant), shortestRun,
                                          usualRun))
             : usualRun;
}

int64_t chunkWithin(int64_t run) {
  return llvm::bit_floor(uint64_t(run * 4 / 5));
}

WinogradLimits::WinogradLimits(const KnownValues &known,
                               const Convolution &conv)
    : conv(conv) {
  if (!conv.image->type.isInteger()) {
    needsCentring = !conv.image->type.isF64() && !passesMeans(known, conv);
    for (unsigned loop : conv.channelLoops)
      channels *= known.stage.extents[loop].bounds().high;
    return;
  }
  auto magnitude = [&](Expr factor) {
    Bounds range = known.rangeOf(factor);
    return double(std::max(-range.low, range.high));
  };
  image = magnitude(conv.image);
  sum = filter = magnitude(conv.filter);
  for (const Index &extent : known.stage.reductionExtents())
    sum *= extent.bounds().high;
  // The weights themselves are read only where their type leaves little room.
  constexpr double roomy = 1 << 25;
  if (image * sum >= roomy)
    sum = std::min(sum, known.largestSumOfMagnitudes(conv.filter));
  sum *= image;
}

bool WinogradLimits::isAccurate(const Variant &variant) const {
  constexpr int safeAlpha = 6;
  if (conv.image->type.isInteger() || conv.image->type.isF64() ||
      variant.size() == 1 || llvm::all_of(variant, [](Direction each) {
        return each.alpha() <= safeAlpha;
      }))
    return true;
  double terms = channels;
  for (auto [window, taps, direction] :
       llvm::zip_equal(conv.windows, conv.taps, variant))
    terms *=
        Convolution::tapPhases(window) * llvm::divideCeil(taps, direction.r);
  double chunk = chunkWithin(longestRun(conv, variant));
  // Centring adds the noise of one pixel to all the others.
  return !needsCentring &&
         std::min(terms, chunk + terms / chunk) <= tolerableRun(variant);
}

bool WinogradLimits::isExact(const Variant &variant) const {
  if (!conv.image->type.isInteger())
    return true;
  double left = image, right = filter, scaled = sum;
  for (const WinogradMatrices &each : matricesOf(conv, variant)) {
    left *= largestGain(each.bt);
    right *= largestGain(each.g);
    scaled *= 1 << llvm::countr_zero(uint64_t(each.scale.denominator()));
  }
  return left <= INT16_MAX && right <= INT16_MAX && scaled <= INT32_MAX;
}

} // namespace tw
