/// What the interpreter computes with.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/Twine.h"
#include <bit>
#include <memory>
#include <vector>

namespace tw::interpreter {

/// Thrown where the program's behaviour is undefined or it stops. The machine
/// adds the op and turns it into a diagnostic.
struct Fault {
  std::string message;
  mlir::Operation *op = nullptr;
  /// Set where the cause is a scalar without a value.
  uint32_t origin = 0;
};

[[noreturn]] inline void fault(const Twine &message) {
  throw Fault{message.str()};
}

/// A float as a double, or an integer extended by its sign.
struct Scalar {
  static Scalar ofReal(double value) { return {std::bit_cast<int64_t>(value)}; }
  static Scalar ofFlag(bool value) { return {-int64_t(value)}; }
  double real() const { return std::bit_cast<double>(bits); }
  /// For a value that decides an address or a branch.
  int64_t known() const {
    if (origin)
      throw Fault{"decides an address or a branch", nullptr, origin};
    return bits;
  }

  int64_t bits = 0;
  /// 0 where there is a value; otherwise names the machine's record of why not.
  uint32_t origin = 0;
};

using Indices = SmallVector<int64_t, 6>;

struct Storage {
  std::vector<Scalar> cells;
  bool freed = false, constant = false;
  /// The element type of the last `memref.view` of these bytes.
  const void *viewedAs = nullptr;
};

/// A tensor, a vector or a memref. Only a memref is written once it is shared.
struct View {
  /// Dense and row-major, with every element set to `value`.
  static View filled(ArrayRef<int64_t> sizes, Scalar value = {});
  /// A dense array whose element at each position is `element(position)`.
  static View generate(ArrayRef<int64_t> sizes,
                       function_ref<Scalar(ArrayRef<int64_t>)> element);

  size_t rank() const { return sizes.size(); }
  bool contains(ArrayRef<int64_t> position) const;
  /// Faults out of bounds, and after deallocation.
  Scalar &at(ArrayRef<int64_t> position) const;
  /// Faults where not every element can be read, or written.
  void checkAccess(bool write = false) const;

  View copy() const;
  /// Copies `source`, which has the same sizes, into this view.
  void assign(const View &source) const;
  /// Shares the elements; faults where the slice is out of bounds.
  View slice(ArrayRef<int64_t> offsets, ArrayRef<int64_t> sizes,
             ArrayRef<int64_t> steps = {}) const;
  /// Dimension `i` of the result is dimension `order[i]`.
  View permuted(ArrayRef<int64_t> order) const;
  /// The same elements in the same row-major order, if strides can say that.
  std::optional<View> reshapedInPlace(ArrayRef<int64_t> sizes) const;
  /// The same, copying where need be.
  View reshaped(ArrayRef<int64_t> sizes) const;

  std::shared_ptr<Storage> storage;
  int64_t offset = 0;
  Indices sizes, strides;
};

/// The value of one SSA value.
struct Datum {
  Datum() = default;
  Datum(Scalar scalar) : scalar(scalar) {}
  Datum(View view) : view(std::move(view)) {}
  bool isScalar() const { return !view.storage; }
  /// A scalar stands for every element.
  Scalar at(ArrayRef<int64_t> position) const {
    return isScalar() ? scalar : view.at(position);
  }

  Scalar scalar;
  View view;
};

using Data = SmallVector<Datum, 2>;

/// Visits every position below `sizes` in row-major order.
void forEachPosition(ArrayRef<int64_t> sizes,
                     function_ref<void(ArrayRef<int64_t>)> visit);

/// The number of positions; faults where that is negative or overflows.
int64_t countOf(ArrayRef<int64_t> sizes);
Indices rowMajorStrides(ArrayRef<int64_t> sizes);
void requireSameSizes(ArrayRef<int64_t> a, ArrayRef<int64_t> b);
/// Such as `[2, 3]`.
std::string spell(ArrayRef<int64_t> numbers);

} // namespace tw::interpreter
