/// A form of Winograd's algorithm for one convolution, and where it is sound.
#pragma once

#include "rewrite/Convolution.h"
#include "rewrite/KnownValues.h"
#include "symbolic/WinogradMatrices.h"

namespace tw {

/// F(m, r) along one window. A filter of more than `r` taps goes in pieces.
struct Direction {
  int m, r;
  int alpha() const { return m + r - 1; }
  bool operator==(const Direction &) const = default;
};

/// One direction per window.
using Variant = SmallVector<Direction, 2>;

/// Such as `F_4_3`, or `F_4x2_3` where the directions differ. It ends in
/// `_split` where there are phases or pieces.
std::string variantName(const Convolution &conv, const Variant &variant);

struct NamedVariant {
  /// Vertical, then horizontal.
  Variant directions;
  bool splits;
};
std::optional<NamedVariant> parseVariant(StringRef text);

/// Per window, for the convolution's type.
SmallVector<WinogradMatrices, 2> matricesOf(const Convolution &conv,
                                            const Variant &variant);

/// Of a window's phases or pieces of taps, how many end in a zero that only
/// fills them up. Their product at the last point, infinity, is zero.
int64_t shortParts(const Convolution::Window &window, const Index &taps,
                   Direction direction);

/// The run of terms that F(4, 3) adds with half of the promised error.
constexpr int64_t usualRun = 576;
/// The run that leaves `variant` as much error, or the shortest worth having.
int64_t longestRun(const Convolution &conv, const Variant &variant);
/// For a longer sum. It leaves room for the error of adding the chunks up.
int64_t chunkWithin(int64_t run);

/// What a convolution's values allow.
class WinogradLimits {
public:
  WinogradLimits(const KnownValues &known, const Convolution &conv);

  /// Whether the transforms of integers fit in 16 bits, and the sums leave room
  /// for their scale. Always true of floats.
  bool isExact(const Variant &variant) const;

  /// Whether floats keep the promised error. Always true of integers.
  bool isAccurate(const Variant &variant) const;

  /// Whether the filter may cancel an image's mean. The transforms would then
  /// magnify its rounding, and not its share of the result.
  bool needsCentring = false;

private:
  const Convolution &conv;
  double image = 0, filter = 0, sum = 0, channels = 1;
};

} // namespace tw
