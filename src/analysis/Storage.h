/// Which memory a memref names, and which memory an op reads or writes.
#pragma once

#include "analysis/Symbols.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/MapVector.h"

namespace tw {

/// A memref as a dense box of another, its base. Casts and subviews with unit
/// strides are looked through; any other view is a base of its own.
struct View {
  /// Null for memory that cannot be named.
  Value base;
  /// All of the view, in the base's coordinates.
  Box extent;
  /// The base's dimension for each of the view's.
  SmallVector<unsigned> dimensions;
  bool isWholeBase = true;

  Box toBase(const Box &box) const;
  Box fromBase(const Box &box) const;
  bool holds(const View &other) const;
};

struct Effect {
  /// Null for any memory that the op could reach.
  Value buffer;
  bool writes;
};

/// Arguments of a function are taken to be distinct, unless a call in the
/// module may pass it buffers that are not.
class Storage {
public:
  explicit Storage(Symbols &symbols) : symbols(symbols) {}

  View viewOf(Value buffer);
  /// The allocation, global or argument behind all views, where it is known.
  Value originOf(Value buffer);
  bool mayOverlap(const View &a, const View &b);

  /// Follows regions and calls. Freeing a buffer counts as writing it.
  SmallVector<Effect> effectsOf(Operation *op);
  /// The effects of `op` itself, apart from those of the ops nested in it.
  SmallVector<Effect> ownEffectsOf(Operation *op);

  /// Whether `buffer` is allocated in the block of `op` and is not used after.
  bool diesWith(Value buffer, Operation *op);

  enum class Kind { Allocation, Global, Argument, Unknown };
  static Kind kindOf(Value origin);
  /// Whether `allocation` is made after `buffer` exists, and so is none of it.
  static bool isNewerThan(Value allocation, Value buffer);
  bool mayAlias(Value originA, Value originB);

private:
  /// The ops that use an allocation's contents. Nothing if it escapes.
  const std::optional<SmallVector<Operation *>> &usersOf(Value allocation);
  bool mayBePassed(BlockArgument argument, Value other);
  SmallVector<Effect> effectsOfCall(Operation *call);

  Symbols &symbols;
  SymbolTableCollection symbolTables;
  int callDepth = 0;
  DenseMap<Attribute, Value> globals;
  DenseMap<Value, std::optional<SmallVector<Operation *>>> users;
  DenseMap<std::pair<Value, Value>, bool> passed;
  DenseMap<Operation *, SmallVector<Effect>> summaries;
};

/// Entries filed by storage, so that a search skips most unrelated ones.
template <typename Entry> class ByStorage {
public:
  explicit ByStorage(Storage &storage) : storage(storage) {}

  SmallVector<Entry, 0> &at(Value buffer) {
    Value origin = storage.originOf(buffer);
    bool isFresh = Storage::kindOf(origin) == Storage::Kind::Allocation;
    return (isFresh ? allocations : others)[origin];
  }

  /// The entries whose storage may be that of `buffer`.
  SmallVector<const Entry *> near(Value buffer) {
    Value origin = storage.originOf(buffer);
    SmallVector<const Entry *> found;
    auto take = [&](const auto &group) {
      if (storage.mayAlias(origin, group.first))
        llvm::append_range(found, llvm::make_pointer_range(group.second));
    };
    llvm::for_each(others, take);
    if (Storage::kindOf(origin) == Storage::Kind::Unknown)
      llvm::for_each(allocations, take);
    else if (auto *own = allocations.find(origin); own != allocations.end())
      take(*own);
    return found;
  }

private:
  Storage &storage;
  llvm::MapVector<Value, SmallVector<Entry, 0>> allocations, others;
};

} // namespace tw
