/// Decides which tile of which producer runs in which loop. Needs no IR, so
/// transform scripts and the automatic scheduler plan alike.
#pragma once

#include "symbolic/Footprint.h"

namespace tw {

/// An op as the planner sees it.
struct Node {
  struct Read {
    Access access;
    /// The node that may be fused to supply this operand, and its write.
    std::optional<unsigned> producer;
    unsigned write = 0;
    /// The operand is what the node accumulates into.
    bool isInit = false;
  };

  SmallVector<Index, 4> extents;
  /// Per loop, whether a producer's tile must cover all of it.
  SmallVector<bool, 8> whole;
  SmallVector<Read, 2> reads;
  SmallVector<Access, 1> writes;

  /// Groups of loops over which a tile must be one run in row-major order, as
  /// a reshape needs.
  SmallVector<SmallVector<int64_t, 2>, 0> contiguous;
  /// The loops as functions of a position in the only write, where that write
  /// joins several of them.
  std::optional<Access> inverse;
};

/// Enlarges `tile` to the smallest one that `node` can run as a producer.
void widen(const Node &node, Box &tile);

/// The smallest such tile that computes `box` of a write, if there is one.
std::optional<Box> tileProducing(const Node &node, unsigned write,
                                 const Box &box);

/// One loop around the root's tile.
struct TileLoop {
  /// The (negative) id of the variable by which the root's tile moves.
  int variable;
  /// Its trips add to the same output elements.
  bool isReduction = false;
};

/// One tile of one node.
struct Step {
  unsigned node;
  Box tile;
  /// How many of the outer loops the tile depends on. It can run inside those
  /// alone.
  unsigned depth = 0;
  /// Per read, the step that supplies it, or nothing for the unfused value.
  SmallVector<std::optional<unsigned>, 2> sources;
};

struct Plan {
  /// Producers come before their consumers, and the root is last.
  std::vector<Step> steps;
  /// The producers that stay outside the loops, each with the reason.
  SmallVector<std::pair<unsigned, std::string>, 0> unfused;
};

/// What becomes of a producer whose consumers need different tiles of it.
enum class Sharing {
  /// A tile that holds another serves for both. Past a few tiles the rest are
  /// joined, which keeps the plan's size linear in the number of nodes.
  OneStepPerTile,
  BoundingTile
};

/// What the caller knows and the nodes do not say. Either may be null.
struct PlanHooks {
  /// Shortens a producer's tile. Clamps upon clamps would grow exponentially.
  function_ref<Box(const Box &)> abbreviate;
  /// Why a producer must not run this tile. Asked of later nodes first.
  function_ref<std::optional<std::string>(unsigned node, const Box &tile)> veto;
};

/// How many of the outer `loops` a tile depends on.
unsigned depthOf(const Box &tile, ArrayRef<TileLoop> loops);

/// Fuses the producers of the last node into `loops`, outermost first.
/// Producers precede their consumers in `nodes`.
Plan planFusion(ArrayRef<Node> nodes, const Box &rootTile,
                ArrayRef<TileLoop> loops, Sharing sharing,
                PlanHooks hooks = {});

} // namespace tw
