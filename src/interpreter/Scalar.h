/// One element of a value in the interpreter.
#pragma once

#include "support/Mlir.h"
#include "llvm/ADT/Twine.h"
#include <bit>
#include <utility>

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

/// A float as a double, or an integer extended by its sign. Anything larger is
/// boxed: a complex number, an integer that needs over 64 bits, or a vector or
/// a memref that is itself an element. Copies share a box, which never changes.
class Scalar {
public:
  Scalar(int64_t bits = 0, uint32_t origin = 0) : bits(bits), origin(origin) {}
  Scalar(const Scalar &other)
      : bits(other.bits), origin(other.origin), isBoxed(other.isBoxed) {
    if (isBoxed) [[unlikely]]
      ++box()->owners;
  }

  Scalar &operator=(const Scalar &other) & {
    if (isBoxed | other.isBoxed) [[unlikely]]
      return assignBoxed(other);
    bits = other.bits;
    origin = other.origin;
    return *this;
  }
  ~Scalar() {
    if (isBoxed) [[unlikely]]
      release(box());
  }

  static Scalar ofReal(double value) { return std::bit_cast<int64_t>(value); }
  static Scalar ofFlag(bool value) { return -int64_t(value); }
  template <typename T> static Scalar boxing(T value) {
    Box *made = new BoxOf<T>(std::move(value));
    Scalar result = std::bit_cast<int64_t>(made);
    result.isBoxed = true;
    return result;
  }

  double real() const { return std::bit_cast<double>(bits); }
  /// Null where nothing is boxed. The element's type says what `T` is.
  template <typename T> const T *boxed() const {
    return isBoxed ? &static_cast<BoxOf<T> *>(box())->value : nullptr;
  }
  /// For a value that decides an address or a branch.
  void requireValue() const {
    if (origin)
      throw Fault{"decides an address or a branch", nullptr, origin};
  }
  int64_t known() const {
    requireValue();
    if (isBoxed)
      fault("takes an index or a bound that needs over 64 bits");
    return bits;
  }

  int64_t bits;
  /// 0 where there is a value; otherwise names the machine's record of why not.
  uint32_t origin;

private:
  // A smart pointer would make every element half as large again.
  struct Box {
    virtual ~Box() = default;
    size_t owners = 1;
  };
  template <typename T> struct BoxOf : Box {
    explicit BoxOf(T value) : value(std::move(value)) {}
    T value;
  };
  Box *box() const { return std::bit_cast<Box *>(bits); }
  static void release(Box *box);
  Scalar &assignBoxed(Scalar other);

  bool isBoxed = false;
};

} // namespace tw::interpreter
