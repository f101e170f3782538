#include "Graphs.h"

namespace tw {
namespace {

using Rewrites = OnGraphs;

/// A product with constant weights, times a constant for each column.
std::string scaled(const std::string &scale) {
  return R"(
    !t = tensor<2x2xf32>
    func.func @f(%a: !t, %z: !t) -> !t {
      %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !t
      %s = arith.constant dense<)" +
         scale + R"(> : tensor<2xf32>
      %p = linalg.matmul ins(%a, %w : !t, !t) outs(%z : !t) -> !t
      %b = linalg.broadcast ins(%s : tensor<2xf32>) outs(%z : !t) dimensions = [0]
      %r = linalg.mul ins(%p, %b : !t, !t) outs(%z : !t) -> !t
      return %r : !t
    })";
}

TEST_F(Rewrites, InlinesViewsAndElementwiseOps) {
  Graph &graph = import(R"(
    func.func @f(%a: tensor<2x3xf32>, %e: tensor<3x2xf32>) -> tensor<3x2xf32> {
      %t = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [1, 0]
      %r = linalg.exp ins(%t : tensor<3x2xf32>) outs(%e : tensor<3x2xf32>) -> tensor<3x2xf32>
      return %r : tensor<3x2xf32>
    })");
  EXPECT_EQ(after(graph, {"inline"}), R"(
t0 = input f32[2, 3]
t4 = output f32[3, 2] from exp_0[3, 2]
  [i0, i1] = exp(t0[i1, i0])
)");
}

TEST_F(Rewrites, SplitsALoopThatAReshapeDivides) {
  Graph &graph = import(R"(
    func.func @f(%a: tensor<4x8xf32>, %z: tensor<f32>) -> tensor<f32> {
      %flat = tensor.collapse_shape %a [[0, 1]] : tensor<4x8xf32> into tensor<32xf32>
      %r = linalg.reduce { arith.addf } ins(%flat : tensor<32xf32>) outs(%z : tensor<f32>) dimensions = [0]
      return %r : tensor<f32>
    })");
  EXPECT_EQ(after(graph, {"inline", "split-reshapes"}), R"(
t2 = input f32[]
t0 = input f32[4, 8]
t3 = temporary f32[] from reduce_0[] over [4, 8]
  a0 = t2[], then addf(a0, t0[i0, i1])
  [] = a0
t4 = output f32[] from output_0[]
  [] = t3[]
)");
}

TEST_F(Rewrites, WidensASumOfHalves) {
  Graph &graph = import(R"(
    func.func @f(%a: tensor<9xf16>, %z: tensor<f16>) -> tensor<f16> {
      %r = linalg.dot ins(%a, %a : tensor<9xf16>, tensor<9xf16>) outs(%z : tensor<f16>) -> tensor<f16>
      return %r : tensor<f16>
    })");
  EXPECT_EQ(after(graph, {"widen-sums"}), R"(
t0 = input f16[9]
t1 = input f16[]
t2 = temporary f16[] from dot_0[] over [9]
  %0 = extf.f32(t0[i0])
  a0 = extf.f32(t1[]), then addf(a0, mulf(%0, %0))
  [] = truncf.f16(a0)
t3 = output f16[] from output_0[]
  [] = t2[]
)");
}

TEST_F(Rewrites, MarksWhatReadsOnlyConstants) {
  Graph &graph = import(R"(
    func.func @f(%e: tensor<2xf32>) -> tensor<2xf32> {
      %w = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
      %k = linalg.exp ins(%w : tensor<2xf32>) outs(%e : tensor<2xf32>) -> tensor<2xf32>
      %r = linalg.add ins(%k, %e : tensor<2xf32>, tensor<2xf32>) outs(%e : tensor<2xf32>) -> tensor<2xf32>
      return %r : tensor<2xf32>
    })");
  EXPECT_EQ(after(graph, {"mark-known"}), R"(
t0 = constant f32[2]
t1 = input f32[2]
t2 = folded f32[2] from exp_0[2]
  [i0] = exp(t0[i0])
t3 = temporary f32[2] from add_0[2]
  [i0] = addf(t2[i0], t1[i0])
t4 = output f32[2] from output_0[2]
  [i0] = t3[i0]
)");
}

