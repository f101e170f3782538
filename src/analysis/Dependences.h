/// Whether ops on buffers keep their meaning when their tiles share loops.
#pragma once

#include "analysis/Storage.h"
#include "analysis/Sweep.h"

namespace tw {

/// What one tile of an op does to one buffer.
struct Touch {
  Operation *op;
  View view;
  /// In the coordinates of the view's base.
  Box box;
  bool reads, writes;
  /// How many of the loops are around the tile.
  unsigned depth = 0;
  /// Running the op's tiles again would not give the same contents.
  bool isFinal = false;
};

/// Grows a loop nest by producers, from the last in the program to the first.
///
/// Two ops that touch the same memory, one of them writing, keep their order in
/// one of two ways. Either each element belongs to a single trip of the loops
/// around both, or the trips run in turn and each computes what it reads anew.
class Dependences {
public:
  Dependences(Storage &storage, Sweep loops, bool tripsRunInTurn)
      : storage(storage), loops(std::move(loops)), inTurn(tripsRunInTurn),
        inside(storage), passed(storage) {}

  /// Records effects that a producer would have to move past.
  void addObstacle(Operation *op, ArrayRef<Effect> effects);
  void addInside(ArrayRef<Touch> touches);

  /// Why an op with these touches cannot move past the obstacles.
  std::optional<std::string> whyNotPass(ArrayRef<Touch> touches);
  /// Why a producer with these touches cannot run before all that is inside.
  std::optional<std::string> whyNot(ArrayRef<Touch> touches);
  /// Whether the loops read nothing of the buffer beyond what `write` writes.
  bool suppliesAllReads(const Touch &write);

  /// The producers that are repeated, but whose contents nothing resets on each
  /// trip. A plan that leaves any is wrong.
  SmallVector<Operation *> neverReset() const;

private:
  bool conflict(const Touch &a, const Touch &b);
  bool isAligned(const Touch &earlier, const Touch &later) const;
  bool canRepeat(const Touch &earlier, const Touch &later) const;

  Storage &storage;
  Sweep loops;
  bool inTurn;
  ByStorage<Touch> inside, passed;
  llvm::MapVector<Value, SmallVector<Touch, 0>> awaitingReset;
};

} // namespace tw
