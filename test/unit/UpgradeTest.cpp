#include "reader/Upgrade.h"
#include "llvm/ADT/STLExtras.h"
#include <gtest/gtest.h>
#include <random>

namespace tw {
namespace {

TEST(Upgrade, LeavesCurrentTextAlone) {
  EXPECT_EQ(upgradeSpellings(R"(
    // func @old() { linalg.fill(%a, %b) : memref<4xf32>, f32 }
    memref.global "private" constant @g : memref<f32> = dense<1.0>
    func.func @f(%a: memref<4xf32, strided<[1], offset: 2>>)
        attributes {dim = 1, note = "x = addf \" alloc(", load} {
      %f = constant @f : () -> ()
      call @f() : () -> ()
      %d = memref.dim %a, %i : memref<4xf32>
      %e = tensor.expand_shape %t [[0, 1]] output_shape [2, 2]
        : tensor<4xf32> into tensor<2x2xf32>
      linalg.fill ins(%x : f32) outs(%a : memref<4xf32>)
      return
    }
    transform.named_sequence @s(%op: !transform.any_op) {
      %s = select "x" in %op : (!transform.any_op) -> !transform.any_op
      %t = transform.structured.fuse %s tile_sizes [0] {use_forall} : () -> ()
    }
    emitc.func @c(%p: !emitc.lvalue<i32>) {
      %v = load %p : !emitc.lvalue<i32>
    })"),
            std::nullopt);
}

TEST(Upgrade, KeepsTheNumberOfLinesOfDamagedText) {
  const std::string text = R"(!t = type memref<4xf32, offset: 0,
    strides: [1]>
    func @f() {
      linalg.fill(%a,
        %b) {k = "v"} : !t, f32
      linalg.conv(%a, %b, %c) {strides = [1]} : memref<1x1x1xf32>, !t, !t
      %0 = tensor.expand_shape %a
        [[0, 1]] : tensor<?xf32> into tensor<?x2xf32>
      %1 = tensor_load %a
        : !t
      %2 = transform.structured.fuse %0 [1,
        2] use_forall = true
      %3 = linalg.winograd_input_transform m(4) r(3)
      %4 = cmpf "olt", %a, %b
    })";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = text;
    for (int edit = 0; edit < 3; ++edit)
      damaged.replace(random() % damaged.size(), random() % 6,
                      text.substr(random() % text.size(), random() % 6));
    damaged.resize(damaged.size() - random() % 2 * (random() % 400));
    std::string upgraded = upgradeSpellings(damaged).value_or(damaged);
    ASSERT_EQ(llvm::count(upgraded, '\n'), llvm::count(damaged, '\n'))
        << damaged;
  }
}

} // namespace
} // namespace tw