TEST_F(Rewrites, FusesAnEpilogue) {
  Graph &graph = import(scaled("[2.0, 3.0]"));
  EXPECT_EQ(after(graph, {"inline", "fuse-epilogues"}), R"(
t0 = input f32[2, 2]
t1 = constant f32[2, 2]
t2 = input f32[2, 2]
t4 = constant f32[2]
t7 = output f32[2, 2] from matmul_0[2, 2] over [2]
  a0 = t2[i0, i1], then addf(a0, mulf(t0[i0, i2], t1[i2, i1]))
  [i0, i1] = mulf(a0, t4[i1])
)");
}

TEST_F(Rewrites, FoldsAScaleIntoTheWeights) {
  Graph &graph = import(scaled("[2.0, 3.0]"));
  EXPECT_EQ(after(graph, {"inline", "fuse-epilogues", "fold-scales"}), R"(
t4 = constant f32[2]
t0 = input f32[2, 2]
t1 = constant f32[2, 2]
t2 = input f32[2, 2]
t8 = folded f32[2] from matmul_0.scale[2]
  [i0] = mulf(1, t4[i0])
t7 = output f32[2, 2] from matmul_0[2, 2] over [2]
  a0 = mulf(t2[i0, i1], t8[i1]), then addf(a0, mulf(t0[i0, i2], mulf(t1[i2, i1], t8[i1])))
  [i0, i1] = a0
)");
}

TEST_F(Rewrites, KeepsAnInfiniteScaleOutOfTheWeights) {
  Graph &graph = import(scaled("[2.0, 0x7F800000]"));
  EXPECT_EQ(after(graph, {"inline", "fuse-epilogues", "fold-scales"}), R"(
t0 = input f32[2, 2]
t1 = constant f32[2, 2]
t2 = input f32[2, 2]
t4 = constant f32[2]
t7 = output f32[2, 2] from matmul_0[2, 2] over [2]
  a0 = t2[i0, i1], then addf(a0, mulf(t0[i0, i2], t1[i2, i1]))
  [i0, i1] = mulf(a0, t4[i1])
)");
}

TEST_F(Rewrites, CheapensASoftmax) {
  Graph &graph = import(R"(
    func.func @f(%a: tensor<2x9xf32>) -> tensor<2x9xf32> {
      %r = linalg.softmax dimension(1) ins(%a : tensor<2x9xf32>) outs(%a : tensor<2x9xf32>) -> tensor<2x9xf32>
      return %r : tensor<2x9xf32>
    })");
  EXPECT_EQ(
      after(graph, {"inline", "mark-exponentials", "attention", "reciprocals"}),
      R"(
t0 = input f32[2, 9]
t1 = temporary f32[2] from softmax_0[2] over [9]
  a0 = -Inf, then maximumf.eitherzero(a0, t0[i0, i1])
  [i0] = a0
t2 = temporary f32[2, 9] from softmax_1[2, 9]
  [i0, i1] = exp.nonpositive(subf(t0[i0, i1], t1[i0]))
t3 = temporary f32[2] from softmax_2[2] over [9]
  a0 = 0, then addf(a0, t2[i0, i1])
  [i0] = a0
t5 = output f32[2, 9] from softmax_3[2, 9]
  %0 = select(isfinite.i1(divf(1, t3[i0])), 1, 1.1529215E+18)
  [i0, i1] = mulf(mulf(t2[i0, i1], divf(1, mulf(t3[i0], %0))), %0)
)");
}

