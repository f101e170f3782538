#include "analysis/Sweep.h"
#include "llvm/ADT/STLExtras.h"

namespace tw {
namespace {

bool isInvariant(const Sweep &sweep, const Index &index) {
  return sweep.outer(0).determines(index);
}

/// The size of a span, less a clamp at zero.
Index unclampedSize(const Span &span) {
  const Atom *clamp = asAtom(span.size, Atom::Max);
  return clamp && (clamp->left == 0 || clamp->right == 0)
             ? clamp->left + clamp->right
             : span.size;
}

/// Positions that a span does not pass unless it is empty.
SmallVector<Index> limitsOf(const Span &span) {
  Index size = unclampedSize(span);
  SmallVector<Index> limits = {span.end()};
  if (const Atom *least = asAtom(size, Atom::Min))
    limits.append({span.offset + least->left, span.offset + least->right});
  return limits;
}

bool endsBy(const Span &span, const Index &bound) {
  return llvm::any_of(limitsOf(span), [&](const Index &limit) {
    return provablyAtMost(limit, bound);
  });
}

/// The offset of a span, less a clamp that moves only empty spans. Threads with
/// no work left have such spans.
Index unclampedOffset(const Span &span) {
  if (const Atom *clamp = asAtom(span.offset, Atom::Min)) {
    if (endsBy(span, clamp->right))
      return clamp->left;
    if (endsBy(span, clamp->left))
      return clamp->right;
  }
  return span.offset;
}

/// How far `position` moves on each trip of `loop`, if nothing else moves it.
std::optional<Index> strideOf(const Sweep &sweep, const Index &position,
                              const Counter &loop) {
  std::optional<Index> stride = position.coefficientOf(loop.variable);
  if (!stride || *stride == 0 || !isInvariant(sweep, *stride) ||
      !isInvariant(sweep, position - *stride * loop.index()))
    return std::nullopt;
  return stride;
}

/// Whether the span starts at zero and moves up with no gap to `extent`.
bool sweepsUpwards(const Sweep &sweep, const Span &span, const Index &extent,
                   const Counter &loop) {
  Index offset = unclampedOffset(span);
  std::optional<Index> stride = strideOf(sweep, offset, loop);
  if (!stride || offset != *stride * loop.index())
    return false;
  Index halo = 0;
  if (int64_t largest = span.size.bounds().high;
      stride->constant() && largest != Bounds::infinity)
    halo = max(largest - *stride, 0);
  Index needed = min(offset + *stride + halo, extent);
  if (!provablyAtMost(needed, span.end()) &&
      !provablyAtMost(needed, span.offset + unclampedSize(span)))
    return false;
  if (halo != 0 && !provablyAtMost(1, loop.trips))
    return false;
  return provablyAtMost(extent, loop.trips * *stride + halo) ||
         loop.trips == ceilDiv(extent, *stride) ||
         (provablyAtMost(1, loop.trips) &&
          *stride == ceilDiv(extent, loop.trips));
}

} // namespace

Sweep Sweep::outer(unsigned depth) const {
  return {symbols, to_vector(ArrayRef(counters).take_front(depth)), outermost};
}

bool Sweep::determines(const Index &index) const {
  bool known = true;
  index.forEachVariable([&](int id) {
    known &= symbols.isInvariant(id, outermost) ||
             llvm::any_of(counters, [&](const Counter &counter) {
               return counter.variable == id;
             });
  });
  return known;
}

bool Sweep::determines(const Box &box) const {
  return llvm::all_of(box, [&](const Span &span) {
    return determines(span.offset) && determines(span.size);
  });
}

bool Sweep::separates(const Box &box, const Counter &loop) const {
  if (provablyAtMost(loop.trips, 1))
    return true;
  for (const Span &span : box)
    for (const Index &edge : {unclampedOffset(span), span.end()})
      if (std::optional<Index> stride = strideOf(*this, edge, loop))
        if (provablyAtMost(span.size, *stride) ||
            provablyAtMost(span.size, -*stride))
          return true;
  return false;
}

bool Sweep::separates(const Box &box) const {
  return llvm::all_of(
      counters, [&](const Counter &loop) { return separates(box, loop); });
}

bool Sweep::covers(const Box &box, ArrayRef<Index> shape) const {
  SmallVector<Counter> unused = counters;
  for (auto [span, extent] : llvm::zip_equal(box, shape)) {
    if (contains({span}, {{0, extent}}))
      continue;
    Span mirrored{extent - span.end(), span.size};
    auto *loop = llvm::find_if(unused, [&](const Counter &counter) {
      return sweepsUpwards(*this, span, extent, counter) ||
             sweepsUpwards(*this, mirrored, extent, counter);
    });
    if (loop == unused.end())
      return false;
    unused.erase(loop);
  }
  return llvm::all_of(unused, [](const Counter &loop) {
    return provablyAtMost(1, loop.trips);
  });
}

std::optional<SmallVector<Index, 4>> Sweep::reach(const Box &box) const {
  SmallVector<Index, 4> shape;
  for (const Span &span : box) {
    SmallVector<Index> ends = limitsOf(span);
    for (const Counter &loop : counters)
      if (span.offset == span.size * loop.index())
        ends.push_back(span.size * loop.trips);
    auto *end = llvm::find_if(ends, [&](const Index &candidate) {
      return isInvariant(*this, candidate);
    });
    if (end == ends.end())
      return std::nullopt;
    shape.push_back(*end);
  }
  return covers(box, shape) ? std::optional(shape) : std::nullopt;
}

} // namespace tw
