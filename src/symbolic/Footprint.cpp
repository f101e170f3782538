#include "symbolic/Footprint.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace tw {
namespace {

/// The least and the greatest value of an index over a tile.
struct Extremes {
  Index low, high;
};

bool usesLoops(const Index &index) {
  bool found = false;
  index.forEachVariable([&](int id) { found |= id >= 0; });
  return found;
}

std::optional<Extremes> extremes(const Index &index, const Box &tile);

std::optional<Extremes> extremes(const Atom &atom, const Box &tile) {
  if (atom.kind == Atom::Variable)
    return Extremes{tile[atom.id].offset, tile[atom.id].end() - 1};
  std::optional<Extremes> a = extremes(atom.left, tile);
  std::optional<Extremes> b = extremes(atom.right, tile);
  if (!a || !b)
    return std::nullopt;
  if (atom.kind == Atom::Min)
    return Extremes{min(a->low, b->low), min(a->high, b->high)};
  if (atom.kind == Atom::Max)
    return Extremes{max(a->low, b->low), max(a->high, b->high)};
  if (usesLoops(atom.right))
    return std::nullopt;
  Extremes quotient{floorDiv(a->low, atom.right),
                    floorDiv(a->high, atom.right)};
  if (atom.kind == Atom::FloorDiv)
    return quotient;
  // A tile that may wrap around touches the whole period.
  if (quotient.low != quotient.high)
    return Extremes{0, atom.right - 1};
  Index first = mod(a->low, atom.right);
  return Extremes{first, first + (a->high - a->low)};
}

std::optional<Extremes> extremes(const Index &index, const Box &tile) {
  Extremes sum{index.constantPart(), index.constantPart()};
  for (const Index::Term &term : index.terms()) {
    Index factor = term.coefficient;
    std::optional<Extremes> range;
    for (const auto &atom : term.atoms) {
      Index alone = Index::of({1, {atom}});
      if (!usesLoops(alone))
        factor = factor * alone;
      else if (range || !(range = extremes(*atom, tile)))
        return std::nullopt;
    }
    if (!range)
      range = Extremes{1, 1};
    else if (factor.bounds().high <= 0)
      std::swap(range->low, range->high);
    else if (factor.bounds().low < 0)
      return std::nullopt;
    sum = {sum.low + factor * range->low, sum.high + factor * range->high};
  }
  return sum;
}

Index windowOf(const Access &access, size_t dimension) {
  return access.window.empty() ? Index(1) : access.window[dimension];
}

/// Whether the extremes of `index` are values that it takes.
bool isExact(const Index &index) {
  SmallVector<int> loops;
  index.forEachVariable([&](int id) {
    if (id >= 0)
      loops.push_back(id);
  });
  llvm::sort(loops);
  if (std::adjacent_find(loops.begin(), loops.end()) != loops.end())
    return false;
  return llvm::all_of(index.terms(), [](const Index::Term &term) {
    return llvm::all_of(term.atoms, [](const auto &atom) {
      return atom->kind == Atom::Variable ||
             !usesLoops(Index::of({1, {atom}})) ||
             (atom->kind == Atom::FloorDiv && isExact(atom->left));
    });
  });
}

Span clampSpan(const Span &span, const Index &extent) {
  Index first = min(max(span.offset, 0), extent);
  return {first, max(min(span.end(), extent) - first, 0)};
}

Span nearestSpan(const Span &span, const Index &extent) {
  Index first = max(min(span.offset, extent - 1), 0);
  return {first, max(min(span.end(), extent) - first, min(extent, 1))};
}

std::optional<Span> touchedSpan(const Access &access, size_t dimension,
                                const Box &tile) {
  std::optional<Extremes> range = extremes(access.indices[dimension], tile);
  if (!range)
    return std::nullopt;
  return Span{range->low,
              range->high - range->low + windowOf(access, dimension)};
}

bool isUntiled(const Index &index, const Box &tile, ArrayRef<Index> extents) {
  bool whole = usesLoops(index);
  index.forEachVariable(
      [&](int id) { whole &= id < 0 || tile[id] == Span{0, extents[id]}; });
  return whole;
}

bool mayLeave(const Access &access, size_t dimension) {
  if (!access.clamped)
    return !isExact(access.indices[dimension]);
  if (access.extents.empty())
    return true;
  std::optional<Span> all =
      touchedSpan(access, dimension, wholeBox(access.extents));
  return !all || !contains({{0, access.shape[dimension]}}, {*all});
}

Span footprint(const Access &access, size_t dimension, const Box &tile) {
  const Index &extent = access.shape[dimension];
  std::optional<Span> span = touchedSpan(access, dimension, tile);
  if (!span || (access.fit == Access::Fit::WholeIfUntiled &&
                isUntiled(access.indices[dimension], tile, access.extents)))
    return {0, extent};
  if (mayLeave(access, dimension))
    return access.fit == Access::Fit::NeverEmpty ? nearestSpan(*span, extent)
                                                 : clampSpan(*span, extent);
  // Under a stride, a loop with no trips would give a negative size.
  if (!access.extents.empty() && !access.indices[dimension].asVariable())
    span->size = max(span->size, 0);
  return *span;
}

} // namespace

