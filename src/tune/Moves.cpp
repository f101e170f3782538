#include "tune/Moves.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

/// Whether `stage` is `layer`, or a part that the compiler added to it.
bool isPartOf(StringRef stage, StringRef layer) {
  return stage.consume_front(layer) && (stage.empty() || stage.front() == '.');
}

bool holdsPartOf(StringRef root, const KernelDecision &kernel,
                 StringRef layer) {
  return isPartOf(root, layer) ||
         llvm::any_of(kernel.fused,
                      [&](StringRef stage) { return isPartOf(stage, layer); });
}

/// Only variants that keep the promised error in f32.
SmallVector<StringRef> variantsBeside(StringRef current) {
  if (current == "off")
    return {"F_4_3",       "F_2_3",       "F_2_5",
            "F_4_2_split", "F_3_3_split", "F_3_4_split"};
  if (current.ends_with("_split"))
    return {"F_4_2_split", "F_5_2_split", "F_3_3_split",
            "F_4_3_split", "F_3_4_split", "off"};
  if (current.ends_with("_3"))
    return {"F_4_3", "F_2_3", "F_3_3", "F_4x2_3", "F_2x4_3", "off"};
  return {"off"};
}

void addWinogradMoves(const Decisions &current, const std::string &root,
                      std::vector<Move> &moves) {
  for (const auto &entry : current.winograd) {
    const std::string &layer = entry.first;
    if (!holdsPartOf(root, current.kernels.at(root), layer))
      continue;
    for (StringRef variant : variantsBeside(entry.second)) {
      if (variant == entry.second)
        continue;
      Move &move = moves.emplace_back(layer + " by " + variant.str(), current);
      move.decisions.winograd[layer] = variant;
      std::erase_if(move.decisions.registers, [&](const auto &product) {
        return isPartOf(product.first, layer);
      });
      std::erase_if(move.decisions.kernels, [&](const auto &kernel) {
        return holdsPartOf(kernel.first, kernel.second, layer);
      });
    }
  }
}

/// Other panels and layouts call for other tiles and other helpers.
void addRegisterMoves(const Decisions &current, const KernelReport &kernel,
                      std::vector<Move> &moves) {
  for (const auto &[product, block] : kernel.otherRegisters) {
    Move &move = moves.emplace_back(llvm::formatv("{0} along {1} in {2}x{3}",
                                                  product, block.vectorLoop,
                                                  block.rows, block.vectors),
                                    current);
    move.decisions.registers[product] = block;
    move.decisions.kernels.erase(kernel.name);
  }
}

void addFusionMoves(const Compiled &compiled, const KernelReport &kernel,
                    std::vector<Move> &moves) {
  const Decisions &current = compiled.decisions;
  const std::vector<std::string> &fused = current.kernels.at(kernel.name).fused;
  auto fuseOnly = [&](std::string name,
                      std::vector<std::string> stages) -> Decisions & {
    Move &move = moves.emplace_back(std::move(name), current);
    move.decisions.kernels[kernel.name] = {std::move(stages)};
    return move.decisions;
  };
  for (const std::string &stage : fused) {
    std::vector<std::string> rest = fused;
    llvm::erase(rest, stage);
    fuseOnly(kernel.name + " without " + stage, rest);
  }
  for (unsigned producer : kernel.producers) {
    auto reads = [&](const KernelReport &other) {
      return llvm::is_contained(other.producers, producer);
    };
    if (llvm::count_if(compiled.report.kernels, reads) > 1)
      continue;
    const std::string &root = compiled.report.kernels[producer].name;
    std::vector<std::string> joined = current.kernels.at(root).fused;
    joined.push_back(root);
    llvm::append_range(joined, fused);
    fuseOnly(kernel.name + " with " + root, joined).kernels.erase(root);
  }
}

} // namespace

std::vector<Move> structuralMoves(const Compiled &compiled,
                                  ArrayRef<double> seconds, bool varyWinograd) {
  auto order = llvm::to_vector(llvm::seq(seconds.size()));
  llvm::sort(order,
             [&](size_t a, size_t b) { return seconds[a] > seconds[b]; });
  // A change to a lesser kernel would be lost in the noise of the whole.
  double least = 0.02 * llvm::sum_of(seconds);
  std::vector<Move> moves;
  for (size_t index : order) {
    const KernelReport &kernel = compiled.report.kernels[index];
    if (seconds[index] < least)
      break;
    if (varyWinograd)
      addWinogradMoves(compiled.decisions, kernel.name, moves);
    addRegisterMoves(compiled.decisions, kernel, moves);
    addFusionMoves(compiled, kernel, moves);
  }
  return moves;
}

KernelDecision varyTiles(const KernelReport &kernel, KernelDecision decision,
                         std::mt19937 &random) {
  auto below = [&](size_t count) {
    return std::uniform_int_distribution<size_t>(0, count - 1)(random);
  };
  if (decision.tileSizes.empty())
    decision.tileSizes = kernel.tileSizes;
  if (decision.order.size() > 1 && below(5) == 0) {
    size_t outer = below(decision.order.size() - 1);
    std::swap(decision.order[outer], decision.order[outer + 1]);
    return decision;
  }

  constexpr int64_t typicalDynamicExtent = 1024;
  auto extentOf = [&](size_t loop) {
    return kernel.extents[loop] < 0 ? typicalDynamicExtent
                                    : kernel.extents[loop];
  };
  auto loops = llvm::filter_to_vector(
      llvm::seq(kernel.granules.size()), [&](size_t loop) {
        return kernel.granules[loop] && kernel.granules[loop] < extentOf(loop);
      });
  if (loops.empty())
    return decision;
  size_t loop = loops[below(loops.size())];
  int64_t &size = decision.tileSizes[loop];
  int64_t extent = extentOf(loop), granule = kernel.granules[loop];
  constexpr double factors[] = {0.125, 0.25, 0.5, 0.67, 1.5, 2, 4, 8};
  // A whole loop can only shrink.
  double factor = factors[below(std::size(factors) / (size ? 1 : 2))];
  size = llvm::alignTo(std::max<int64_t>(1, factor * (size ? size : extent)),
                       granule);
  if (size >= extent)
    size = 0;
  return decision;
}

} // namespace tw
