/// Estimates how long a kernel takes, for any tiling of its root.
#pragma once

#include "schedule/Slide.h"

namespace tw {

/// What a kernel's cost depends on, besides its own stages.
struct Setting {
  const Graph &graph;
  ArrayRef<RegisterTile> registerTiles;
  const Target &target;
  /// All that a call reads of them, and that compete for the cache.
  double weightBytes;
  bool slidesTiles = true;
};

/// Plans the kernel once, with symbolic tile sizes, so that trying a tiling
/// only evaluates numbers.
class CostModel {
public:
  CostModel(const Setting &setting, ArrayRef<unsigned> stages);

  /// False where the planner cannot fuse one of the stages.
  bool isFusable() const { return fusable; }
  /// What a tile of the root's `loop` should be a multiple of.
  int64_t granule(unsigned loop) const { return granules[loop]; }

  /// The root's loop along which tiles keep their halos, if it is innermost.
  std::optional<unsigned> slidingLoop() const { return slidesAlong; }

  /// Reads the tile sizes and the order, and sets the rest.
  void estimate(Kernel &kernel, Regime regime = Typical) const;

private:
  /// The root's loops that something moves with.
  using LoopSet = uint64_t;

  /// The variables of the root's tile along `loop`.
  static int offsetVariable(unsigned loop) {
    return firstTileVariable - 2 * loop;
  }
  static int sizeVariable(unsigned loop) { return offsetVariable(loop) - 1; }

  struct Operand {
    TensorId tensor;
    SmallVector<Index, 4> sizes;
    LoopSet loops;
    bool isScratch, isWritten;
    /// An earlier step has read the same part.
    bool wasRead;
    /// Its place among all the steps' operands.
    unsigned number;
    double elementBytes;
    /// Of the whole tensor, per regime.
    std::array<SmallVector<int64_t, 4>, 3> shapes;
    std::array<double, 3> totalBytes;
  };
  struct StepModel {
    const Stage *stage;
    const RegisterTile *tile;
    SmallVector<Index, 4> extents;
    LoopSet loops;
    SmallVector<Operand, 4> operands;
    double bodyCycles, finishCycles;
    /// The step whose result this one's may overwrite.
    std::optional<unsigned> overlaid;
    /// It only fills the border around what an earlier step wrote.
    bool isFrame = false;
    /// Its reader does its work, and its result is not stored.
    bool isSkipped = false;
  };
  class Estimate;

  /// Those along which a tile grows or shrinks, though it may start in one
  /// place.
  LoopSet loopsResizing(const Box &box) const;
  void addSteps(const Setting &setting, ArrayRef<unsigned> stages,
                const KernelNodes &described, const Plan &plan);
  void noteSharedScratch(const Setting &setting, ArrayRef<unsigned> stages);
  void noteSlide(const Setting &setting, ArrayRef<unsigned> stages,
                 const KernelNodes &described, Plan plan);

  const Graph &graph;
  const Target &target;
  double weightBytes;
  SmallVector<int64_t> granules;
  std::array<SmallVector<int64_t>, 3> rootExtents;
  std::vector<StepModel> steps;
  bool fusable = true;

  std::optional<unsigned> slidesAlong;
  /// The model of the tiles that follow another along that loop.
  std::shared_ptr<const CostModel> sliding;
  /// Of that model, the bytes that each of its layers keeps, and their runs.
  SmallVector<std::pair<Index, Index>, 0> kept;
};

} // namespace tw
