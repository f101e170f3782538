#include "reader/Reader.h"
#include "compile/Context.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include <gtest/gtest.h>

namespace tw {
namespace {

struct Reader : testing::Test {
  OwningOpRef<ModuleOp> read(StringRef text) {
    messages.clear();
    return readModuleString(*context, text, "in.mlir");
  }
  testing::AssertionResult said(StringRef text) {
    return testing::AssertionResult(StringRef(messages).contains(text))
           << messages;
  }

  std::unique_ptr<MLIRContext> context = makeContext();
  std::string messages;
  llvm::raw_string_ostream stream{messages};
  DiagnosticPrinter printer{*context, stream};
};

std::string withWeights(size_t count, StringRef digits) {
  std::string type = "tensor<" + std::to_string(count) + "xi8>";
  return "func.func @f() -> " + type +
         " {\n %w = arith.constant dense_resource<w> : " + type +
         "\n return %w : " + type +
         "\n}\n{-# dialect_resources: { builtin: { w: \"0x01000000" +
         digits.str() + "\" } } #-}";
}

TEST_F(Reader, DecodesWeightsOfEverySize) {
  for (size_t count = 1; count < 300; count += count < 40 ? 1 : 97) {
    std::string bytes = std::string("tilewright-weights") + '\1';
    bytes.resize(count);
    auto module = read(withWeights(count, llvm::toHex(bytes)));
    ASSERT_TRUE(module) << messages;
    std::string found;
    module->walk([&](arith::ConstantOp op) {
      found = llvm::toStringRef(
          cast<DenseResourceElementsAttr>(op.getValue()).getData());
    });
    EXPECT_EQ(found, bytes);
  }
}

TEST_F(Reader, RefusesDamagedWeights) {
  EXPECT_FALSE(read(withWeights(50, std::string(99, '0') + "g")));
  EXPECT_TRUE(said("is not hexadecimal"));
  EXPECT_FALSE(read(withWeights(50, std::string(98, '0'))));
  EXPECT_TRUE(said("holds 49 bytes"));
  EXPECT_FALSE(read(StringRef(withWeights(1, "00")).split("{-#").first));
  EXPECT_TRUE(said("in.mlir:2:7: error: the file has no data"));
}

TEST_F(Reader, NamesForeignDialects) {
  EXPECT_FALSE(read("func.func @f() {\n  %0 = tm_tensor.scan ins()\n}"));
  EXPECT_TRUE(said("error: cannot compile 'tm_tensor.scan'"));
  EXPECT_TRUE(said("cumsum"));
  EXPECT_FALSE(read("\"tm_tensor.attention\"() : () -> ()"));
  EXPECT_TRUE(said("scaled_dot_product_attention"));
  EXPECT_FALSE(read("func.func private @f(!torch.vtensor<[2],f32>)"));
  EXPECT_TRUE(said("linalg-on-tensors"));
}

TEST_F(Reader, PlacesOpsInTheFileWhateverTheirLocations) {
  EXPECT_FALSE(read("func.func @f() -> f32 {\n  return loc(\"m.py\":7:1)\n}"));
  EXPECT_TRUE(said("in.mlir:2:3: error:"));
  EXPECT_TRUE(said("m.py:7:1: note:"));
}

TEST_F(Reader, CountsOnlyRealNesting) {
  std::string text = "// " + std::string(5000, '(') + "\n";
  for (int n = 0; n < 2000; ++n)
    text += "#s" + std::to_string(n) + " = affine_set<(i) : (i <= 3)>\n";
  text += "module attributes {a.b = \"\\\"" + std::string(5000, '[') + "\"} {}";
  EXPECT_TRUE(read(text)) << messages;
  EXPECT_FALSE(read("\n#a = " + std::string(200000, '[')));
  EXPECT_TRUE(said("in.mlir:2:1006: error: nesting is deeper"));
}

TEST_F(Reader, FindsTheEntry) {
  auto module = read(R"(
    module @a { func.func @f() { return } func.func private @g() { return } }
    module @b { func.func @f() { return } func.func private @h() })");
  ASSERT_TRUE(module) << messages;
  EXPECT_EQ(findEntry(*module, "g")->getName(), "g");
  EXPECT_EQ(
      (*findEntry(*module, "b::f"))->getParentOfType<ModuleOp>().getName(),
      "b");
  EXPECT_TRUE(failed(findEntry(*module, "")));
  EXPECT_TRUE(said("'a::f', 'a::g', 'b::f' with --entry"));
  EXPECT_TRUE(failed(findEntry(*module, "h")));
  EXPECT_TRUE(said("in.mlir: error: no function named 'h'"));
}

} // namespace
} // namespace tw
