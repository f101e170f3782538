#include "schedule/Algorithm.h"
#include "graph/Reduction.h"
#include "rewrite/Strassen.h"
#include "rewrite/Taps.h"
#include "rewrite/Winograd.h"
#include "schedule/LayerTrial.h"
#include "schedule/Traffic.h"

namespace tw {
namespace {

constexpr StringLiteral byTaps = "taps", strassen = "strassen";

/// The filter whole if that fits, and in the few longest pieces that do.
SmallVector<Direction> directionsFor(int taps, int alpha) {
  SmallVector<Direction> found;
  for (int r = std::min(taps, alpha - 1); r >= std::min(taps, 3); --r)
    if (int pieces = llvm::divideCeil(taps, r);
        r == int(llvm::divideCeil(taps, pieces)))
      for (int m = alpha + 1 - r; m >= 2; --m)
        found.push_back({m, r});
  return found;
}

llvm::Expected<Variant> cheapestVariant(const Convolution &conv,
                                        const WinogradLimits &limits,
                                        const LayerTrial &trial) {
  if (conv.channelLoops.empty() || conv.filterLoops.empty())
    return llvm::createStringError(
        "it has one channel or one filter per group");
  if (trial.leavesVectorsIdle())
    return llvm::createStringError("its groups have too few filters");
  int alpha = conv.image->type.isInteger() && conv.windows.size() > 1
                  ? 6
                  : maxWinogradAlpha;
  SmallVector<Variant> variants;
  for (Direction vertical : directionsFor(conv.taps.front(), alpha))
    if (conv.windows.size() == 1)
      variants.push_back({vertical});
    else
      for (Direction horizontal : directionsFor(conv.taps.back(), alpha))
        variants.push_back({vertical, horizontal});
  llvm::erase_if(variants, [&](const Variant &variant) {
    return !limits.isExact(variant) || !limits.isAccurate(variant);
  });
  if (variants.empty())
    return llvm::createStringError("its integers would overflow");
  llvm::sort(variants, [&](const Variant &a, const Variant &b) {
    return trial.leastCycles(a) < trial.leastCycles(b);
  });

  // A close call goes to the algorithm that rounds less.
  constexpr double closeCall = 0.93;
  double least = INFINITY;
  Variant best;
  auto consider = [&](const Variant &variant, double weight = 1) {
    if (weight * trial.leastCycles(variant) >= least)
      return;
    if (double cycles = weight * trial.cycles(variant); cycles < least)
      least = cycles, best = variant;
  };
  // Trials take time, so oblong windows are tried only beside the best square.
  auto isSquare = [](const Variant &variant) {
    return variant.front().alpha() == variant.back().alpha() &&
           variant.front().r <= variant.back().r;
  };
  constexpr size_t mostTrials = 5;
  SmallVector<Variant> squares = llvm::filter_to_vector(variants, isSquare);
  for (const Variant &variant : ArrayRef(squares).take_front(mostTrials))
    consider(variant);
  llvm::erase_if(variants, [&](const Variant &variant) {
    return isSquare(variant) ||
           (!best.empty() && variant[0] != best[0] && variant[1] != best[1]);
  });
  consider({}, closeCall);
  for (const Variant &variant : ArrayRef(variants).take_front(mostTrials))
    consider(variant);
  if (best.empty())
    return llvm::createStringError("the direct algorithm is faster");
  return best;
}

llvm::Expected<Variant> forcedVariant(const Convolution &conv,
                                      const WinogradLimits &limits,
                                      NamedVariant named) {
  named.directions.truncate(conv.windows.size());
  for (auto [taps, direction] : llvm::zip_equal(conv.taps, named.directions))
    if (taps != direction.r && !named.splits)
      return llvm::createStringError("its filter has " + Twine(taps) +
                                     " taps, not " + Twine(direction.r));
  if (!limits.isExact(named.directions))
    return llvm::createStringError("its integers would overflow");
  return named.directions;
}

/// Zeros may be skipped only where no weight turns them into NaN.
llvm::Expected<TapProducts> soundTapProducts(const KnownValues &known,
                                             double largestShare) {
  llvm::Expected<TapProducts> products =
      findTapProducts(known.graph, known.earlier, known.stage);
  if (products && products->share > largestShare)
    return llvm::createStringError("it has little padding");
  if (products && !std::isfinite(known.largestMagnitude(
                      cantFail(matchFactors(known.stage)).filter)))
    return llvm::createStringError("its weights are not known to be finite");
  return products;
}

/// Gives the algorithm's name, or the reason why the layer runs directly.
llvm::Expected<std::string> tryAlgorithms(Graph &graph, Stage &stage,
                                          std::vector<Stage> &before,
                                          StringRef wanted, Trials &trials) {
  KnownValues known{graph, before, stage};
  auto useTaps = [&](const TapProducts &products) {
    return applyTapProducts(graph, stage, products, before), byTaps.str();
  };
  if (wanted == byTaps) {
    llvm::Expected<TapProducts> products = soundTapProducts(known, 1);
    if (!products)
      return products.takeError();
    return useTaps(*products);
  }
  std::optional<NamedVariant> named = parseVariant(wanted);
  llvm::Expected<Convolution> conv =
      matchConvolution(stage, !named || named->splits);
  if (!conv)
    return conv.takeError();
  WinogradLimits limits(known, *conv);
  auto useWinograd =
      [&](llvm::Expected<Variant> variant) -> llvm::Expected<std::string> {
    if (!variant)
      return variant.takeError();
    applyWinograd(graph, stage, *conv, *variant, limits.needsCentring, before);
    return variantName(*conv, *variant);
  };
  if (named)
    return useWinograd(forcedVariant(*conv, limits, *named));

  LayerTrial trial(graph, before, stage, *conv, limits.needsCentring, trials);
  llvm::Expected<Variant> variant = cheapestVariant(*conv, limits, trial);
  // A kernel for each tap has to spare this much to be worth a trial.
  constexpr double largestShare = 0.7;
  std::optional<TapProducts> products =
      llvm::expectedToOptional(soundTapProducts(known, largestShare));
  if (!products || conv->channelLoops.empty() || conv->filterLoops.empty() ||
      trial.cycles(variant ? *variant : Variant()) <= trial.cyclesByTaps())
    return useWinograd(std::move(variant));
  consumeError(variant.takeError());
  return useTaps(*products);
}

/// Strassen's algorithm mixes rows, so only the user can ask for it: for a
/// product by name, or for all that are large enough to repay its sums.
void chooseForProduct(Graph &graph, Stage &stage, std::vector<Stage> &before,
                      Scheduler &scheduler) {
  constexpr int64_t longSide = 1024;
  auto own = scheduler.given.winograd.find(stage.name);
  bool isNamed = own != scheduler.given.winograd.end();
  if ((isNamed ? own->second : scheduler.winograd) != strassen) {
    if (isNamed && own->second == "off")
      scheduler.made.winograd.insert(*own);
    return;
  }
  llvm::Expected<Halving> halving = findHalving(graph, stage);
  auto isLong = [&](unsigned loop) {
    return graph.typical(stage.extents[loop]) >= longSide;
  };
  if (halving &&
      (isNamed || (isLong(halving->rows) && isLong(halving->columns) &&
                   isLong(halving->depth)))) {
    scheduler.made.winograd[stage.name] = strassen;
    return applyStrassen(graph, stage, *halving, before);
  }
  std::string reason =
      halving ? "it is too small" : toString(halving.takeError());
  stage.remarks.push_back("no Strassen: " + reason);
  if (isNamed) {
    scheduler.made.winograd[stage.name] = "off";
    scheduler.remark(stage, "'strassen' does not apply, as " + reason +
                                "; the product runs directly");
  }
}

} // namespace

bool isWinogradChoice(StringRef text) {
  return text == "auto" || text == "off" || text == byTaps ||
         text == strassen || parseVariant(text);
}

void chooseAlgorithms(Graph &graph, Scheduler &scheduler) {
  // Transformed filters are about this much larger.
  constexpr double typicalGrowth = 2;
  // The choice changes bits, so neither threads nor measurements have a say.
  Target alone = scheduler.target;
  alone.threads = 1;
  alone.costs = Costs::of(alone.cpu);
  Trials trials{alone, typicalGrowth * weightBytesRead(graph)};
  const Decisions &given = scheduler.given;
  graph.expandStages([&](Stage &stage, std::vector<Stage> &before) {
    if (graph.tensors[stage.result].isKnown())
      return;
    if (!isConvolution(stage)) {
      if (matchContraction(stage))
        chooseForProduct(graph, stage, before, scheduler);
      return;
    }
    auto own = given.winograd.find(stage.name);
    StringRef wanted = own == given.winograd.end()
                           ? StringRef(scheduler.winograd)
                           : StringRef(own->second);
    if (wanted == strassen)
      wanted = "auto";
    stage.algorithm = "direct convolution";
    std::string &made = scheduler.made.winograd[stage.name] = "off";
    if (wanted == "off")
      return;
    if (llvm::Error error = tryAlgorithms(graph, stage, before, wanted, trials)
                                .moveInto(made)) {
      std::string reason = toString(std::move(error));
      stage.remarks.push_back("no Winograd: " + reason);
      if (wanted != "auto")
        scheduler.remark(
            stage, (wanted == byTaps ? "'taps'" : "Winograd " + wanted.str()) +
                       " does not apply, as " + reason +
                       "; the layer runs directly");
    }
  });
}

} // namespace tw
