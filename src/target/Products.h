/// The instructions that multiply narrow integers and add them up in 32 bits.
#pragma once

#include "support/Mlir.h"
#include <array>

namespace tw {

/// Each lane takes a **word** of `depth` elements from each factor.
struct ProductInstruction {
  StringLiteral name;
  /// Any one of these lists of features gives it, for vectors of 16, 32 and 64
  /// bytes. Alternatives are parted by spaces.
  std::array<StringLiteral, 3> features, intrinsics;
  int depth;
  /// The factor that is broadcast. The other is always signed.
  bool rowsAreSigned;
  /// As they are stored. Narrower ones than the rows' are widened in registers.
  int columnBits;
  /// Otherwise a separate addition follows, which takes a register.
  bool accumulates;
  /// Relative to one multiply-add of floats.
  double time;
  /// Pairs of products are summed in 16 bits first, so it is exact only for
  /// columns that keep those sums in range.
  bool saturates = false;

  int rowBits() const { return 32 / depth; }
};

ArrayRef<ProductInstruction> productInstructions();

/// A row of that table, as one CPU has it.
struct Product {
  unsigned row;
  int64_t widestBytes;
  const ProductInstruction *operator->() const {
    return &productInstructions()[row];
  }
};

} // namespace tw
