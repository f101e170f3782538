/// Loads and stores whole or partial vectors, never touching a byte outside
/// a tensor.
#pragma once

#include "codegen/Emitter.h"
#include "graph/Graph.h"
#include "target/Target.h"

namespace tw {

/// Where a tensor, or one tile of it, lies.
struct Buffer {
  Value base;
  Layout layout;
  /// The element at `base`. Empty for a whole tensor.
  SmallVector<Index, 4> origin;

  Index address(ArrayRef<Index> indices) const;
  bool isScratch() const { return !origin.empty(); }
};

/// The lanes of one vector. Indices that use `variable` differ across them.
struct Lanes {
  static constexpr int variable = 1 << 9;
  /// 1 means a scalar.
  int64_t width = 1;
  /// How many of the first lanes count.
  Index active = 1;

  /// The lane's number, as an index.
  Index number() const {
    return width == 1 ? 0 : Index::counter(variable, min(active, width));
  }
  bool isFull() const { return active == width; }
};

/// `0 <= index < extent`, or the half of it that is not known to hold.
struct Guard {
  Index index, extent;
  bool checksLow, checksHigh;
};

class Memory {
public:
  Memory(Emitter &emitter, const Target &target) : e(emitter), target(target) {}

  /// A scalar where nothing varies across the lanes. Where a guard fails, the
  /// value is `outside`.
  Value load(const Buffer &buffer, Type element, ArrayRef<Index> indices,
             const Lanes &lanes, ArrayRef<Guard> guards = {},
             Value outside = nullptr);
  /// `offsets` is a vector of integers that are not negative, in elements from
  /// `first`.
  Value gather(const Buffer &buffer, Type element, const Index &first,
               Value offsets);
  /// The same, in a row of `length` elements that lie next to each other. Lanes
  /// that turn out to be close together cost one or two loads and permutations.
  Value gatherInRow(const Buffer &buffer, Type element, const Index &first,
                    const Index &length, Value offsets, const Lanes &lanes);
  void store(const Buffer &buffer, ArrayRef<Index> indices, Value value,
             const Lanes &lanes);
  void prefetch(Value pointer, bool isWrite, int locality);

  Value broadcast(Value value, const Lanes &lanes);
  /// True in the active lanes.
  Value mask(const Lanes &lanes);
  /// `index` in every lane, as `i64`; a scalar if it does not vary.
  Value positions(const Index &index, const Lanes &lanes);
  /// Their low 32 bits. Null unless they rise or fall evenly across the lanes.
  Value narrowPositions(const Index &index, const Lanes &lanes);
  /// By a signed `predicate`, in 32 bits. Null unless the lanes are a constant
  /// step apart.
  Value compareWithZero(arith::CmpIPredicate predicate, const Index &index,
                        const Lanes &lanes);
  /// Null where there is no guard.
  Value passes(ArrayRef<Guard> guards, const Lanes &lanes);
  /// Vector `i` of the result holds lane `i` of each of the square `rows`.
  Values transpose(Values rows);
  Value shuffle(Value a, Value b, int64_t count,
                function_ref<int64_t(int64_t)> source);
  /// Joins a power of two of like vectors.
  Value concatenate(Values parts);

private:
  Type storedType(Type element);
  Value fromStored(Value value, Type element);
  Value toStored(Value value);
  Value loadContiguous(Value pointer, Type stored, const Lanes &lanes,
                       Value passes, Value outside);
  Value loadNearby(const Buffer &buffer, Type stored, const Index &address,
                   const Lanes &lanes);
  /// Each lane takes the lane of `vector` that `picks` names. Both have 32
  /// bits.
  Value permute(Value vector, Value picks);
  Value iota(Type element, int64_t width);

  Emitter &e;
  const Target &target;
};

/// Whether `address` advances by one element per lane.
bool isContiguous(const Index &address);

} // namespace tw
