// Answers worked out from the ops' definitions. The lit tests also hold the
// interpreter to upstream's lowerings and to compiled code.
#include "interpreter/Interpreter.h"
#include "compile/Context.h"
#include "interpreter/Compare.h"
#include "prepare/Supported.h"
#include "reader/Entry.h"
#include "reader/Reader.h"
#include "support/Diagnostics.h"
#include <gtest/gtest.h>

namespace tw {
namespace {

/// The elements of `%r`, which `body` defines, or the first line of the error.
std::string evaluate(const std::string &type, const std::string &body,
                     Precision precision = Precision::Wide) {
  static std::unique_ptr<MLIRContext> context = makeContext();
  std::string text;
  llvm::raw_string_ostream stream(text);
  DiagnosticPrinter printer(*context, stream);
  auto module = readModuleString(*context,
                                 "func.func @f() -> " + type + " {" + body +
                                     "\nreturn %r : " + type + "}",
                                 "f");
  FailureOr<Interpretation> run;
  if (module)
    run = interpret(*findEntry(*module, ""), {}, {precision});
  if (failed(run))
    return StringRef(text).split('\n').first.str();
  const Array &values = run->outputs.front().values;
  for (int64_t index = 0; index < values.size(); ++index)
    text += (index ? " " : "") + values.formatElement(index);
  return text;
}

std::string binary(const std::string &op, const std::string &a,
                   const std::string &b, const std::string &type) {
  return evaluate(type, "%a = arith.constant " + a + " : " + type +
                            "\n%b = arith.constant " + b + " : " + type +
                            "\n%r = " + op + " %a, %b : " + type);
}

TEST(Interpreter, FollowsArithmeticToItsEdges) {
  EXPECT_EQ(binary("arith.addi", "127", "1", "i8"), "-128");
  EXPECT_EQ(binary("arith.divui", "-1", "2", "i8"), "127");
  EXPECT_EQ(binary("arith.floordivsi", "-7", "2", "i32"), "-4");
  EXPECT_EQ(binary("arith.ceildivsi", "-7", "2", "i32"), "-3");
  EXPECT_EQ(binary("arith.remsi", "-7", "2", "i32"), "-1");
  EXPECT_EQ(binary("arith.shrui", "-128", "7", "i8"), "1");
  EXPECT_EQ(binary("math.ipowi", "-1", "-3", "i32"), "-1");
  EXPECT_EQ(binary("arith.maximumf", "0x7FC00000", "1.0", "f32"), "nan");
  EXPECT_EQ(binary("arith.maxnumf", "0x7FC00000", "1.0", "f32"), "1");
  EXPECT_EQ(binary("arith.minimumf", "0.0", "-0.0", "f32"), "-0");
  EXPECT_EQ(binary("arith.divsi", "1", "0", "i32"),
            "f:3:6: error: 'arith.divsi' divides by zero");
  EXPECT_EQ(binary("arith.shli", "1", "8", "i8"),
            "f:3:6: error: 'arith.shli' gives an undefined (poison) value that "
            "reaches result 0");
}

TEST(Interpreter, KnowsEveryOpThatTheCompilerTakes) {
  std::unique_ptr<MLIRContext> context = makeContext();
  context->loadAllAvailableDialects();
  int supported = 0;
  for (RegisteredOperationName name : context->getRegisteredOperations())
    if (isSupported(name)) {
      ++supported;
      EXPECT_TRUE(isInterpreted(name)) << name.getStringRef().str();
    }
  EXPECT_GT(supported, 300);
}

TEST(Interpreter, ComputesPast64Bits) {
  EXPECT_EQ(evaluate("i64", R"(%a = arith.constant 0x10000000000000003 : i200
                               %p = arith.muli %a, %a : i200
                               %n = arith.constant 63 : i200
                               %s = arith.shrui %p, %n : i200
                               %r = arith.trunci %s : i200 to i64)"),
            "12");
}

TEST(Interpreter, ComputesWithComplexNumbers) {
  EXPECT_EQ(evaluate("f32", R"(%a = complex.constant [1., 2.] : complex<f64>
                               %b = complex.constant [3., -4.] : complex<f64>
                               %p = complex.mul %a, %b : complex<f64>
                               %x = complex.re %p : complex<f64>
                               %r = arith.truncf %x : f64 to f32)"),
            "11");
}

TEST(Interpreter, RoundsInEachDirection) {
  auto rounded = [](const std::string &mode) {
    return evaluate("tensor<3xf16>", R"(
      %a = arith.constant dense<[2049., -2049., 2050.5]> : tensor<3xf32>
      %r = arith.truncf %a )" + mode + " : tensor<3xf32> to tensor<3xf16>");
  };
  EXPECT_EQ(rounded("to_nearest_even"), "2048 -2048 2050");
  EXPECT_EQ(rounded("to_nearest_away"), "2050 -2050 2050");
  EXPECT_EQ(rounded("upward"), "2050 -2048 2052");
  EXPECT_EQ(rounded("downward"), "2048 -2050 2050");
  EXPECT_EQ(rounded("toward_zero"), "2048 -2048 2050");
}

TEST(Interpreter, FollowsBytesThroughViews) {
  auto halfAt = [](const std::string &shift) {
    return evaluate("i16", "%shift = arith.constant " + shift + R"( : index
      %c0 = arith.constant 0 : index
      %one = arith.constant 1.0 : f32
      %bytes = memref.alloc() : memref<8xi8>
      %real = memref.view %bytes[%c0][] : memref<8xi8> to memref<f32>
      %half = memref.view %bytes[%shift][] : memref<8xi8> to memref<i16>
      memref.store %one, %real[] : memref<f32>
      %r = memref.load %half[] : memref<i16>)");
  };
  EXPECT_EQ(halfAt("2"), std::to_string(0x3F80));
  EXPECT_TRUE(StringRef(halfAt("3")).contains("uninitialised"));
  EXPECT_TRUE(StringRef(halfAt("7")).contains("out of bounds"));
}

TEST(Interpreter, TransfersElementsThatAreVectors) {
  EXPECT_EQ(evaluate("tensor<2x2xf32>", R"(
    %a = arith.constant dense<[[1., 2.], [3., 4.]]> : tensor<2x2xf32>
    %pad = arith.constant dense<[8., 9.]> : vector<2xf32>
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %m = bufferization.to_buffer %a : tensor<2x2xf32> to memref<2x2xf32>
    %rows = vector.type_cast %m : memref<2x2xf32> to memref<2xvector<2xf32>>
    %v = vector.transfer_read %rows[%c1], %pad : memref<2xvector<2xf32>>, vector<2x2xf32>
    vector.transfer_write %v, %rows[%c0] : vector<2x2xf32>, memref<2xvector<2xf32>>
    %r = bufferization.to_tensor %m : memref<2x2xf32> to tensor<2x2xf32>)"),
            "3 4 8 9");
}

TEST(Interpreter, RoundsOnlyAsWritten) {
  std::string sum = R"(%a = arith.constant 2048.0 : f16
                       %b = arith.constant 1.0 : f16
                       %r = arith.addf %a, %b : f16)";
  EXPECT_EQ(evaluate("f16", sum), "2049");
  EXPECT_EQ(evaluate("f16", sum, Precision::AsWritten), "2048");
}

const std::string square =
    "%a = arith.constant dense<[[1., 2.], [3., 4.]]> : tensor<2x2xf32>\n"
    "%e = tensor.empty() : tensor<2x2xf32>\n";

std::string product(const std::string &name, const std::string &init) {
  return name +
         " = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) "
         "outs(" +
         init + " : tensor<2x2xf32>) -> tensor<2x2xf32>\n";
}

TEST(Interpreter, LeavesATensorAsItWas) {
  EXPECT_EQ(evaluate("tensor<2x2xf32>", square + product("%r", "%a")),
            "8 12 18 26");
  EXPECT_EQ(evaluate("tensor<2x2xf32>",
                     square + product("%p", "%a") +
                         "%r = arith.subf %p, %a : tensor<2x2xf32>"),
            "7 10 15 22");
}

TEST(Interpreter, TracksEachElementsInitialisation) {
  EXPECT_EQ(evaluate("tensor<2x2xf32>", square + product("%r", "%e")),
            "f:3:6: error: 'linalg.matmul' reads an uninitialised value that "
            "reaches result 0 at [0, 0]");
  std::string firstRow = square + R"(
    %row = tensor.extract_slice %a[0, 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>
    %h = tensor.insert_slice %row into %e[0, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<2x2xf32>
  )" + product("%p", "%h");
  auto row = [&](const std::string &index) {
    return evaluate(
        "tensor<2xf32>",
        firstRow + "%r = tensor.extract_slice %p[" + index +
            ", 0] [1, 2] [1, 1] : tensor<2x2xf32> to tensor<2xf32>");
  };
  EXPECT_EQ(row("0"), "8 12");
  EXPECT_TRUE(StringRef(row("1")).contains("uninitialised"));
}

TEST(Interpreter, ReportsItsProgress) {
  std::unique_ptr<MLIRContext> context = makeContext();
  auto module =
      readModuleString(*context,
                       "func.func @f() {" + square + product("%p", "%a") +
                           product("%q", "%p") + "return }",
                       "f");
  std::vector<std::pair<size_t, size_t>> told;
  InterpretOptions options;
  options.progress = [&](size_t done, size_t total) {
    told.emplace_back(done, total);
  };
  ASSERT_TRUE(succeeded(interpret(*findEntry(*module, ""), {}, options)));
  EXPECT_EQ(told, (decltype(told){{8, 16}, {16, 16}}));
}

TEST(Interpreter, PacksWithPadding) {
  EXPECT_EQ(evaluate("tensor<1x2x3xf32>", square + R"(
    %nine = arith.constant 9.0 : f32
    %to = tensor.empty() : tensor<1x2x3xf32>
    %r = linalg.pack %a padding_value(%nine : f32) inner_dims_pos = [0] inner_tiles = [3]
      into %to : tensor<2x2xf32> -> tensor<1x2x3xf32>)"),
            "1 3 9 2 4 9");
}

TEST(Interpreter, ChecksEveryAccess) {
  std::string buffer = R"(%m = memref.alloc() : memref<4xf32>
    %i = arith.constant 4 : index
    %j = arith.constant 0 : index
  )";
  EXPECT_EQ(
      evaluate("f32", buffer + "%r = memref.load %m[%i] : memref<4xf32>"),
      "f:4:8: error: 'memref.load' is out of bounds: [4] is not within [4]");
  EXPECT_EQ(
      evaluate("f32", buffer + R"(memref.dealloc %m : memref<4xf32>
    %r = memref.load %m[%j] : memref<4xf32>)"),
      "f:5:10: error: 'memref.load' uses a buffer after it was deallocated");
  EXPECT_EQ(evaluate("f32", "%r = func.call @f() : () -> f32"),
            "f:1:29: error: 'func.call' is nested in more than 1000 calls");
}

TEST(Compare, HoldsSpecialValuesToExactAgreement) {
  auto error = [](std::vector<double> found, std::vector<double> wanted) {
    auto view = [](std::vector<double> &values) {
      return Array::borrow(Element::named("f64"), {int64_t(values.size())},
                           values.data());
    };
    return compare(view(found), {view(wanted)}, 0).error;
  };
  EXPECT_EQ(error({NAN, INFINITY, 8, 1}, {NAN, INFINITY, 8, 3}), 0.25);
  EXPECT_EQ(error({NAN}, {1}), INFINITY);
  EXPECT_EQ(error({1}, {NAN}), INFINITY);
  EXPECT_EQ(error({-INFINITY}, {INFINITY}), INFINITY);
  EXPECT_EQ(error({1, 1}, {1}), INFINITY);
}

} // namespace
} // namespace tw
