/// Symbolic integers for offsets and extents, independent of any IR.
#pragma once

#include "mlir/IR/AffineExpr.h"
#include "support/Mlir.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tw {

/// The values that an index may take, both ends included.
struct Bounds {
  /// Stands for "no bound". Arithmetic on bounds saturates here.
  static constexpr int64_t infinity = int64_t(1) << 62;
  int64_t low = -infinity;
  int64_t high = infinity;
  bool operator==(const Bounds &) const = default;
};

struct Atom;

/// A polynomial over atoms, in a canonical form that is simplified with the
/// bounds of its variables: equal forms mean equal values.
class Index {
public:
  /// A coefficient times a sorted product of atoms.
  struct Term {
    int64_t coefficient;
    SmallVector<std::shared_ptr<const Atom>, 1> atoms;
  };

  Index(int64_t constant = 0) : offset(constant) {}

  /// Variables are told apart by `id`, whose meaning is the caller's.
  static Index variable(int id, Bounds bounds = {});
  /// A variable that runs from 0 to below `extent`.
  static Index counter(int id, const Index &extent);

  friend Index operator+(const Index &a, const Index &b);
  friend Index operator*(const Index &a, const Index &b);
  friend Index operator-(const Index &a) { return a * -1; }
  friend Index operator-(const Index &a, const Index &b) { return a + -b; }
  /// Divisors are positive.
  friend Index floorDiv(const Index &a, const Index &b);
  friend Index ceilDiv(const Index &a, const Index &b);
  friend Index mod(const Index &a, const Index &b);
  friend Index min(const Index &a, const Index &b);
  friend Index max(const Index &a, const Index &b);
  friend int compare(const Index &a, const Index &b);
  friend bool operator==(const Index &a, const Index &b) {
    return compare(a, b) == 0;
  }
  friend bool operator<(const Index &a, const Index &b) {
    return compare(a, b) < 0;
  }

  std::optional<int64_t> constant() const;
  /// The variable's id, where this is one variable and nothing else.
  std::optional<int> asVariable() const;
  Bounds bounds() const;
  bool uses(int id) const;
  void forEachVariable(function_ref<void(int)> visit) const;
  /// The `c` in `c * variable + rest`, where neither uses the variable.
  std::optional<Index> coefficientOf(int id) const;
  /// Replaces the variables for which `replacement` gives a value.
  Index substitute(function_ref<std::optional<Index>(int)> replacement) const;
  Index substitute(int id, const Index &value) const;
  int64_t evaluate(function_ref<int64_t(int)> valueOf) const;
  /// Joins `n * (x floordiv n) + x mod n` into `x`, as reshapes leave them.
  Index recombine() const;
  size_t hash() const;
  std::string str() const;

  ArrayRef<Term> terms() const { return summands; }
  int64_t constantPart() const { return offset; }
  static Index of(Term term);

private:
  std::vector<Term> summands;
  int64_t offset = 0;
};

/// A part of an index that is not a polynomial in smaller parts.
struct Atom {
  enum Kind { Variable, FloorDiv, Mod, Min, Max };
  Kind kind;
  int id = 0;
  Index left, right;
  Bounds bounds;
};

// Declared again so that calls whose first argument is a plain integer find
// them.
Index floorDiv(const Index &a, const Index &b);
Index ceilDiv(const Index &a, const Index &b);
Index mod(const Index &a, const Index &b);
Index min(const Index &a, const Index &b);
Index max(const Index &a, const Index &b);

/// Whether `a <= b` follows from the bounds of the variables.
bool provablyAtMost(const Index &a, const Index &b);

/// The atom of that kind, where `index` is one and nothing else.
const Atom *asAtom(const Index &index, Atom::Kind kind);

/// Records a known lower bound in a lone variable, minimum or maximum.
Index assumeAtLeast(const Index &index, int64_t low);

/// How deeply divisions, minima and maxima lie inside one another.
int nestingOf(const Index &index);

struct IndexHash {
  size_t operator()(const Index &index) const { return index.hash(); }
};

/// `expr` with the given values for its dimensions and symbols.
Index toIndex(AffineExpr expr, ArrayRef<Index> dimensions,
              ArrayRef<Index> symbols = {});

Index product(ArrayRef<Index> factors);

} // namespace tw
