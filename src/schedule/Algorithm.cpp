#include "schedule/Algorithm.h"
#include "rewrite/Winograd.h"
#include "schedule/Throughput.h"
#include "symbolic/WinogradMatrices.h"

namespace tw {
namespace {

/// `F_4x2_3`: outputs and taps, vertical then horizontal.
struct Variant {
  std::array<int, 2> outputs, taps;
};

std::optional<Variant> parseVariant(StringRef text) {
  auto pair = [&](std::array<int, 2> &values) {
    if (!text.consume_front("_") || text.consumeInteger(10, values[0]))
      return false;
    values[1] = values[0];
    return !text.consume_front("x") || !text.consumeInteger(10, values[1]);
  };
  Variant variant;
  if (!text.consume_front("F") || !pair(variant.outputs) ||
      !pair(variant.taps) || !text.empty())
    return std::nullopt;
  for (auto [m, r] : llvm::zip(variant.outputs, variant.taps))
    if (m < 2 || r < 2 || m > maxWinogradAlpha + 1 - r)
      return std::nullopt;
  return variant;
}

/// Estimates one layer, in cycles.
class LayerModel {
public:
  LayerModel(const Graph &graph, const Stage &stage, const Convolution &conv,
             const Target &target, double weightBytesPerCycle)
      : conv(conv), target(target), bandwidth(weightBytesPerCycle),
        bytes(storageBytes(conv.image->type)),
        lanes(target.vectorBytes / bytes), isKnown(graph.isKnown(conv.filter)) {
    auto count = [&](ArrayRef<unsigned> loops) {
      int64_t total = 1;
      for (unsigned loop : loops)
        total = std::min<int64_t>(
            total *
                std::min<int64_t>(graph.typical(stage.extents[loop]), 1 << 30),
            1 << 30);
      return total;
    };
    batch = count(conv.batchLoops), groups = count(conv.groupLoops);
    channels = count(conv.channelLoops), filters = count(conv.filterLoops);
    for (const Convolution::Direction &direction : conv.directions) {
      sides.push_back(count(direction.outputLoop));
      taps *= direction.taps;
    }
  }

  double direct() const { return products(tiles({1, 1}), 1, taps); }

  double winograd(ArrayRef<int> outputs) const {
    double points = 1, cyclesPerPoint = 1.2;
    for (auto [m, direction] : llvm::zip(outputs, conv.directions)) {
      points *= m + direction.taps - 1;
      cyclesPerPoint += 0.2 * (m + direction.taps - 1);
    }
    auto vectors = [&](int64_t count) {
      return double(llvm::divideCeil(count, lanes));
    };
    double perVector = groups * points * cyclesPerPoint;
    double cycles = products(tiles(outputs), points, 1) +
                    tiles(outputs) * perVector *
                        (1.3 * vectors(channels) + vectors(filters));
    if (!isKnown)
      cycles +=
          channels * vectors(filters) * (perVector + groups * taps * lanes);
    return cycles;
  }

private:
  int64_t tiles(ArrayRef<int> outputs) const {
    int64_t count = batch;
    for (auto [side, m] : llvm::zip(sides, outputs))
      count = std::min<int64_t>(count * llvm::divideCeil(side, m), 1 << 30);
    return count;
  }

  double products(int64_t rows, double count, double depthPerChannel) const {
    double depth = channels * depthPerChannel;
    TileShape shape = bestTileShape(target, rows, filters, lanes, 6);
    return groups * count *
           overlapped(productCycles(rows, filters, depth, shape, lanes),
                      depth * filters * bytes / bandwidth);
  }

