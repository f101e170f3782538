#include "analysis/Footprint.h"
#include "llvm/ADT/STLExtras.h"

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

} // namespace

Box wholeBox(ArrayRef<Index> extents) {
  Box box;
  for (const Index &extent : extents)
    box.push_back({0, extent});
  return box;
}

Box footprint(const Access &access, const Box &tile) {
  Box box;
  for (auto [dimension, index] : llvm::enumerate(access.indices)) {
    const Index &extent = access.shape[dimension];
    std::optional<Extremes> range = extremes(index, tile);
    if (!range) {
      box.push_back({0, extent});
      continue;
    }
    Span span{range->low,
              range->high - range->low + windowOf(access, dimension)};
    bool mayLeave = access.clamped || !isExact(index);
    box.push_back(mayLeave ? clampSpan(span, extent) : span);
  }
  return box;
}

Box clampBox(const Box &box, ArrayRef<Index> shape) {
  Box result;
  for (auto [span, extent] : llvm::zip_equal(box, shape))
    result.push_back(clampSpan(span, extent));
  return result;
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
    std::optional<int> loop;
    for (size_t candidate = 0; candidate < extents.size(); ++candidate)
      if (index == Index::variable(candidate) * window)
        loop = candidate;
    if (!loop || taken[*loop])
      return std::nullopt;
    taken[*loop] = true;
    const Span &span = box[dimension];
    Index first = floorDiv(span.offset, window);
    tile[*loop] = {first, ceilDiv(span.end(), window) - first};
  }
  return tile;
}

} // namespace tw
