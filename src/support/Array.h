/// Dense row-major arrays on the host: what programs are given and return.
#pragma once

#include "support/Mlir.h"
#include "support/Signature.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include <memory>

namespace tw {

struct Element {
  enum class Kind { Bool, Signed, Unsigned, Float, BFloat };

  /// `name` is the element of a `ValueType`.
  static Element named(StringRef name);
  std::string name() const;
  bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  bool operator==(const Element &) const = default;

  Kind kind = Kind::Float;
  unsigned bytes = 4;
};

/// Copies of an array share its elements.
class Array {
public:
  Array() = default;

  /// From this size on, glibc maps every block afresh.
  static constexpr int64_t alwaysMappedBytes = 32 << 20;

  /// Aligned to 64 bytes and not initialised. Fails past the memory limit.
  static llvm::Expected<Array> allocate(Element element,
                                        ArrayRef<int64_t> shape);
  /// Ends where an inaccessible page starts, so that an access past the end
  /// faults, and is aligned only to its element.
  static llvm::Expected<Array> allocateGuarded(Element element,
                                               ArrayRef<int64_t> shape);
  /// A view of memory that the caller or `keeper` keeps alive.
  static Array borrow(Element element, ArrayRef<int64_t> shape, void *data,
                      std::shared_ptr<void> keeper = nullptr);
  llvm::Expected<Array> clone() const;

  Element element() const { return type; }
  ArrayRef<int64_t> shape() const { return extents; }
  int64_t size() const { return count; }
  char *data() const { return first; }
  /// Keeps the elements alive, unless they are borrowed.
  const std::shared_ptr<void> &keeper() const { return owner; }
  StringRef bytes() const { return {first, size_t(count) * type.bytes}; }

  /// Any element, as the nearest double.
  double real(int64_t index) const;
  /// An integer element, extended as its sign says.
  int64_t integer(int64_t index) const;
  /// Rounds to a float element.
  void setReal(int64_t index, double value) const;
  /// Truncates to an integer element.
  void setInteger(int64_t index, int64_t value) const;

  std::string formatElement(int64_t index) const;
  /// The coordinates of an element, such as `[2, 0]`.
  std::string formatPosition(int64_t index) const;

private:
  Element type;
  SmallVector<int64_t, 4> extents;
  int64_t count = 0;
  char *first = nullptr;
  std::shared_ptr<void> owner;
};

/// The same values as `element`s. Floats are rounded; a value that does not fit
/// is an error. Integers of the same width keep their bits, as MLIR's have no
/// sign.
llvm::Expected<Array> convert(const Array &array, Element element);

/// Values that depend only on `seed` and `stream`: floats in [-1, 1), 64-bit
/// integers, which are often indices, from 1 to 7, and other integers from -100
/// to 100 but 0.
void fillRandomly(const Array &array, uint64_t seed, uint32_t stream = 0);

/// Such as `2x?x3`, or `scalar`.
std::string formatShape(ArrayRef<int64_t> shape);
/// As MLIR spells it.
std::string formatType(const ValueType &type);
/// Whether `shape` has the rank and the static extents of `type`.
bool fits(ArrayRef<int64_t> shape, const ValueType &type);

} // namespace tw
