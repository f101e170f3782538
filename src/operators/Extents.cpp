#include "operators/Extents.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"

namespace tw::ops {
namespace {

/// The term of the highest degree. `index` is not zero.
Index::Term leadingTerm(const Index &index) {
  Index::Term best{index.constantPart(), {}};
  for (const Index::Term &term : index.terms())
    if (term.atoms.size() >= best.atoms.size())
      best = term;
  return best;
}

std::optional<Index> divideTerms(Index::Term a, const Index::Term &b) {
  if (a.coefficient == INT64_MIN || a.coefficient % b.coefficient)
    return std::nullopt;
  a.coefficient /= b.coefficient;
  for (const auto &factor : b.atoms) {
    auto found = llvm::find_if(a.atoms, [&](const auto &atom) {
      return Index::of({1, {atom}}) == Index::of({1, {factor}});
    });
    if (found == a.atoms.end())
      return std::nullopt;
    a.atoms.erase(found);
  }
  return Index::of(a);
}

} // namespace

std::optional<Index> divideExactly(const Index &a, const Index &b) {
  if (b == 0)
    return std::nullopt;
  constexpr int maxTerms = 64;
  Index quotient, rest = a;
  for (int step = 0; step < maxTerms && rest != 0; ++step) {
    std::optional<Index> part = divideTerms(leadingTerm(rest), leadingTerm(b));
    if (!part)
      break;
    quotient = quotient + *part;
    rest = rest - *part * b;
  }
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

Index Extents::declare(int id, Bounds bounds) {
  ranges[id] = bounds;
  return Index::variable(id, bounds);
}

Index Extents::resolve(const Index &index) const {
  if (index.constant())
    return index;
  return index.substitute([&](int id) -> std::optional<Index> {
    if (auto binding = bindings.find(id); binding != bindings.end())
      return resolve(binding->second);
    auto range = ranges.find(id);
    if (range == ranges.end())
      return std::nullopt;
    return Index::variable(id, range->second);
  });
}

bool Extents::provesAtMost(const Index &a, const Index &b) const {
  if (a.constant() && b.constant())
    return *a.constant() <= *b.constant();
  Index room = resolve(b - a);
  if (provablyAtMost(0, room))
    return true;
  if (room.constant())
    return false;
  auto floor = floors.find(room - room.constantPart());
  if (floor != floors.end() && floor->second >= -room.constantPart())
    return true;
  // Counted from their least values, the symbols of `(x-1)(y-1)` cannot cancel.
  return provablyAtMost(0, room.substitute([&](int id) -> std::optional<Index> {
    auto range = ranges.find(id);
    if (range == ranges.end() || range->second.low <= 0)
      return std::nullopt;
    return Index::variable(id, {0, Bounds::infinity}) + range->second.low;
  }));
}

bool Extents::provesEqual(const Index &a, const Index &b) const {
  return a == b || (provesAtMost(a, b) && provesAtMost(b, a));
}

Index Extents::least(const Index &a, const Index &b) const {
  return provesAtMost(a, b)   ? a
         : provesAtMost(b, a) ? b
                              : min(resolve(a), resolve(b));
}

Index Extents::greatest(const Index &a, const Index &b) const {
  return provesAtMost(b, a)   ? a
         : provesAtMost(a, b) ? b
                              : max(resolve(a), resolve(b));
}

bool Extents::mayStretch(const Index &first, const Index &second) const {
  Index a = resolve(first), b = resolve(second);
  if (a.constant())
    return a == 1;
  if (provesAtMost(2, a) || provesAtMost(b, a))
    return false;
  if (const Atom *clipped = asAtom(a, Atom::Min))
    return mayStretch(clipped->left, b) || mayStretch(clipped->right, b);

  std::set<int> ids;
  for (const Index &index : {a, b})
    index.forEachVariable([&](int id) { ids.insert(id); });
  auto range = ranges.find(*ids.begin());
  if (ids.size() > 1 || range == ranges.end() || range->second.low < 0)
    return true;
  // With one symbol, the few values that leave `a` small can be tried.
  constexpr int64_t tried = 1024;
  int64_t low = range->second.low;
  Index large = Index::variable(range->first, {low + tried, Bounds::infinity});
  if (!provablyAtMost(2, a.substitute(range->first, large)))
    return true;
  return llvm::any_of(llvm::seq(low, low + tried), [&](int64_t value) {
    auto symbol = [&](int) { return value; };
    return a.evaluate(symbol) == 1 && b.evaluate(symbol) != 1;
  });
}

void Extents::bound(const Atom &atom, Bounds bounds) {
  bool hasLow = bounds.low > -Bounds::infinity;
  if (atom.kind == Atom::Variable) {
    Bounds &range = ranges[atom.id];
    range = {std::max(range.low, bounds.low),
             std::min(range.high, bounds.high)};
    if (range.low == range.high)
      bindings[atom.id] = range.low;
  } else if (atom.kind == Atom::FloorDiv && atom.right.constant()) {
    if (hasLow)
      assumeAtMost(atom.right * bounds.low, atom.left);
    else
      assumeAtMost(atom.left, atom.right * (bounds.high + 1) - 1);
  } else if (atom.kind == (hasLow ? Atom::Min : Atom::Max)) {
    for (const Index &side : {atom.left, atom.right})
      hasLow ? assumeAtMost(bounds.low, side) : assumeAtMost(side, bounds.high);
  }
}

void Extents::assumeAtMost(const Index &a, const Index &b) {
  Index room = resolve(b - a);
  int64_t spare = room.constantPart();
  constexpr int64_t largest = int64_t(1) << 40;
  if (room.constant() || spare > largest || spare < -largest)
    return;
  int64_t &floor = floors.try_emplace(room - spare, -spare).first->second;
  floor = std::max(floor, -spare);
  const Index::Term &term = room.terms().front();
  if (room.terms().size() != 1 || term.atoms.size() != 1)
    return;
  Bounds bounds;
  if (term.coefficient > 0)
    bounds.low = llvm::divideCeilSigned(-spare, term.coefficient);
  else
    bounds.high = llvm::divideFloorSigned(-spare, term.coefficient);
  bound(*term.atoms[0], bounds);
}

void Extents::assumeEqual(const Index &first, const Index &second) {
  Index a = resolve(first), b = resolve(second);
  assumeAtMost(a, b);
  assumeAtMost(b, a);
  a = resolve(a), b = resolve(b);
  // The newer symbol gives way, so that the inputs' extents spread.
  if (a.asVariable() < b.asVariable())
    std::swap(a, b);
  if (std::optional<int> id = a.asVariable(); id && !b.uses(*id)) {
    bindings[*id] = b;
    if (a.bounds().low >= 0)
      assumeAtMost(a.bounds().low, b);
    return;
  }
  for (const auto &[clipped, whole] : {std::pair(a, b), std::pair(b, a)})
    if (const Atom *atom = asAtom(clipped, Atom::Min))
      for (const Index &side : {atom->left, atom->right})
        assumeAtMost(whole, side);
}

std::set<Index> Extents::sourcesOf(const Index &a, const Index &b) const {
  std::set<Index> sources;
  for (const Index &extent : {a, b}) {
    if (auto found = broadcasts.find(extent); found != broadcasts.end())
      sources.insert(found->second.begin(), found->second.end());
    else
      sources.insert(extent);
  }
  return sources;
}

std::optional<Index> Extents::broadcastOf(const Index &a,
                                          const Index &b) const {
  std::set<Index> wanted = sourcesOf(a, b);
  for (const auto &[result, sources] : broadcasts)
    if (sources == wanted)
      return resolve(result);
  return std::nullopt;
}

void Extents::noteBroadcast(const Index &a, const Index &b,
                            const Index &result) {
  std::set<Index> sources = sourcesOf(a, b);
  broadcasts[result] = std::move(sources);
}

} // namespace tw::ops
