#include "schedule/Throughput.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace tw {
namespace {

double stepCycles(const Costs &costs, int64_t rows, int64_t vectors) {
  double fmas = rows * vectors / costs.fmasPerCycle;
  double loads = (rows + vectors) / costs.loadsPerCycle;
  return std::max({fmas, loads, costs.fmaLatency}) +
         costs.exposedLoadShare * loads + costs.smallTileCycles / fmas;
}

double opsIn(const Costs &costs, Expr node) {
  if (node->is<arith::DivFOp, math::SqrtOp>())
    return costs.divisionOps;
  if (node->is<arith::MaximumFOp, arith::MinimumFOp>())
    return costs.extremumOps;
  if (node->is<math::FmaOp, math::AbsFOp>())
    return 1;
  return node->op->getDialectNamespace() == "math" ? costs.functionOps : 1;
}

} // namespace

double productCycles(const Costs &costs, int64_t rows, int64_t columns,
                     double depth, TileShape shape, int64_t lanes,
                     double finish) {
  if (rows <= 0 || columns <= 0)
    return 0;
  auto tile = [&](int64_t height, int64_t vectors) {
    return depth * stepCycles(costs, height, vectors) +
           height * vectors * finish + costs.tileSetUpCycles;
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
    double cycles =
        productCycles(target.costs, rows, columns, typicalDepth, shape, lanes);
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

double bodyCycles(const Costs &costs, ArrayRef<Expr> roots,
                  std::optional<unsigned> vectorLoop, size_t stores) {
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
      ops += opsIn(costs, node);
    else if (node->readsTensor())
      loads += node->kind == ExprNode::Gather ? costs.gatherLoads : 1;
  }
  return overlapped(ops / costs.opsPerCycle,
                    loads / costs.loadsPerCycle + stores, costs.sweepExposure);
}

double overlapped(double computeCycles, double memoryCycles, double exposure) {
  return std::max(computeCycles, memoryCycles) +
         exposure * std::min(computeCycles, memoryCycles);
}

} // namespace tw