Box wholeBox(ArrayRef<Index> extents) {
  Box box;
  for (const Index &extent : extents)
    box.push_back({0, extent});
  return box;
}

Box footprint(const Access &access, const Box &tile) {
  Box box;
  for (size_t dimension = 0; dimension < access.indices.size(); ++dimension)
    box.push_back(footprint(access, dimension, tile));
  return box;
}

Box clampBox(const Box &box, ArrayRef<Index> shape) {
  Box result;
  for (auto [span, extent] : llvm::zip_equal(box, shape))
    result.push_back(clampSpan(span, extent));
  return result;
}

bool contains(const Box &outer, const Box &inner) {
  return llvm::all_of(llvm::zip_equal(outer, inner), [](auto spans) {
    auto [a, b] = spans;
    return provablyAtMost(a.offset, b.offset) &&
           provablyAtMost(b.end(), a.end());
  });
}

bool areDisjoint(const Box &a, const Box &b) {
  return llvm::any_of(llvm::zip_equal(a, b), [](auto spans) {
    auto [x, y] = spans;
    return provablyAtMost(x.end(), y.offset) ||
           provablyAtMost(y.end(), x.offset);
  });
}

Box relativeTo(const Box &box, const Box &origin) {
  Box result;
  for (auto [span, corner] : llvm::zip_equal(box, origin))
    result.push_back({span.offset - corner.offset, span.size});
  return result;
}

SmallVector<Index, 4> sizesOf(const Box &box) {
  return llvm::map_to_vector<4>(box, [](const Span &s) { return s.size; });
}

Box boundingBox(const Box &a, const Box &b) {
  Box box;
  for (auto [x, y] : llvm::zip_equal(a, b)) {
    Index first = min(x.offset, y.offset);
    box.push_back(x == y ? x : Span{first, max(x.end(), y.end()) - first});
  }
  return box;
}

std::optional<Box> tileWriting(const Access &write, ArrayRef<Index> extents,
                               const Box &box) {
  Box tile = wholeBox(extents);
  SmallVector<bool> taken(extents.size());
  for (auto [dimension, index] : llvm::enumerate(write.indices)) {
    Index window = windowOf(write, dimension);
    if (!usesLoops(index)) {
      if (index != 0 || window != write.shape[dimension])
        return std::nullopt;
      continue;
    }
    const Index &extent = write.shape[dimension];
    std::optional<int> loop;
    Span span = box[dimension];
    for (size_t candidate = 0; candidate < extents.size(); ++candidate) {
      Index forward = Index::variable(candidate) * window;
      if (index != forward && index != extent - window - forward)
        continue;
      // Such a write leaves part of the dimension as it was.
      if (!write.extents.empty() && extents[candidate] * window != extent)
        return std::nullopt;
      loop = candidate;
      if (index != forward)
        span.offset = extent - span.end();
    }
    if (!loop || taken[*loop])
      return std::nullopt;
    taken[*loop] = true;
    Index first = floorDiv(span.offset, window);
    tile[*loop] = {first, ceilDiv(span.end(), window) - first};
  }
  return tile;
}

} // namespace tw
