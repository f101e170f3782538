#include "support/Array.h"
#include "support/Diagnostics.h"
#include "support/Limits.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/Format.h"
#include <bit>
#include <cmath>
#include <random>
#include <sys/mman.h>
#include <unistd.h>

namespace tw {
namespace {

template <typename T> T load(const char *address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <typename T> void store(char *address, T value) {
  std::memcpy(address, &value, sizeof value);
}

const llvm::fltSemantics &halfSemantics(Element element) {
  return element.kind == Element::Kind::BFloat ? APFloat::BFloat()
                                               : APFloat::IEEEhalf();
}

/// Stores element `index` of `from` in `to`, and says whether it fitted.
bool convertElement(const Array &from, const Array &to, int64_t index) {
  Element source = from.element(), target = to.element();
  double real = from.real(index);
  if (target.isFloat()) {
    to.setReal(index, real);
    return std::isfinite(real) == std::isfinite(to.real(index));
  }
  if (source.isFloat() &&
      (real != std::trunc(real) || std::abs(real) >= 0x1p63))
    return false;
  int64_t value = source.isFloat() ? int64_t(real) : from.integer(index);
  to.setInteger(index, value);
  if (source.kind == Element::Kind::Unsigned &&
      target.kind == Element::Kind::Signed && source.bytes == target.bytes)
    return true;
  return to.integer(index) == value && (to.real(index) < 0) == (real < 0);
}

llvm::Error noMemory(Element element, ArrayRef<int64_t> shape) {
  std::optional<int64_t> bytes = checkedProduct(shape, element.bytes);
  return makeError("there is not enough memory for " + formatShape(shape) +
                   " elements of " + element.name() +
                   (bytes ? " (" + formatBytes(*bytes) + ")" : ""));
}

} // namespace

Element Element::named(StringRef name) {
  if (name == "f32")
    return {Kind::Float, 4};
  if (name == "index")
    return {Kind::Signed, 8};
  unsigned bits = 0;
  name.drop_until(llvm::isDigit).getAsInteger(10, bits);
  if (bits == 1)
    return {Kind::Bool, 1};
  Kind kind = name.starts_with("bf")  ? Kind::BFloat
              : name.starts_with("f") ? Kind::Float
              : name.starts_with("u") ? Kind::Unsigned
                                      : Kind::Signed;
  return {kind, bits / 8};
}

std::string Element::name() const {
  if (kind == Kind::Bool)
    return "i1";
  const char *prefix = kind == Kind::BFloat     ? "bf"
                       : kind == Kind::Float    ? "f"
                       : kind == Kind::Unsigned ? "ui"
                                                : "i";
  return prefix + std::to_string(8 * bytes);
}

llvm::Expected<Array> Array::allocate(Element element,
                                      ArrayRef<int64_t> shape) {
  // Looking up the limit would dominate a small call.
  constexpr int64_t alwaysAllowed = 16 << 20;
  std::optional<int64_t> bytes = checkedProduct(shape, element.bytes);
  void *data = nullptr;
  // glibc reuses a large block from malloc, but maps an aligned one afresh each
  // time, and its page faults take longer than most kernels.
  if (bytes && (*bytes <= alwaysAllowed || *bytes <= limits::memoryBytes()))
    data = std::malloc(llvm::alignTo(*bytes + 1, 64) + 64);
  if (!data)
    return noMemory(element, shape);
  Array array = borrow(element, shape,
                       static_cast<char *>(data) +
                           llvm::offsetToAlignedAddr(data, llvm::Align(64)));
  // Huge pages fault less often.
  if (*bytes >= alwaysMappedBytes) {
    uint64_t skipped =
        llvm::offsetToAlignedAddr(data, llvm::Align(sysconf(_SC_PAGESIZE)));
    madvise(static_cast<char *>(data) + skipped, *bytes - skipped,
            MADV_HUGEPAGE);
  }
  array.owner.reset(data, std::free);
  return array;
}

llvm::Expected<Array> Array::allocateGuarded(Element element,
                                             ArrayRef<int64_t> shape) {
  std::optional<int64_t> bytes = checkedProduct(shape, element.bytes);
  if (!bytes || *bytes > limits::memoryBytes())
    return noMemory(element, shape);
  size_t page = sysconf(_SC_PAGESIZE), usable = llvm::alignTo(*bytes, page);
  size_t whole = usable + 2 * page;
  void *pages =
      mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED)
    return noMemory(element, shape);
  char *start = static_cast<char *>(pages) + page;
  Array array = borrow(element, shape, start + usable - *bytes);
  array.owner.reset(pages, [whole](void *each) { munmap(each, whole); });
  if (mprotect(start, usable, PROT_READ | PROT_WRITE))
    return noMemory(element, shape);
  return array;
}

Array Array::borrow(Element element, ArrayRef<int64_t> shape, void *data,
                    std::shared_ptr<void> keeper) {
  Array array;
  array.owner = std::move(keeper);
  array.type = element;
  array.extents.assign(shape);
  array.count = checkedProduct(shape).value_or(0);
  array.first = static_cast<char *>(data);
  return array;
}

llvm::Expected<Array> Array::clone() const {
  llvm::Expected<Array> copy = allocate(type, extents);
  if (copy)
    llvm::copy(bytes(), copy->data());
  return copy;
}

double Array::real(int64_t index) const {
  if (type.kind == Element::Kind::Unsigned)
    return double(uint64_t(integer(index)));
  if (!type.isFloat())
    return double(integer(index));
  const char *address = first + index * type.bytes;
  if (type.bytes == 2)
    return APFloat(halfSemantics(type), APInt(16, load<uint16_t>(address)))
        .convertToDouble();
  return type.bytes == 4 ? load<float>(address) : load<double>(address);
}

int64_t Array::integer(int64_t index) const {
  uint64_t bits = 0;
  std::memcpy(&bits, first + index * type.bytes, type.bytes);
  return type.kind == Element::Kind::Signed
             ? llvm::SignExtend64(bits, 8 * type.bytes)
             : int64_t(bits);
}

void Array::setReal(int64_t index, double value) const {
  char *address = first + index * type.bytes;
  if (type.bytes == 8)
    return store(address, value);
  if (type.bytes == 4)
    return store(address, float(value));
  APFloat half(value);
  bool inexact;
  half.convert(halfSemantics(type), APFloat::rmNearestTiesToEven, &inexact);
  store(address, uint16_t(half.bitcastToAPInt().getZExtValue()));
}

void Array::setInteger(int64_t index, int64_t value) const {
  if (type.kind == Element::Kind::Bool)
    value &= 1;
  std::memcpy(first + index * type.bytes, &value, type.bytes);
}

std::string Array::formatElement(int64_t index) const {
  if (type.kind == Element::Kind::Unsigned)
    return std::to_string(uint64_t(integer(index)));
  if (!type.isFloat())
    return std::to_string(integer(index));
  std::string text;
  double value = real(index);
  llvm::raw_string_ostream(text) << llvm::format(
      "%.*g", type.bytes == 8 ? 15 : 7, std::isnan(value) ? NAN : value);
  return text;
}

std::string Array::formatPosition(int64_t index) const {
  SmallVector<std::string> coordinates;
  for (int64_t extent : llvm::reverse(extents)) {
    coordinates.push_back(std::to_string(index % extent));
    index /= extent;
  }
  return "[" + llvm::join(llvm::reverse(coordinates), ", ") + "]";
}

llvm::Expected<Array> convert(const Array &array, Element element) {
  if (array.element() == element)
    return array;
  llvm::Expected<Array> result = Array::allocate(element, array.shape());
  for (int64_t index = 0; result && index < array.size(); ++index)
    if (!convertElement(array, *result, index))
      return makeError(
          "the value " + array.formatElement(index) +
          (array.shape().empty() ? "" : " at " + array.formatPosition(index)) +
          " does not fit " + element.name());
  return result;
}

void fillRandomly(const Array &array, uint64_t seed, uint32_t stream) {
  // The engine's sequence is fixed by the standard; distributions' are not.
  std::mt19937_64 random(std::rotl(seed, 20) + stream);
  Element element = array.element();
  for (int64_t index = 0; index < array.size(); ++index) {
    uint64_t bits = random();
    if (element.isFloat())
      array.setReal(index, double(bits >> 11) * 0x1p-52 - 1);
    else if (element.bytes == 8)
      array.setInteger(index, 1 + bits % 7);
    else if (element.kind == Element::Kind::Signed && bits >> 63)
      array.setInteger(index, -int64_t(1 + bits % 100));
    else
      array.setInteger(index, 1 + bits % 100);
  }
}

std::string formatShape(ArrayRef<int64_t> shape) {
  if (shape.empty())
    return "scalar";
  auto spell = [](int64_t extent) {
    return extent == ValueType::dynamic ? "?" : std::to_string(extent);
  };
  return llvm::join(llvm::map_range(shape, spell), "x");
}

std::string formatType(const ValueType &type) {
  if (type.kind == ValueType::Kind::Scalar)
    return type.element;
  return (type.kind == ValueType::Kind::Tensor ? "tensor<" : "memref<") +
         (type.shape.empty() ? "" : formatShape(type.shape) + "x") +
         type.element + ">";
}

bool fits(ArrayRef<int64_t> shape, const ValueType &type) {
  return llvm::equal(shape, type.shape, [](int64_t found, int64_t wanted) {
    return wanted == ValueType::dynamic || found == wanted;
  });
}

} // namespace tw
