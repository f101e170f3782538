#include "interpreter/Values.h"
#include "support/Limits.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace tw::interpreter {
namespace {

/// `start + step * count`, which no valid access lets overflow.
int64_t advance(int64_t start, int64_t step, int64_t count) {
  int64_t result;
  if (llvm::MulOverflow(step, count, result) ||
      llvm::AddOverflow(start, result, result))
    fault("computes an address that overflows");
  return result;
}

} // namespace

std::string spell(ArrayRef<int64_t> numbers) {
  std::string text = "[";
  llvm::raw_string_ostream stream(text);
  llvm::interleaveComma(numbers, stream);
  return text + "]";
}

int64_t countOf(ArrayRef<int64_t> sizes) {
  std::optional<int64_t> count = checkedProduct(sizes);
  if (!count)
    fault("has the impossible extents " + spell(sizes));
  return *count;
}

Indices rowMajorStrides(ArrayRef<int64_t> sizes) {
  countOf(sizes);
  Indices strides(sizes.size(), 1);
  for (size_t d = sizes.size(); d-- > 1;)
    strides[d - 1] = strides[d] * sizes[d];
  return strides;
}

void requireSameSizes(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  if (a != b)
    fault("has extents that disagree: " + spell(a) + " and " + spell(b));
}

void forEachPosition(ArrayRef<int64_t> sizes,
                     function_ref<void(ArrayRef<int64_t>)> visit) {
  Indices position(sizes.size(), 0);
  for (int64_t left = countOf(sizes); left > 0; --left) {
    visit(position);
    for (size_t d = sizes.size(); d-- > 0 && ++position[d] == sizes[d];)
      position[d] = 0;
  }
}

View View::filled(ArrayRef<int64_t> sizes, Scalar value) {
  int64_t count = countOf(sizes);
  // An op holds a few such arrays at once.
  if (double bytes = double(count) * sizeof(Scalar);
      count > (1 << 20) && 4 * bytes > limits::memoryBytes())
    fault("needs " + formatBytes(bytes) +
          " in the interpreter, where one value may take " +
          formatBytes(limits::memoryBytes() / 4.0));
  auto storage = std::make_shared<Storage>();
  storage->cells.assign(count, value);
  return {std::move(storage), 0, Indices(sizes), rowMajorStrides(sizes)};
}

View View::generate(ArrayRef<int64_t> sizes,
                    function_ref<Scalar(ArrayRef<int64_t>)> element) {
  View result = filled(sizes);
  Scalar *next = result.storage->cells.data();
  forEachPosition(sizes, [&](ArrayRef<int64_t> at) { *next++ = element(at); });
  return result;
}

bool View::contains(ArrayRef<int64_t> position) const {
  for (size_t d = 0; d < sizes.size(); ++d)
    if (position[d] < 0 || position[d] >= sizes[d])
      return false;
  return true;
}

Scalar &View::at(ArrayRef<int64_t> position) const {
  if (!contains(position))
    fault("is out of bounds: " + spell(position) + " is not within " +
          spell(sizes));
  int64_t cell = offset;
  for (size_t d = 0; d < sizes.size(); ++d)
    cell = advance(cell, strides[d], position[d]);
  if (uint64_t(cell) >= storage->cells.size())
    checkAccess();
  return storage->cells[cell];
}

void View::checkAccess(bool write) const {
  if (storage->freed)
    fault("uses a buffer after it was deallocated");
  if (write && storage->constant)
    fault("writes to a constant");
  if (llvm::is_contained(sizes, 0))
    return;
  int64_t first = offset, last = offset;
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    int64_t &end = stride < 0 ? first : last;
    end = advance(end, stride, size - 1);
  }
  if (first < 0 || uint64_t(last) >= storage->cells.size())
    fault("is out of bounds: its view reaches outside the allocation");
}

View View::copy() const {
  return generate(sizes, [&](ArrayRef<int64_t> where) { return at(where); });
}

void View::assign(const View &source) const {
  requireSameSizes(source.sizes, sizes);
  checkAccess(/*write=*/true);
  View from = source.storage == storage ? source.copy() : source;
  forEachPosition(sizes,
                  [&](ArrayRef<int64_t> where) { at(where) = from.at(where); });
}

View View::slice(ArrayRef<int64_t> offsets, ArrayRef<int64_t> extents,
                 ArrayRef<int64_t> steps) const {
  View result{storage, offset, Indices(extents), strides};
  Indices last(offsets);
  for (size_t d = 0; d < rank(); ++d) {
    int64_t step = steps.empty() ? 1 : steps[d];
    last[d] = advance(offsets[d], step, extents[d] - 1);
    result.offset = advance(result.offset, strides[d], offsets[d]);
    result.strides[d] = advance(0, strides[d], step);
  }
  if (countOf(extents) && (!contains(offsets) || !contains(last)))
    fault("is out of bounds: the slice from " + spell(offsets) + " to " +
          spell(last) + " is not within " + spell(sizes));
  return result;
}

View View::permuted(ArrayRef<int64_t> order) const {
  View result{storage, offset};
  for (int64_t d : order) {
    result.sizes.push_back(sizes[d]);
    result.strides.push_back(strides[d]);
  }
  return result;
}

std::optional<View> View::reshapedInPlace(ArrayRef<int64_t> extents) const {
  if (countOf(extents) != countOf(sizes))
    fault("has extents that disagree: " + spell(sizes) +
          " cannot be reshaped to " + spell(extents));
  View result{storage, offset, Indices(extents), rowMajorStrides(extents)};
  if (countOf(extents) == 0)
    return result;
  // From the innermost dimension out, `run` elements lie `stride` apart.
  int64_t run = 1, stride = 1;
  size_t source = rank();
  for (size_t d = extents.size(); d-- > 0;) {
    while (run % extents[d]) {
      if (sizes[--source] == 1)
        continue;
      if (run == 1)
        stride = strides[source];
      else if (strides[source] != stride * run)
        return std::nullopt;
      run *= sizes[source];
    }
    result.strides[d] = stride;
    stride *= extents[d];
    run /= extents[d];
  }
  return result;
}

View View::reshaped(ArrayRef<int64_t> extents) const {
  std::optional<View> shared = reshapedInPlace(extents);
  return shared ? *shared : *copy().reshapedInPlace(extents);
}

} // namespace tw::interpreter