  const Convolution &conv;
  const Target &target;
  double bandwidth;
  int64_t bytes, lanes;
  bool isKnown;
  int64_t batch, groups, channels, filters;
  SmallVector<int64_t, 2> sides;
  double taps = 1;
};

/// Larger windows round too much for the promised error in f32, when they
/// are transformed in both directions.
int largestAccurateAlpha(const Convolution &conv) {
  return conv.image->type.isF64() || conv.directions.size() == 1
             ? maxWinogradAlpha
             : 6;
}

llvm::Expected<SmallVector<int, 2>> cheapestVariant(const Convolution &conv,
                                                    const LayerModel &model) {
  if (conv.channelLoops.empty() || conv.filterLoops.empty())
    return llvm::createStringError(
        "it has one channel or one filter per group");
  auto choices = [&](const Convolution::Direction &direction) {
    return llvm::seq(
        2, std::max(2, largestAccurateAlpha(conv) - direction.taps + 2));
  };
  // A close call goes to the algorithm that rounds less.
  double least = 0.9 * model.direct();
  SmallVector<int, 2> best;
  bool tried = false;
  for (int vertical : choices(conv.directions.front()))
    for (int horizontal : choices(conv.directions.back())) {
      SmallVector<int, 2> outputs{vertical, horizontal};
      outputs.truncate(conv.directions.size());
      tried = true;
      if (double cycles = model.winograd(outputs); cycles < least)
        least = cycles, best = outputs;
    }
  if (best.empty())
    return llvm::createStringError(
        tried ? "the direct algorithm is faster"
              : "its filter is too large to transform accurately");
  return best;
}

llvm::Expected<SmallVector<int, 2>> forcedVariant(const Convolution &conv,
                                                  StringRef name) {
  Variant variant = *parseVariant(name);
  SmallVector<int, 2> outputs;
  for (auto [direction, m, r] :
       llvm::zip(conv.directions, variant.outputs, variant.taps)) {
    if (direction.taps != r)
      return llvm::createStringError("its filter has " + Twine(direction.taps) +
                                     " taps, not " + Twine(r));
    outputs.push_back(m);
  }
  return outputs;
}

/// Weights come from memory on every call unless they all fit the cache.
double weightBytesPerCycle(const Graph &graph, const Target &target) {
  constexpr double typicalGrowth = 2;
  double bytes = 0;
  for (const Tensor &tensor : graph.tensors)
    bytes += tensor.data.size();
  if (bytes * typicalGrowth < 0.7 * target.level3Bytes)
    return 14;
  // Measured with AVX2. CPUs with wider vectors have newer memory, and some
  // take two cycles over each vector.
  return target.vectorBytes >= 64 ? 7 : 4.5;
}

} // namespace

bool isWinogradChoice(StringRef text) {
  return text == "auto" || text == "off" || parseVariant(text);
}

void chooseAlgorithms(Graph &graph, const Target &target, StringRef choice,
                      const Decisions &given, Decisions &made,
                      function_ref<void(const Stage &, StringRef)> refused) {
  double bandwidth = weightBytesPerCycle(graph, target);
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (!isConvolution(stage) || graph.tensors[stage.result].isKnown())
      return;
    auto own = given.winograd.find(stage.name);
    StringRef wanted =
        own == given.winograd.end() ? choice : StringRef(own->second);
    stage.algorithm = "direct convolution";
    made.winograd[stage.name] = "off";
    if (wanted == "off")
      return;

    llvm::Expected<Convolution> conv = matchConvolution(stage);
    llvm::Expected<SmallVector<int, 2>> outputs =
        !conv ? conv.takeError()
        : wanted == "auto"
            ? cheapestVariant(
                  *conv, LayerModel(graph, stage, *conv, target, bandwidth))
            : forcedVariant(*conv, wanted);
    if (!outputs) {
      std::string reason = toString(outputs.takeError());
      stage.remarks.push_back("no Winograd: " + reason);
      if (wanted != "auto")
        refused(stage, "Winograd " + wanted.str() + " does not apply, as " +
                           reason + "; the layer runs directly");
      return;
    }
    made.winograd[stage.name] = variantName(*conv, *outputs);
    applyWinograd(graph, stage, *conv, *outputs, before);
  });
}

} // namespace tw
