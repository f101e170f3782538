#include "symbolic/Plan.h"
#include <gtest/gtest.h>

namespace tw {
namespace {

const Index i = Index::variable(0), j = Index::variable(1);

/// Tile `trip` of eight elements, of ten such tiles.
const Index trip = Index::counter(-1, 10);
const Span tileOfEight = {trip * 8, 8};

std::string spelled(const Box &box) {
  std::string text;
  for (const Span &span : box)
    text += "[" + span.offset.str() + " +: " + span.size.str() + "]";
  return text;
}

TEST(Footprint, AddsTheHaloOfAStridedWindow) {
  Access window{{i * 2 + j * 3}, {200}};
  EXPECT_EQ(spelled(footprint(window, {tileOfEight, {0, 3}})), "[16*s0 +: 21]");
}

TEST(Footprint, FollowsAReversal) {
  EXPECT_EQ(spelled(footprint({{79 - i}, {80}}, {tileOfEight})),
            "[-8*s0 + 72 +: 8]");
}

TEST(Footprint, TakesAWholePeriodWhereATileMayWrap) {
  EXPECT_EQ(spelled(footprint({{mod(i, 5)}, {5}}, {tileOfEight})), "[0 +: 5]");
}

TEST(Footprint, StaysInsideAPaddedOperand) {
  Span span =
      footprint({{i - 1}, {78}, {}, /*clamped=*/true}, {tileOfEight})[0];
  for (auto [number, first, size] :
       {std::tuple(0, 0, 7), std::tuple(1, 7, 8), std::tuple(9, 71, 7)}) {
    auto at = [&](int) { return number; };
    EXPECT_EQ(span.offset.evaluate(at), first);
    EXPECT_EQ(span.size.evaluate(at), size);
  }
}

/// Writes `extent` elements, each from `reads` of `producer`.
Node sweep(int64_t extent, ArrayRef<Index> reads = {}, unsigned producer = 0) {
  Node node{{extent}, {false}, {}, {{{i}, {extent}}}};
  for (const Index &index : reads)
    node.reads.push_back({{{index}, {100}}, producer});
  return node;
}

TEST(Planner, GivesAProducerTheTileThatIsRead) {
  Plan plan = planFusion({sweep(100), sweep(80, i + 2)}, {tileOfEight}, {{-1}},
                         Sharing::OneStepPerTile);
  ASSERT_EQ(plan.steps.size(), 2u);
  EXPECT_EQ(spelled(plan.steps[0].tile), "[8*s0 + 2 +: 8]");
  EXPECT_EQ(plan.steps[0].depth, 1u);
}

TEST(Planner, HoistsWhatEveryTileReads) {
  Plan plan = planFusion({sweep(100), sweep(80, Index(5))}, {tileOfEight},
                         {{-1}}, Sharing::OneStepPerTile);
  EXPECT_EQ(spelled(plan.steps[0].tile), "[5 +: 1]");
  EXPECT_EQ(plan.steps[0].depth, 0u);
}

TEST(Planner, RunsASharedProducerPerTileOrOnce) {
  Node nodes[] = {sweep(100), sweep(80, {i, i + 20})};
  EXPECT_EQ(planFusion(nodes, {tileOfEight}, {{-1}}, Sharing::OneStepPerTile)
                .steps.size(),
            3u);
  Plan joined = planFusion(nodes, {tileOfEight}, {{-1}}, Sharing::BoundingTile);
  ASSERT_EQ(joined.steps.size(), 2u);
  EXPECT_EQ(spelled(joined.steps[0].tile), "[8*s0 +: 28]");
}

TEST(Planner, LeavesAScatterOutside) {
  Node scatter = sweep(50);
  scatter.writes[0] = {{i * 2}, {100}};
  Plan plan = planFusion({scatter, sweep(80, i)}, {tileOfEight}, {{-1}},
                         Sharing::BoundingTile);
  EXPECT_EQ(plan.steps.size(), 1u);
  ASSERT_EQ(plan.unfused.size(), 1u);
  EXPECT_EQ(plan.unfused[0].second,
            "it does not write each element of its result once");
}

} // namespace
} // namespace tw