TEST_F(Rewrites, HoistsKnownPartsButKeepsThemNarrow) {
  Graph &graph = import("!t = tensor<40x40xf32>\nfunc.func @f(%a: !t) -> !t {" +
                        matrix("h", 40, 40, "f16") + matrix("w", 40, 40) + R"(
      %wide = linalg.copy ins(%h : tensor<40x40xf16>) outs(%a : !t) -> !t
      %k = linalg.exp ins(%w : !t) outs(%a : !t) -> !t
      %p = linalg.mul ins(%a, %wide : !t, !t) outs(%a : !t) -> !t
      %r = linalg.add ins(%p, %k : !t, !t) outs(%a : !t) -> !t
      return %r : !t
    })");
  EXPECT_EQ(after(graph, {"inline", "hoist-known"}), R"(
t3 = constant f32[40, 40]
t0 = constant f16[40, 40]
t1 = input f32[40, 40]
t8 = folded f32[40, 40] from add_0.constant[40, 40]
  [i0, i1] = exp(t3[i0, i1])
t7 = output f32[40, 40] from add_0[40, 40]
  [i0, i1] = addf(mulf(t1[i0, i1], extf.f32(t0[i0, i1])), t8[i0, i1])
)");
}

TEST_F(Rewrites, ProtectsABufferThatIsReadOutOfOrder) {
  Graph &graph = import(R"(
    func.func @f(%a: memref<3x3xf32>) {
      %t = memref.alloc() : memref<3x3xf32>
      linalg.transpose ins(%a : memref<3x3xf32>) outs(%t : memref<3x3xf32>) permutation = [1, 0]
      memref.copy %t, %a : memref<3x3xf32> to memref<3x3xf32>
      return
    })");
  EXPECT_EQ(after(graph, {"inline", "protect-inputs"}), R"(
t0 = input f32[3, 3]
t5 = temporary f32[3, 3] from transpose_0[3, 3]
  [i0, i1] = t0[i1, i0]
t3 = output f32[3, 3] from transpose_0.store[3, 3]
  [i0, i1] = t5[i0, i1]
)");
}

TEST_F(Rewrites, BindsAProductToTheTransformThatReadsIt) {
  Graph &graph = import(R"(
    !p = tensor<4x4x1x1x1x2xf32>
    !o = tensor<1x2x2x2xf32>
    func.func @f(%a: tensor<4x4x1x1x1x2x3xf32>, %z: !p, %o: !o) -> !o {
      %p = linalg.reduce { arith.addf } ins(%a : tensor<4x4x1x1x1x2x3xf32>) outs(%z : !p) dimensions = [6]
      %r = linalg.winograd_output_transform fmr(F_2_3) ins(%p : !p) outs(%o : !o) -> !o
      return %r : !o
    })");
  after(graph, {"bind-transforms"});
  EXPECT_TRUE(graph.stages[0].staysWithConsumer && graph.stages[0].longestRun);
  EXPECT_EQ(graph.stages[1].stores.size(), 4u);
}

TEST_F(Rewrites, LeaveTheOriginalOfACopy) {
  Graph &graph = import(scaled("[2.0, 3.0]"));
  std::string before = after(graph, {});
  Graph copy = graph;
  EXPECT_NE(after(copy, {"inline", "fuse-epilogues", "fold-scales"}), before);
  EXPECT_EQ(after(graph, {}), before);
}

TEST_F(Rewrites, TheVerifierNamesWhatIsBroken) {
  Graph &graph = import(scaled("[2.0, 3.0]"));
  Graph reordered = graph, shortened = graph;
  std::reverse(reordered.stages.begin(), reordered.stages.end());
  EXPECT_EQ(toString(verify(reordered)),
            "the stage 'output_0' reads a tensor that no earlier stage writes");
  shortened.stages[0].parallelLoops = 1;
  EXPECT_EQ(toString(verify(shortened)),
            "the stage 'matmul_0' uses a loop or a symbol that it does not "
            "have there");
}

} // namespace
} // namespace tw
