/// Reads the integers and extents of the IR as symbolic indices.
#pragma once

#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "symbolic/Footprint.h"
#include "llvm/ADT/DenseMap.h"
#include <deque>
#include <unordered_map>

namespace tw {

/// A loop, by a variable that counts its trips from zero.
struct Counter {
  int variable;
  Index trips;
  Index index() const { return Index::counter(variable, trips); }
};

/// Owns the variables with negative ids, and knows what each stands for.
class Symbols {
public:
  struct Meaning {
    enum Kind { Scalar, Extent, Trip, Abbreviation } kind;
    /// The integer, the tensor or buffer, or the loop's induction variable.
    Value value;
    unsigned dimension = 0;
    /// The induction variable is `start + step * variable`.
    Index start, step;
    Index definition;
  };

  /// Which of several values with one extent is asked for it, where the program
  /// does not spell it out: the first met, or one that no op has to compute.
  enum class Ask { FirstMet, Destination };
  explicit Symbols(Ask ask = Ask::Destination) : ask(ask) {}

  /// Records that two extents agree. It has no effect on indices that were
  /// handed out before.
  void equate(Value a, unsigned dimensionOfA, Value b, unsigned dimensionOfB);
  /// Puts a value ahead of those met later, when one has to be asked.
  void meet(Value shaped);
  Index extent(Value shaped, unsigned dimension);
  SmallVector<Index, 4> shape(Value shaped);

  /// Looks through the arithmetic that computes offsets and sizes.
  Index of(OpFoldResult integer);
  /// The smallest box around a slice, in the coordinates of the whole.
  Box boxOf(OffsetSizeAndStrideOpInterface slice);
  /// One counter per dimension of an `scf` loop.
  SmallVector<Counter> countersOf(Operation *loop);

  /// A counter for a loop that `bind` will name once it exists.
  Counter newCounter(const Index &trips);
  void bind(const Counter &counter, Value induction, const Index &step);

  /// Replaces deeply nested parts by variables. Equal parts get equal ones.
  Index abbreviate(const Index &index);
  Box abbreviate(const Box &box);

  const Meaning &meaning(int id) const { return meanings[-1 - id]; }
  /// The value that was read as `index`, if any.
  Value originOf(const Index &index) const;
  /// Whether the variable is the same throughout `loop`. Null stands for loops
  /// that have yet to be built.
  bool isInvariant(int id, Operation *loop) const;

private:
  /// One dimension of one value, in a union-find forest of equal extents.
  struct Member {
    Value value;
    unsigned dimension, parent;
    /// At a root: the members that are best to read, and to ask.
    unsigned spelled, asked;
    std::optional<Index> index;
  };

  unsigned add(Value shaped, unsigned dimension);
  unsigned classOf(Value shaped, unsigned dimension);
  unsigned find(unsigned member);
  void join(unsigned a, unsigned b);
  std::optional<Index> spelledExtent(Value shaped, unsigned dimension);
  std::optional<Index> expand(Value integer);
  Index variable(Meaning meaning, Bounds bounds = {});

  Ask ask;
  int depth = 0;
  std::deque<Meaning> meanings;
  std::deque<Member> members;
  DenseMap<std::pair<Value, unsigned>, unsigned> memberOf;
  DenseMap<Value, Index> integers;
  DenseMap<Block *, SmallVector<Counter>> loops;
  std::unordered_map<Index, Index, IndexHash> abbreviations;
  std::unordered_map<Index, Value, IndexHash> origins;
};

bool isScfLoop(Operation *op);

} // namespace tw
