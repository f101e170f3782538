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

/// Where in its storage `view` has the element at `position`.
int64_t locate(const View &view, ArrayRef<int64_t> position) {
  if (!view.contains(position))
    fault("is out of bounds: " + spell(position) + " is not within " +
          spell(view.sizes));
  int64_t place = view.offset;
  for (size_t d = 0; d < view.rank(); ++d)
    place = advance(place, view.strides[d], position[d]);
  if (uint64_t(place) >= view.storage->size())
    view.checkAccess();
  return place;
}

} // namespace

void Scalar::release(Box *box) {
  if (--box->owners == 0)
    delete box;
}

Scalar &Scalar::assignBoxed(Scalar other) {
  std::swap(bits, other.bits);
  std::swap(isBoxed, other.isBoxed);
  origin = other.origin;
  return *this;
}

View vectorIn(const Scalar &element, ArrayRef<int64_t> shape) {
  const View *lanes = element.boxed<View>();
  return lanes ? *lanes : View::filled(shape, element);
}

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

void requireRoom(int64_t count, size_t bytesEach) {
  // An op holds a few such arrays at once.
  if (double bytes = double(count) * bytesEach;
      bytes > (1 << 24) && 4 * bytes > limits::memoryBytes())
    fault("needs " + formatBytes(bytes) +
          " in the interpreter, where one value may take " +
          formatBytes(limits::memoryBytes() / 4.0));
}

View View::filled(ArrayRef<int64_t> sizes, const Scalar &value) {
  int64_t count = countOf(sizes);
  requireRoom(count, sizeof(Scalar));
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

Scalar View::at(ArrayRef<int64_t> position) const {
  return storage->window ? storage->window->read(locate(*this, position))
                         : cell(position);
}

void View::put(ArrayRef<int64_t> position, const Scalar &value) const {
  if (storage->owner().constant)
    fault("writes to a constant");
  if (storage->window)
    storage->window->write(locate(*this, position), value);
  else
    cell(position) = value;
}

Scalar &View::cell(ArrayRef<int64_t> position) const {
  return storage->cells[locate(*this, position)];
}

void View::checkAccess(bool write) const {
  if (storage->owner().freed)
    fault("uses a buffer after it was deallocated");
  if (write && storage->owner().constant)
    fault("writes to a constant");
  if (llvm::is_contained(sizes, 0))
    return;
  int64_t first = offset, last = offset;
  for (auto [size, stride] : llvm::zip_equal(sizes, strides)) {
    int64_t &end = stride < 0 ? first : last;
    end = advance(end, stride, size - 1);
  }
  if (first < 0 || uint64_t(last) >= storage->size())
    fault("is out of bounds: its view reaches outside the allocation");
}

View View::copy() const {
  return generate(sizes, [&](ArrayRef<int64_t> where) { return at(where); });
}

void View::assign(const View &source) const {
  requireSameSizes(source.sizes, sizes);
  checkAccess(/*write=*/true);
  View from =
      &source.storage->owner() == &storage->owner() ? source.copy() : source;
  forEachPosition(sizes,
                  [&](ArrayRef<int64_t> where) { put(where, from.at(where)); });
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

View View::part(ArrayRef<int64_t> position) const {
  Indices offsets(position), extents = sizes;
  offsets.resize(rank(), 0);
  std::fill_n(extents.begin(), position.size(), 1);
  return slice(offsets, extents)
      .reshaped(ArrayRef(extents).drop_front(position.size()));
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
