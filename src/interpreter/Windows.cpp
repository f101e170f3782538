#include "interpreter/Windows.h"
#include "interpreter/Format.h"

namespace tw::interpreter {
namespace {

/// An element as a row of numbers: a vector's lanes, or itself.
class Lanes {
public:
  explicit Lanes(Type element) : vector(dyn_cast<VectorType>(element)) {}

  int64_t count() const { return vector ? vector.getNumElements() : 1; }
  std::vector<Scalar> split(const Scalar &element) const {
    if (!vector)
      return {element};
    return vectorIn(element, vector.getShape()).copy().storage->cells;
  }
  Scalar join(std::vector<Scalar> lanes) const {
    if (!vector)
      return lanes[0];
    View whole = View::filled(vector.getShape());
    whole.storage->cells = std::move(lanes);
    return Scalar::boxing(whole);
  }

  VectorType vector;
};

class ByteWindow : public Window {
public:
  explicit ByteWindow(Type element)
      : lanes(element), format(Format::of(element)) {
    if (lanes.vector && lanes.vector.getRank() > 0)
      rowLanes = lanes.vector.getShape().back();
    rowBytes = llvm::divideCeil(rowLanes * format.bitCount(), 8);
    constexpr uint64_t widestScalarAlignment = 16;
    rowPitch = !lanes.vector && rowBytes > widestScalarAlignment
                   ? llvm::alignTo(rowBytes, widestScalarAlignment)
                   : llvm::PowerOf2Ceil(rowBytes);
    rows = lanes.count() / rowLanes;
  }

  int64_t pitch() const { return rows * rowPitch; }

  Scalar read(int64_t element) const override {
    std::vector<Scalar> numbers;
    for (size_t row = 0; row < rows; ++row) {
      SmallVector<Scalar> bytes;
      for (size_t byte = 0; byte < rowBytes; ++byte)
        bytes.push_back(behind.at(place(element, row, byte)));
      llvm::append_range(numbers, regroup(bytes, Format{8}, format, rowLanes));
    }
    return lanes.join(std::move(numbers));
  }

  void write(int64_t element, const Scalar &value) const override {
    std::vector<Scalar> numbers = lanes.split(value);
    for (size_t row = 0; row < rows; ++row) {
      std::vector<Scalar> bytes =
          regroup(ArrayRef(numbers).slice(row * rowLanes, rowLanes), format,
                  Format{8}, rowBytes);
      for (size_t byte = 0; byte < rowBytes; ++byte)
        behind.put(place(element, row, byte), bytes[byte]);
    }
  }

private:
  int64_t place(int64_t element, size_t row, size_t byte) const {
    return element * pitch() + row * rowPitch + byte;
  }

  Lanes lanes;
  Format format;
  /// Each row of a vector is padded to its alignment.
  size_t rows, rowLanes = 1, rowBytes, rowPitch;
};

class LaneWindow : public Window {
public:
  LaneWindow(Type from, Type to) : from(from), to(to) {}

  Scalar read(int64_t element) const override {
    std::vector<Scalar> numbers;
    forEachOverlap(element, [&](int64_t other, int64_t start, int64_t length) {
      std::vector<Scalar> held = from.split(behind.at(other));
      llvm::append_range(numbers, ArrayRef(held).slice(start, length));
    });
    return to.join(std::move(numbers));
  }

  void write(int64_t element, const Scalar &value) const override {
    std::vector<Scalar> numbers = to.split(value);
    auto next = numbers.begin();
    forEachOverlap(element, [&](int64_t other, int64_t start, int64_t length) {
      std::vector<Scalar> held = from.split(behind.at(other));
      std::copy_n(next, length, held.begin() + start);
      next += length;
      behind.put(other, from.join(std::move(held)));
    });
  }

private:
  /// Visits the elements behind `element`, with the lanes of each that it has.
  /// One vector's shape ends the other's, so no two overlap only in part.
  void
  forEachOverlap(int64_t element,
                 function_ref<void(int64_t, int64_t, int64_t)> visit) const {
    int64_t length = std::min(from.count(), to.count());
    for (int64_t lane = element * to.count(); lane < (element + 1) * to.count();
         lane += length)
      visit(lane / from.count(), lane % from.count(), length);
  }

  Lanes from, to;
};

View through(std::unique_ptr<Window> window, View behind,
             ArrayRef<int64_t> sizes) {
  window->behind = std::move(behind);
  window->count = countOf(sizes);
  auto storage = std::make_shared<Storage>();
  storage->window = std::move(window);
  return {std::move(storage), 0, Indices(sizes), rowMajorStrides(sizes)};
}

} // namespace

View viewOfBytes(const View &bytes, int64_t shift, Type element,
                 ArrayRef<int64_t> sizes) {
  auto window = std::make_unique<ByteWindow>(element);
  View used =
      bytes.slice({shift}, {countOf({countOf(sizes), window->pitch()})});
  return through(std::move(window), used, sizes);
}

View viewOfLanes(const View &source, MemRefType from, MemRefType to) {
  return through(
      std::make_unique<LaneWindow>(from.getElementType(), to.getElementType()),
      source.reshaped(countOf(source.sizes)), to.getShape());
}

} // namespace tw::interpreter
