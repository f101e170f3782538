#include "Graphs.h"
#include "codegen/Kernel.h"
#include "codegen/MemoryPlan.h"
#include "graph/WeightStore.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "schedule/Scheduler.h"

namespace tw {
namespace {

class Scheduling : public OnGraphs {
protected:
  Schedule schedule(Graph &graph) {
    scheduler.instruments.verifyEach = true;
    return cantFail(scheduler.run(graph));
  }

  /// `count` products in a row, each with weights of its own.
  static std::string layers(int count, const std::string &rows = "6") {
    std::string text = "!t = tensor<" + rows + "x16xf32>\n" +
                       "func.func @f(%v0: !t, %z: !t) -> !t {\n";
    for (int n = 0; n < count; ++n) {
      std::string own = std::to_string(n);
      text += matrix("w" + own, 16, 16) + "%v" + std::to_string(n + 1) +
              " = linalg.matmul ins(%v" + own + ", %w" + own +
              " : !t, tensor<16x16xf32>) outs(%z : !t) -> !t\n";
    }
    return text + "return %v" + std::to_string(count) + " : !t }";
  }

  static std::string convolution(const std::string &side,
                                 const std::string &out) {
    return "!i = tensor<1x" + side + "x" + side + "x64xf32>\n!o = tensor<1x" +
           out + "x" + out + R"(x64xf32>
      func.func @f(%x: !i, %w: tensor<64x3x3x64xf32>, %z: !o) -> !o {
        %r = linalg.conv_2d_nhwc_fhwc ins(%x, %w : !i, tensor<64x3x3x64xf32>) outs(%z : !o) -> !o
        return %r : !o
      })";
  }

  Target target =
      cantFail(Target::describe("x86_64-linux-gnu", "x86-64-v3", 1));
  Scheduler scheduler{target, "auto", {}};
};

TEST_F(Scheduling, PacksConstantWeightsWhileCompiling) {
  Graph &graph = import(layers(1));
  Schedule made = schedule(graph);
  EXPECT_EQ(after(graph, {}), R"(
t1 = constant f32[16, 16]
t0 = input f32[6, 16]
t2 = input f32[6, 16]
t5 = folded f32[16, 16] as (d1/16, d0, d1%16) by [256, 16, 1] from matmul_0.pack[16, 16]
  [i0, i1] = t1[i0, i1]
t4 = output f32[6, 16] from matmul_0[6, 16] over [16]
  a0 = t2[i0, i1], then addf(a0, mulf(t0[i0, i2], t5[i2, i1]))
  [i0, i1] = a0
)");
  EXPECT_EQ(made.folding.size(), 1u);
  EXPECT_EQ(made.kernels.size(), 1u);
  EXPECT_EQ(made.registerTiles[1].rows, 6);
  EXPECT_EQ(made.registerTiles[1].width(), 16);
}

TEST_F(Scheduling, ChoosesWinogradByItsCost) {
  schedule(import(convolution("58", "56")));
  EXPECT_EQ(scheduler.made.winograd.begin()->second, "F_4_3");
  schedule(import(convolution("4", "2")));
  EXPECT_EQ(scheduler.made.winograd.begin()->second, "off");
}

TEST_F(Scheduling, SearchesEqualKernelsOnce) {
  schedule(import(layers(100)));
  EXPECT_LT(scheduler.searches.size(), 40u);
}

TEST_F(Scheduling, FollowsAGivenTiling) {
  scheduler.given.kernels["matmul_0"] = {{}, {2, 8, 0}, {1, 0}};
  Kernel kernel = schedule(import(layers(1))).kernels[0];
  EXPECT_EQ(kernel.tileSizes, (SmallVector<int64_t>{2, 8, 0}));
  EXPECT_EQ(kernel.order, (SmallVector<unsigned>{1, 0}));
}

TEST_F(Scheduling, TheEmitterSharesTheLoadsOfARegisterTile) {
  Graph &graph = import(layers(1));
  Schedule made = schedule(graph);
  EmittedKernel emitted =
      emitKernel(*context, graph, made, made.kernels[0], target);
  int vectorLoads = 0, scalarLoads = 0, stores = 0;
  emitted.module->walk([&](LLVM::LoadOp load) {
    vectorLoads += isa<VectorType>(load.getType());
    scalarLoads += load.getType().isF32();
  });
  emitted.module->walk([&](LLVM::StoreOp) { ++stores; });
  // Six rows of two vectors, in runs of four steps.
  EXPECT_EQ(vectorLoads, 6 * 2 + 4 * 2);
  EXPECT_EQ(scalarLoads, 4 * 6);
  EXPECT_EQ(stores, 6 * 2);
  EXPECT_EQ(emitted.slots.size(), 4u);
  EXPECT_EQ(emitted.tasks, 1);
}

TEST_F(Scheduling, ValuesOfDynamicSizeTakeTurnsInTheArena) {
  for (int n = 0; n < 9; ++n)
    scheduler.given.kernels["matmul_" + std::to_string(n)] = {};
  Graph &graph = import(layers(9, "?"));
  MemoryPlan plan =
      planMemory(graph, schedule(graph).kernels, [&](TensorId id) {
        return graph.tensors[id].role == Tensor::Temporary;
      });
  EXPECT_EQ(plan.offsets.size(), 8u);
  EXPECT_EQ(plan.bytes.evaluate([](int) { return 10; }), 2 * 10 * 16 * 4);
}

TEST_F(Scheduling, TheStoreKeysWeightsByContentsAndLayout) {
  WeightStore store;
  auto packedKey = [&](const std::string &text) {
    Graph &graph = import(text);
    schedule(graph);
    return store.keysOf(graph).lookup(graph.stages.front().result);
  };
  std::string key = packedKey(layers(1)), other = layers(1);
  EXPECT_EQ(packedKey(layers(1, "12")), key);
  EXPECT_NE(packedKey(other.replace(other.find("2.0"), 1, "9")), key);
  target.assumeLanes(4);
  EXPECT_NE(packedKey(layers(1)), key);
}

} // namespace
} // namespace tw
