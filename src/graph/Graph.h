/// A run of structured ops as one dataflow graph: what the optimiser rewrites.
#pragma once

#include "graph/Expr.h"
#include "graph/Layout.h"
#include "support/SourceOp.h"
#include "support/Types.h"
#include <set>

namespace tw {

struct Tensor {
  enum Role {
    /// Lent by the caller, as the argument numbered `argument`.
    Input,
    Output,
    /// Known from the source, as `data`.
    Constant,
    /// Computed from constants, while compiling.
    Folded,
    Temporary,
    /// Has no stage of its own: its parts are written into it, in order.
    Joined,
    /// The elements of `whole` from `corner` on. Nothing reads it.
    Part,
  };

  Role role = Temporary;
  Type element;
  SmallVector<Index, 4> shape;
  Layout layout;
  unsigned argument = 0;
  ArrayRef<char> data;
  /// For an output, the input that stands for its earlier contents.
  std::optional<TensorId> overwrites;
  TensorId whole = 0;
  SmallVector<Index, 0> corner;

  /// Whether it must be stored, and in a layout that others depend on.
  bool isPinned() const { return role == Output || role == Part; }
  bool isKnown() const { return role == Constant || role == Folded; }
  int64_t elementBytes() const;
};

struct Accumulator {
  /// `init` uses only the parallel loops.
  Expr init, update;
};

struct Store {
  SmallVector<Index, 4> indices;
  Expr value;
};

/// A loop nest that computes one tensor: a structured op, with the ops before
/// and after it that have been folded into its body.
struct Stage {
  /// The parallel loops, then those of the reduction.
  SmallVector<Index, 4> extents;
  unsigned parallelLoops = 0;
  SmallVector<Accumulator, 1> accumulators;
  TensorId result = 0;
  /// Run once the reduction has ended. Most stages have one store, indexed by
  /// the parallel loops in order. With several, they fill a window, which
  /// `overhangs` lets reach past the result.
  SmallVector<Store, 1> stores;

  /// Tells the stage apart in reports and saved schedules.
  std::string name;
  std::vector<SourceOp> sources;
  std::string algorithm;
  std::vector<std::string> remarks;
  /// The source's arithmetic, where a rewrite has left less of it.
  std::optional<double> sourceFlops;
  /// Added by the compiler: it does none of the source's arithmetic.
  bool isAdded = false;
  /// Its last windows may leave the result. Those stores are skipped.
  bool overhangs = false;
  /// Where what follows magnifies the rounding error of its sums: the most
  /// terms to add in one run.
  std::optional<int64_t> longestRun;
  /// Shares a kernel with the stage that reads it.
  bool staysWithConsumer = false;
  /// Shares a kernel with no producer.
  bool standsAlone = false;

  /// Its job in attention: each row's largest score, the exponentials, their
  /// sum, or the product with the values. A kernel that tiles the keys of the
  /// last takes the others along, with a running maximum.
  enum Attention { NoAttention, Peak, Powers, Total, Mix };
  Attention attention = NoAttention;
  unsigned keyLoop = 0;
  /// Of a `Mix`: a causal mask removes the keys after this one.
  std::optional<Index> lastKey;

  /// Loop `i` as an index: its variable, or 0 where it has a single trip.
  Index loop(unsigned i) const;
  SmallVector<Index, 4> loops() const;
  SmallVector<Index, 4> parallelPoint() const;
  ArrayRef<Index> parallelExtents() const {
    return ArrayRef(extents).take_front(parallelLoops);
  }
  ArrayRef<Index> reductionExtents() const {
    return ArrayRef(extents).drop_front(parallelLoops);
  }
  bool reduces() const { return !accumulators.empty(); }
  bool storesWindow() const { return stores.size() > 1; }

  /// Whether an access at `indices` follows a window of stores, and so is
  /// skipped where that leaves the result.
  bool isClipped(ArrayRef<Index> indices) const;

  SmallVector<Expr> roots() const;
  void setRoots(ArrayRef<Expr> roots);
  /// The loads and gathers.
  SmallVector<Expr> reads() const;
  SmallVector<TensorId> tensorsRead() const;
};

/// The sizes for which a kernel of dynamic extents may have its own tiles.
enum Regime { Few, Typical, Many };

/// A dynamic extent, offset or stride. Symbol `i` is variable `-1 - i`.
struct Symbol {
  unsigned argument = 0;
  /// What the scheduler assumes, per regime.
  std::array<int64_t, 3> sizes;
  /// Where it is an extent of the entry: the argument, and its dimension.
  std::optional<std::pair<unsigned, unsigned>> origin;
};

/// A plain value: a copy can be rewritten, and leaves the original as it was.
struct Graph {
  ExprPool pool;
  std::deque<Tensor> tensors;
  /// Producers come before their consumers.
  std::vector<Stage> stages;
  std::vector<Symbol> symbols;
  /// Constants that had to be unpacked.
  std::vector<std::shared_ptr<const std::vector<char>>> ownedData;
  /// The stages that a saved schedule speaks of, which newer rewrites keep.
  std::set<std::string> named;

  TensorId addTensor(Type element, ArrayRef<Index> shape);
  /// Makes `stage` write its result into `whole`, from `corner` on.
  void makePart(const Stage &stage, TensorId whole, ArrayRef<Index> corner);
  Expr load(TensorId tensor, ArrayRef<Index> indices, Expr outside = nullptr);
  /// A stage that gives each element of a new temporary the value that `value`
  /// makes of its indices. It is not yet among `stages`.
  Stage makeStage(ArrayRef<Index> shape,
                  function_ref<Expr(ArrayRef<Index>)> value);
  /// As `makeStage`, for a stage that does a part of `owner`'s work.
  Stage makeHelper(const Stage &owner, StringRef role, ArrayRef<Index> shape,
                   function_ref<Expr(ArrayRef<Index>)> value);
  void rewrite(Stage &stage, function_ref<Expr(Expr, ExprNode &)> change);

  /// Visits each stage in order; those that `visit` appends come before it.
  void expandStages(function_ref<void(Stage &, std::vector<Stage> &)> visit);

  /// Whether `roots` take nothing from a call, nor can fail.
  bool readsOnlyKnown(ArrayRef<Expr> roots) const;
  /// Whether `expr` is data that the compiler can work out.
  bool isKnown(Expr expr) const;
  /// The value of `index` for the symbols of `regime`.
  int64_t typical(const Index &index, Regime regime = Typical) const;
  double typicalVolume(ArrayRef<Index> extents, Regime regime = Typical) const;
  /// The value of `index`, where it follows from the arguments' `shapes`.
  std::optional<int64_t> valueAt(const Index &index,
                                 ArrayRef<std::vector<int64_t>> shapes) const;
  /// Per tensor, the stages that read it.
  std::vector<SmallVector<unsigned, 2>> readers() const;
};

/// The loops of `stage` that `expr` varies with.
SmallVector<unsigned> loopsUsed(const Stage &stage, Expr expr);

bool isStatic(ArrayRef<Index> extents);

} // namespace tw
