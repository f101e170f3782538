#include "schedule/Algorithm.h"
#include "rewrite/Winograd.h"
#include "schedule/LayerTrial.h"
#include "schedule/Traffic.h"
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

/// Larger windows round too much for the promised error in f32, when they
/// are transformed in both directions.
int largestAccurateAlpha(const Convolution &conv) {
  return conv.image->type.isF64() || conv.windows.size() == 1 ? maxWinogradAlpha
                                                              : 6;
}

llvm::Expected<SmallVector<int, 2>> cheapestVariant(const Convolution &conv,
                                                    const LayerTrial &trial) {
  if (conv.channelLoops.empty() || conv.filterLoops.empty())
    return llvm::createStringError(
        "it has one channel or one filter per group");
  auto choices = [&](int taps) {
    return llvm::reverse(
        llvm::seq(2, std::max(2, largestAccurateAlpha(conv) - taps + 2)));
  };
  SmallVector<SmallVector<int, 2>> variants;
  for (int vertical : choices(conv.taps.front()))
    if (conv.windows.size() == 1)
      variants.push_back({vertical});
    else
      for (int horizontal : choices(conv.taps.back()))
        variants.push_back({vertical, horizontal});
  if (variants.empty())
    return llvm::createStringError(
        "its filter is too large to transform accurately");

  double least = INFINITY;
  SmallVector<int, 2> best;
  auto consider = [&](const SmallVector<int, 2> &outputs, double weight = 1) {
    if (double cycles = weight * trial.cycles(outputs, least / weight);
        cycles < least)
      least = cycles, best = outputs;
  };
  // Trials take time, so oblong windows are tried only beside the best square.
  auto isSquare = [&](ArrayRef<int> outputs) {
    return outputs.front() + conv.taps.front() ==
           outputs.back() + conv.taps.back();
  };
  for (const SmallVector<int, 2> &outputs :
       llvm::make_filter_range(variants, isSquare))
    consider(outputs);
  SmallVector<int, 2> square = best;
  for (const SmallVector<int, 2> &outputs : variants)
    if (!isSquare(outputs) &&
        (square.empty() || outputs[0] == square[0] || outputs[1] == square[1]))
      consider(outputs);
  // A close call goes to the algorithm that rounds less.
  constexpr double closeCall = 0.9;
  consider({}, closeCall);
  if (best.empty())
    return llvm::createStringError("the direct algorithm is faster");
  return best;
}

llvm::Expected<SmallVector<int, 2>> forcedVariant(const Convolution &conv,
                                                  StringRef name) {
  Variant variant = *parseVariant(name);
  SmallVector<int, 2> outputs;
  for (auto [taps, m, r] :
       llvm::zip(conv.taps, variant.outputs, variant.taps)) {
    if (taps != r)
      return llvm::createStringError("its filter has " + Twine(taps) +
                                     " taps, not " + Twine(r));
    outputs.push_back(m);
  }
  return outputs;
}

} // namespace

bool isWinogradChoice(StringRef text) {
  return text == "auto" || text == "off" || parseVariant(text);
}

void chooseAlgorithms(Graph &graph, Scheduler &scheduler) {
  // Transformed filters are about this much larger.
  constexpr double typicalGrowth = 2;
  double weightBytes = typicalGrowth * weightBytesRead(graph);
  const Decisions &given = scheduler.given;
  Decisions &made = scheduler.made;
  StringRef choice = scheduler.winograd;
  llvm::StringMap<double> priced;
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
            ? cheapestVariant(*conv, LayerTrial(graph, before, stage, *conv,
                                                scheduler, weightBytes, priced))
            : forcedVariant(*conv, wanted);
    if (!outputs) {
      std::string reason = toString(outputs.takeError());
      stage.remarks.push_back("no Winograd: " + reason);
      if (wanted != "auto")
        scheduler.remark(stage, "Winograd " + wanted.str() +
                                    " does not apply, as " + reason +
                                    "; the layer runs directly");
      return;
    }
    made.winograd[stage.name] = variantName(*conv, *outputs);
    applyWinograd(graph, stage, *conv, *outputs, before);
  });
}

} // namespace tw
