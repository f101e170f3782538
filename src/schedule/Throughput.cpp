#include "schedule/Throughput.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

// What recent x86 and Arm server cores have in common.
constexpr double fmasPerCycle = 2, loadsPerCycle = 2, opsPerCycle = 2.5;
constexpr double fmaLatency = 4;
constexpr double tileSetUpCycles = 20;

double stepCycles(int64_t rows, int64_t vectors) {
  double fmas = rows * vectors / fmasPerCycle;
  double loads = (rows + vectors) / loadsPerCycle;
  // Near either limit, any delay stalls the multipliers.
  return std::max({fmas, loads, fmaLatency}) + 0.05 * loads + 0.8 / fmas;
}

double opsIn(Expr node) {
  if (node->is<arith::DivFOp, math::SqrtOp>())
    return 8;
  if (node->is<arith::MaximumFOp, arith::MinimumFOp>())
    return 4;
  if (node->is<math::FmaOp, math::AbsFOp>())
    return 1;
  return node->op->getDialectNamespace() == "math" ? 16 : 1;
}

} // namespace

double productCycles(int64_t rows, int64_t columns, double depth,
                     TileShape shape, int64_t lanes, double finish) {
  if (rows <= 0 || columns <= 0)
    return 0;
  auto tile = [&](int64_t height, int64_t vectors) {
    return depth * stepCycles(height, vectors) + height * vectors * finish +
           tileSetUpCycles;
  };
  int64_t tiles = llvm::divideCeil(rows, shape.rows);
  int64_t taller = rows % tiles;
  auto panel = [&](int64_t vectors) {
    return taller * tile(rows / tiles + 1, vectors) +
           (tiles - taller) * tile(rows / tiles, vectors);
  };
  int64_t vectors = llvm::divideCeil(columns, lanes);
  int64_t panels = vectors / shape.vectors, rest = vectors % shape.vectors;
  return panels * panel(shape.vectors) + (rest ? panel(rest) : 0);
}

TileShape bestTileShape(const Target &target, int64_t rows, int64_t columns,
                        int64_t lanes, int64_t maxRows) {
  constexpr double typicalDepth = 256;
  TileShape best{1, 1};
  double least = INFINITY;
  for (int64_t vectors : {2, 4, 3, 1, 8}) {
    // Beside the sums: one row of vectors, and one broadcast.
    int64_t height =
        (target.vectorRegisters - 1 - (rows > 1) * vectors) / vectors;
    if (height == 0 || (vectors == 8 && rows > 2))
      continue;
    TileShape shape{std::min(height, maxRows), vectors};
    double cycles = productCycles(rows, columns, typicalDepth, shape, lanes);
    // Three vectors divide few cache tiles and lines evenly.
    if (vectors == 3)
      cycles *= 1.02;
    if (cycles < least)
      least = cycles, best = shape;
  }
  best.vectors = std::min<int64_t>(
      best.vectors, llvm::divideCeil(std::max<int64_t>(columns, 1), lanes));
  return best;
}

double bodyCycles(ArrayRef<Expr> roots, std::optional<unsigned> vectorLoop,
                  size_t stores) {
  double ops = 0, loads = 0;
  DenseSet<Expr> varying;
  for (Expr node : nodesOf(roots)) {
    if (vectorLoop && node->kind != ExprNode::Accumulator &&
        llvm::none_of(
            node->indices,
            [&](const Index &index) { return index.uses(*vectorLoop); }) &&
        llvm::none_of(node->operands,
                      [&](Expr operand) { return varying.contains(operand); }))
      continue;
    varying.insert(node);
    if (node->kind == ExprNode::Op)
      ops += opsIn(node);
    else if (node->readsTensor())
      loads += node->kind == ExprNode::Gather ? 8 : 1;
  }
  return overlapped(ops / opsPerCycle, loads / loadsPerCycle + stores);
}

double overlapped(double computeCycles, double memoryCycles) {
  return std::max(computeCycles, memoryCycles) +
         0.35 * std::min(computeCycles, memoryCycles);
}

} // namespace tw
