/// What the interpreter computes with.
#pragma once

#include "interpreter/Scalar.h"
#include "llvm/ADT/SmallVector.h"
#include <memory>
#include <vector>

namespace tw::interpreter {

using Indices = SmallVector<int64_t, 6>;

struct Storage;

/// A tensor, a vector or a memref. Only a memref is written once it is shared.
struct View {
  /// Dense and row-major, with every element set to `value`.
  static View filled(ArrayRef<int64_t> sizes, const Scalar &value = {});
  /// A dense array whose element at each position is `element(position)`.
  static View generate(ArrayRef<int64_t> sizes,
                       function_ref<Scalar(ArrayRef<int64_t>)> element);

  size_t rank() const { return sizes.size(); }
  bool contains(ArrayRef<int64_t> position) const;
  /// Faults out of bounds, and after deallocation.
  Scalar at(ArrayRef<int64_t> position) const;
  void put(ArrayRef<int64_t> position, const Scalar &value) const;
  /// The element itself, in any view but a window's.
  Scalar &cell(ArrayRef<int64_t> position) const;
  /// Faults where not every element can be read, or written.
  void checkAccess(bool write = false) const;

  View copy() const;
  /// Copies `source`, which has the same sizes, into this view.
  void assign(const View &source) const;
  /// Shares the elements; faults where the slice is out of bounds.
  View slice(ArrayRef<int64_t> offsets, ArrayRef<int64_t> sizes,
             ArrayRef<int64_t> steps = {}) const;
  /// The elements at the leading indices `position`.
  View part(ArrayRef<int64_t> position) const;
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

/// Elements that are kept in another buffer, as another type.
class Window {
public:
  virtual ~Window() = default;
  virtual Scalar read(int64_t element) const = 0;
  virtual void write(int64_t element, const Scalar &value) const = 0;

  /// Has one dimension.
  View behind;
  int64_t count = 0;
};

struct Storage {
  size_t size() const { return window ? window->count : cells.size(); }
  /// The allocation that holds the elements.
  Storage &owner() { return window ? window->behind.storage->owner() : *this; }

  std::vector<Scalar> cells;
  bool freed = false, constant = false;
  /// Takes the place of `cells`.
  std::unique_ptr<Window> window;
};

/// The vector that is an element of a tensor or a memref.
View vectorIn(const Scalar &element, ArrayRef<int64_t> shape);

/// The value of one SSA value.
struct Datum {
  Datum() = default;
  Datum(const Scalar &scalar) : scalar(scalar) {}
  Datum(View view) : view(std::move(view)) {}
  bool isScalar() const { return !view.storage; }
  /// A scalar stands for every element.
  Scalar at(ArrayRef<int64_t> position) const {
    return isScalar() ? scalar : view.at(position);
  }
  /// As an element of a tensor or a memref.
  Scalar element() const { return isScalar() ? scalar : Scalar::boxing(view); }

  Scalar scalar;
  View view;
};

using Data = SmallVector<Datum, 2>;

/// Visits every position below `sizes` in row-major order.
void forEachPosition(ArrayRef<int64_t> sizes,
                     function_ref<void(ArrayRef<int64_t>)> visit);

/// The number of positions; faults where that is negative or overflows.
int64_t countOf(ArrayRef<int64_t> sizes);
/// Faults where `count` elements would take too much of the memory.
void requireRoom(int64_t count, size_t bytesEach);
Indices rowMajorStrides(ArrayRef<int64_t> sizes);
void requireSameSizes(ArrayRef<int64_t> a, ArrayRef<int64_t> b);
/// Such as `[2, 3]`.
std::string spell(ArrayRef<int64_t> numbers);

} // namespace tw::interpreter
