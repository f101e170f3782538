/// Python's arrays as the public C++ API takes and gives them, with no copy.
#pragma once

#include "Objects.h"
#include "tilewright/Tilewright.h"

namespace tw {

void importNumPy();

struct Kind;

/// What an argument or a result must be, worked out once.
struct Wanted {
  Wanted(const tilewright::Type &type, bool isResult);

  std::string element;
  const Kind &kind;
  /// NumPy's number for it. NumPy has no bf16, which travels as its bits.
  int dtype;
  bool isWritten, isScalar;
};

/// Views of arrays, and what keeps them valid.
class Views {
public:
  /// False where some object needs converting first. NumPy's uint16 passes for
  /// bf16 only if it `isConverted`.
  bool addAll(PyObject *tuple, const std::vector<Wanted> &wanted,
              bool isConverted);

  std::vector<tilewright::Array> arrays;

private:
  bool addNumPy(PyObject *object, const Wanted &wanted);
  bool addNumber(PyObject *object, const Wanted &wanted);
  bool addDlPack(PyObject *object, const Wanted &wanted);

  std::vector<Object> capsules;
  std::vector<int64_t> numbers;
};

/// Of a dense NumPy array.
std::string_view bytesOf(PyObject *object);

/// Takes over `array`'s owner.
Object toNumPy(tilewright::Array &array, const Wanted &wanted);

} // namespace tw
