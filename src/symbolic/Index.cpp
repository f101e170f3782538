#include "symbolic/Index.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include <algorithm>

namespace tw {
namespace {

using AtomRef = std::shared_ptr<const Atom>;
constexpr int64_t infinity = Bounds::infinity;

int64_t saturate(__int128 value) {
  return int64_t(std::clamp<__int128>(value, -infinity, infinity));
}

Bounds multiply(Bounds a, Bounds b) {
  auto [low, high] = std::minmax({saturate(__int128(a.low) * b.low),
                                  saturate(__int128(a.low) * b.high),
                                  saturate(__int128(a.high) * b.low),
                                  saturate(__int128(a.high) * b.high)});
  return {low, high};
}

Bounds add(Bounds a, Bounds b) {
  bool noLow = a.low == -infinity || b.low == -infinity;
  bool noHigh = a.high == infinity || b.high == infinity;
  return {noLow ? -infinity : saturate(__int128(a.low) + b.low),
          noHigh ? infinity : saturate(__int128(a.high) + b.high)};
}

// Index arithmetic wraps, as it does in the compiled program.
int64_t wrappingAdd(int64_t a, int64_t b) { return uint64_t(a) + uint64_t(b); }
int64_t wrappingMul(int64_t a, int64_t b) { return uint64_t(a) * uint64_t(b); }

int order(int64_t a, int64_t b) { return (a > b) - (a < b); }

int compareAtoms(const AtomRef &a, const AtomRef &b) {
  if (a == b)
    return 0;
  if (a->kind != b->kind)
    return order(a->kind, b->kind);
  if (a->kind == Atom::Variable)
    return order(a->id, b->id);
  int left = compare(a->left, b->left);
  return left ? left : compare(a->right, b->right);
}

int compareProducts(const Index::Term &a, const Index::Term &b) {
  for (auto [x, y] : llvm::zip(a.atoms, b.atoms))
    if (int result = compareAtoms(x, y))
      return result;
  return order(a.atoms.size(), b.atoms.size());
}

Index makeAtom(Atom::Kind kind, const Index &left, const Index &right,
               Bounds bounds) {
  if (bounds.low == bounds.high && std::abs(bounds.low) != infinity)
    return bounds.low;
  return Index::of(
      {1, {std::make_shared<Atom>(Atom{kind, 0, left, right, bounds})}});
}

const Atom *loneAtom(const Index &index, Atom::Kind kind) {
  if (index.terms().size() != 1 || index.constantPart() != 0)
    return nullptr;
  const Index::Term &term = index.terms().front();
  bool lone = term.coefficient == 1 && term.atoms.size() == 1;
  return lone && term.atoms[0]->kind == kind ? term.atoms[0].get() : nullptr;
}

/// Splits `a` into `n * quotient + rest`, term by term.
std::pair<Index, Index> splitMultiples(const Index &a, int64_t n) {
  Index quotient = llvm::divideFloorSigned(a.constantPart(), n);
  Index rest = llvm::mod(a.constantPart(), n);
  for (const Index::Term &term : a.terms()) {
    if (term.coefficient % n == 0)
      quotient = quotient + Index::of({term.coefficient / n, term.atoms});
    else
      rest = rest + Index::of(term);
  }
  return {quotient, rest};
}

/// Writes `a` as `unit * coarse + fine`, with `0 <= fine < unit` and `unit`
/// dividing `n`: then `fine` has no say in a division by `n`.
struct Digits {
  int64_t unit;
  Index coarse, fine;
};
std::optional<Digits> splitDigits(const Index &a, int64_t n) {
  std::optional<Digits> best;
  for (const Index::Term &term : a.terms()) {
    int64_t unit = std::gcd(term.coefficient, n);
    if (unit <= 1 || (best && best->unit >= unit))
      continue;
    auto [coarse, fine] = splitMultiples(a, unit);
    if (Bounds range = fine.bounds(); range.low >= 0 && range.high < unit)
      best = Digits{unit, coarse, fine};
  }
  return best;
}

int64_t divideBound(int64_t bound, int64_t n) {
  return std::abs(bound) == infinity ? bound
                                     : llvm::divideFloorSigned(bound, n);
}

Index applyKind(Atom::Kind kind, const Index &a, const Index &b) {
  switch (kind) {
  case Atom::FloorDiv:
    return floorDiv(a, b);
  case Atom::Mod:
    return mod(a, b);
  case Atom::Min:
    return min(a, b);
  default:
    return max(a, b);
  }
}

/// Bounds `index` from above, looking through `depth` minima and maxima.
int64_t upperBound(const Index &index, int depth) {
  int64_t plain = index.bounds().high;
  if (depth == 0 || plain <= 0)
    return plain;
  // Where both sides must hold, split first: the choice of a side in another
  // term may then differ between them.
  for (bool either : {false, true})
    for (const Index::Term &term : index.terms()) {
      const Atom &atom = *term.atoms[0];
      if (term.atoms.size() != 1 ||
          (atom.kind != Atom::Min && atom.kind != Atom::Max) ||
          either != ((atom.kind == Atom::Min) == (term.coefficient > 0)))
        continue;
      Index rest = index - Index::of(term);
      int64_t left = upperBound(rest + atom.left * term.coefficient, depth - 1);
      int64_t right =
          upperBound(rest + atom.right * term.coefficient, depth - 1);
      return std::min(plain,
                      either ? std::min(left, right) : std::max(left, right));
    }
  return plain;
}

} // namespace

Index Index::of(Term term) {
  if (term.atoms.empty() || term.coefficient == 0)
    return term.coefficient;
  Index result;
  result.summands.push_back(std::move(term));
  return result;
}

Index Index::variable(int id, Bounds bounds) {
  return of(
      {1, {std::make_shared<Atom>(Atom{Atom::Variable, id, 0, 0, bounds})}});
}

Index Index::counter(int id, const Index &extent) {
  int64_t high = extent.bounds().high;
  return variable(
      id, {0, high == infinity ? high : std::max<int64_t>(high - 1, 0)});
}

Index operator+(const Index &a, const Index &b) {
  Index sum(wrappingAdd(a.offset, b.offset));
  sum.summands.reserve(a.summands.size() + b.summands.size());
  auto x = a.summands.begin(), y = b.summands.begin();
  while (x != a.summands.end() && y != b.summands.end()) {
    int result = compareProducts(*x, *y);
    if (result != 0) {
      sum.summands.push_back(result < 0 ? *x++ : *y++);
      continue;
    }
    if (int64_t coefficient = wrappingAdd(x->coefficient, y->coefficient))
      sum.summands.push_back({coefficient, x->atoms});
    ++x, ++y;
  }
  sum.summands.insert(sum.summands.end(), x, a.summands.end());
  sum.summands.insert(sum.summands.end(), y, b.summands.end());
  return sum;
}

Index operator*(const Index &a, const Index &b) {
  if (a.summands.empty() && !b.summands.empty())
    return b * a;
  Index result(wrappingMul(a.offset, b.offset));
  for (const Index::Term &term : a.summands)
    if (int64_t coefficient = wrappingMul(term.coefficient, b.offset))
      result.summands.push_back({coefficient, term.atoms});
  for (const Index::Term &y : b.summands) {
    result =
        result + Index::of({wrappingMul(a.offset, y.coefficient), y.atoms});
    for (const Index::Term &x : a.summands) {
      Index::Term term{wrappingMul(x.coefficient, y.coefficient), x.atoms};
      term.atoms.append(y.atoms);
      llvm::sort(term.atoms, [](const AtomRef &p, const AtomRef &q) {
        return compareAtoms(p, q) < 0;
      });
      result = result + Index::of(term);
    }
  }
  return result;
}

Index floorDiv(const Index &a, const Index &b) {
  std::optional<int64_t> n = b.constant();
  if (!n) {
    Bounds range = a.bounds();
    return makeAtom(
        Atom::FloorDiv, a, b,
        {std::min<int64_t>(range.low, 0), std::max<int64_t>(range.high, 0)});
  }
  // Only an empty loop divides by an extent of zero, so any value serves.
  if (*n <= 1)
    return a;
  auto [quotient, rest] = splitMultiples(a, *n);
  if (std::optional<Digits> digits = splitDigits(rest, *n))
    return quotient + floorDiv(digits->coarse, *n / digits->unit);
  if (const Atom *inner = loneAtom(rest, Atom::FloorDiv))
    if (inner->right.constant())
      return quotient + floorDiv(inner->left, inner->right * *n);
  Bounds range = rest.bounds();
  return quotient +
         makeAtom(Atom::FloorDiv, rest, b,
                  {divideBound(range.low, *n), divideBound(range.high, *n)});
}

Index ceilDiv(const Index &a, const Index &b) { return floorDiv(a + b - 1, b); }

Index mod(const Index &a, const Index &b) {
  std::optional<int64_t> n = b.constant();
  if (!n)
    return makeAtom(Atom::Mod, a, b,
                    {0, std::max<int64_t>(b.bounds().high, 1)});
  if (*n <= 1)
    return 0;
  Index rest = splitMultiples(a, *n).second;
  if (std::optional<int64_t> quotient = floorDiv(rest, b).constant())
    return rest - *quotient * b;
  if (std::optional<Digits> digits = splitDigits(rest, *n))
    return mod(digits->coarse, *n / digits->unit) * digits->unit + digits->fine;
  return makeAtom(Atom::Mod, rest, b, {0, *n - 1});
}

Index min(const Index &a, const Index &b) {
  if (provablyAtMost(a, b))
    return a;
  if (provablyAtMost(b, a))
    return b;
  Bounds x = a.bounds(), y = b.bounds();
  return makeAtom(Atom::Min, std::max(a, b), std::min(a, b),
                  {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Index max(const Index &a, const Index &b) {
  if (provablyAtMost(a, b))
    return b;
  if (provablyAtMost(b, a))
    return a;
  Bounds x = a.bounds(), y = b.bounds();
  return makeAtom(Atom::Max, std::max(a, b), std::min(a, b),
                  {std::max(x.low, y.low), std::max(x.high, y.high)});
}

int compare(const Index &a, const Index &b) {
  if (a.summands.size() != b.summands.size())
    return order(a.summands.size(), b.summands.size());
  for (auto [x, y] : llvm::zip(a.summands, b.summands)) {
    if (int result = compareProducts(x, y))
      return result;
    if (x.coefficient != y.coefficient)
      return order(x.coefficient, y.coefficient);
  }
  return order(a.offset, b.offset);
}

std::optional<int64_t> Index::constant() const {
  return summands.empty() ? std::optional(offset) : std::nullopt;
}

std::optional<int> Index::asVariable() const {
  const Atom *atom = loneAtom(*this, Atom::Variable);
  return atom ? std::optional(atom->id) : std::nullopt;
}

Bounds Index::bounds() const {
  Bounds sum{saturate(offset), saturate(offset)};
  for (const Term &term : summands) {
    Bounds range{saturate(term.coefficient), saturate(term.coefficient)};
    for (const AtomRef &atom : term.atoms)
      range = multiply(range, atom->bounds);
    sum = add(sum, range);
  }
  return sum;
}

void Index::forEachVariable(function_ref<void(int)> visit) const {
  for (const Term &term : summands)
    for (const AtomRef &atom : term.atoms) {
      if (atom->kind == Atom::Variable)
        visit(atom->id);
      atom->left.forEachVariable(visit);
      atom->right.forEachVariable(visit);
    }
}

bool Index::uses(int id) const {
  bool found = false;
  forEachVariable([&](int other) { found |= other == id; });
  return found;
}

std::optional<Index> Index::coefficientOf(int id) const {
  Index result;
  for (const Term &term : summands) {
    Term rest{term.coefficient, {}};
    for (const AtomRef &atom : term.atoms) {
      if (atom->left.uses(id) || atom->right.uses(id))
        return std::nullopt;
      if (atom->kind != Atom::Variable || atom->id != id)
        rest.atoms.push_back(atom);
    }
    if (rest.atoms.size() + 1 < term.atoms.size())
      return std::nullopt;
    if (rest.atoms.size() < term.atoms.size())
      result = result + of(rest);
  }
  return result;
}

Index Index::substitute(
    function_ref<std::optional<Index>(int)> replacement) const {
  Index sum(offset);
  for (const Term &term : summands) {
    Index value(term.coefficient);
    for (const AtomRef &atom : term.atoms) {
      if (atom->kind != Atom::Variable) {
        value =
            value * applyKind(atom->kind, atom->left.substitute(replacement),
                              atom->right.substitute(replacement));
        continue;
      }
      std::optional<Index> replaced = replacement(atom->id);
      value = value * (replaced ? *replaced : of({1, {atom}}));
    }
    sum = sum + value;
  }
  return sum;
}

Index Index::substitute(int id, const Index &value) const {
  return substitute([&](int other) {
    return other == id ? std::optional(value) : std::nullopt;
  });
}

int64_t Index::evaluate(function_ref<int64_t(int)> valueOf) const {
  auto evaluateAtom = [&](const Atom &atom) {
    if (atom.kind == Atom::Variable)
      return valueOf(atom.id);
    int64_t a = atom.left.evaluate(valueOf), b = atom.right.evaluate(valueOf);
    if (atom.kind == Atom::Min || atom.kind == Atom::Max)
      return atom.kind == Atom::Min ? std::min(a, b) : std::max(a, b);
    b = std::max<int64_t>(b, 1);
    return atom.kind == Atom::Mod ? llvm::mod(a, b)
                                  : llvm::divideFloorSigned(a, b);
  };
  int64_t sum = offset;
  for (const Term &term : summands) {
    int64_t value = term.coefficient;
    for (const AtomRef &atom : term.atoms)
      value = wrappingMul(value, evaluateAtom(*atom));
    sum = wrappingAdd(sum, value);
  }
  return sum;
}

Index Index::recombine() const {
  for (const Term &term : summands) {
    for (auto [position, atom] : llvm::enumerate(term.atoms)) {
      if (atom->kind != Atom::Mod)
        continue;
      Term factor = term;
      factor.atoms.erase(factor.atoms.begin() + position);
      Index quotient = floorDiv(atom->left, atom->right);
      Index withoutMod = *this - of(term);
      Index cancelled = withoutMod - of(factor) * atom->right * quotient;
      if (cancelled.summands.size() < withoutMod.summands.size())
        return (cancelled + of(factor) * atom->left).recombine();
    }
  }
  return *this;
}

size_t Index::hash() const {
  llvm::hash_code code = llvm::hash_value(offset);
  for (const Term &term : summands)
    for (const AtomRef &atom : term.atoms)
      code = llvm::hash_combine(code, term.coefficient, atom->kind, atom->id,
                                atom->left.hash(), atom->right.hash());
  return code;
}

std::string Index::str() const {
  static const char *const names[] = {"", "floordiv", "mod", "min", "max"};
  std::string text;
  auto magnitude = [](int64_t n) {
    return std::to_string(llvm::AbsoluteValue(n));
  };
  auto append = [&](int64_t sign, const std::string &part) {
    text += text.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + ");
    text += part;
  };
  for (const Term &term : summands) {
    std::string factors = magnitude(term.coefficient);
    if (factors == "1")
      factors.clear();
    for (const AtomRef &atom : term.atoms) {
      factors += factors.empty() ? "" : "*";
      factors += atom->kind == Atom::Variable
                     ? (atom->id < 0 ? "s" + std::to_string(-1 - atom->id)
                                     : "i" + std::to_string(atom->id))
                     : names[atom->kind] + ("(" + atom->left.str()) + ", " +
                           atom->right.str() + ")";
    }
    append(term.coefficient, factors);
  }
  if (offset != 0 || text.empty())
    append(offset, magnitude(offset));
  return text;
}

bool provablyAtMost(const Index &a, const Index &b) {
  return upperBound(a - b, /*depth=*/4) <= 0;
}

const Atom *asAtom(const Index &index, Atom::Kind kind) {
  return loneAtom(index, kind);
}

Index assumeAtLeast(const Index &index, int64_t low) {
  if (std::optional<int> id = index.asVariable())
    return Index::variable(
        *id, {std::max(index.bounds().low, low), index.bounds().high});
  for (Atom::Kind kind : {Atom::Min, Atom::Max})
    if (const Atom *atom = loneAtom(index, kind))
      return makeAtom(kind, atom->left, atom->right,
                      {std::max(atom->bounds.low, low), atom->bounds.high});
  return index;
}

int nestingOf(const Index &index) {
  int deepest = 0;
  for (const Index::Term &term : index.terms())
    for (const AtomRef &atom : term.atoms)
      if (atom->kind != Atom::Variable)
        deepest = std::max(
            {deepest, 1 + nestingOf(atom->left), 1 + nestingOf(atom->right)});
  return deepest;
}

Index toIndex(AffineExpr expr, ArrayRef<Index> dimensions,
              ArrayRef<Index> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    return dimensions[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index a = toIndex(binary.getLHS(), dimensions, symbols);
  Index b = toIndex(binary.getRHS(), dimensions, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::Mod:
    return mod(a, b);
  case AffineExprKind::FloorDiv:
    return floorDiv(a, b);
  default:
    return ceilDiv(a, b);
  }
}

Index product(ArrayRef<Index> factors) {
  Index result = 1;
  for (const Index &factor : factors)
    result = result * factor;
  return result;
}

} // namespace tw
