/// The symbols that extents are made of, and what is known of them.
#pragma once

#include "symbolic/Index.h"
#include <map>
#include <set>

namespace tw::ops {

/// Facts hold from the point in the program where they were asserted, so a
/// region works on a copy.
class Extents {
public:
  /// `index`, rewritten with all that is known now.
  Index resolve(const Index &index) const;
  Index declare(int id, Bounds bounds);

  bool provesAtMost(const Index &a, const Index &b) const;
  bool provesEqual(const Index &a, const Index &b) const;
  Index least(const Index &a, const Index &b) const;
  Index greatest(const Index &a, const Index &b) const;
  /// Whether `a` may be 1 while `b` is more, so that it has to be broadcast.
  bool mayStretch(const Index &a, const Index &b) const;

  void assumeAtMost(const Index &a, const Index &b);
  void assumeEqual(const Index &a, const Index &b);

  /// The extent that `a` and `b` were found to broadcast to, if any.
  std::optional<Index> broadcastOf(const Index &a, const Index &b) const;
  void noteBroadcast(const Index &a, const Index &b, const Index &result);

private:
  std::set<Index> sourcesOf(const Index &a, const Index &b) const;
  void bound(const Atom &atom, Bounds bounds);

  std::map<int, Bounds> ranges;
  std::map<int, Index> bindings;
  /// Lower bounds of indices that have no constant part.
  std::map<Index, int64_t> floors;
  std::map<Index, std::set<Index>> broadcasts;
};

/// `a / b` where that is a polynomial, such as `6xy / 2y`.
std::optional<Index> divideExactly(const Index &a, const Index &b);

} // namespace tw::ops
