/// Small graphs for tests, from MLIR text or built by hand.
#pragma once

#include "compile/Context.h"
#include "graph/Print.h"
#include "graph/Verify.h"
#include "import/Outline.h"
#include "reader/Reader.h"
#include "rewrite/Rewrites.h"
#include <gtest/gtest.h>

namespace tw {

class OnGraphs : public testing::Test {
protected:
  /// The first graph of the first function.
  Graph &import(StringRef text) {
    module = readModuleString(*context, text);
    outlines = {};
    outlineGraphs(*module->getOps<func::FuncOp>().begin(), /*isEntry=*/true,
                  outlines);
    return *outlines.graphs.front().graph;
  }

  /// Runs the rewrites with these names, and prints what they leave.
  static std::string after(Graph &graph, ArrayRef<StringRef> names) {
    for (StringRef name : names) {
      llvm::find_if(rewrites(), [&](const Rewrite &rewrite) {
        return rewrite.name == name;
      })->run(graph);
      EXPECT_EQ(toString(verify(graph)), "") << name.str();
    }
    return "\n" + print(graph);
  }

  std::unique_ptr<MLIRContext> context = makeContext();
  OwningOpRef<ModuleOp> module;
  Outlines outlines;
};

/// A list of `count` different small numbers, for a dense constant.
inline std::string numbers(int count, StringRef suffix = ".0") {
  std::string text;
  for (int n = 0; n < count; ++n)
    text += (n ? ", " : "[") + std::to_string(n % 7 + 1) + suffix.str();
  return text + "]";
}

/// A constant `%name` of `rows` by `columns`.
inline std::string matrix(StringRef name, int rows, int columns,
                          StringRef element = "f32") {
  std::string row = numbers(columns), text = "[" + row;
  for (int n = 1; n < rows; ++n)
    text += ", " + row;
  return ("%" + name + " = arith.constant dense<" + text + "]> : tensor<" +
          Twine(rows) + "x" + Twine(columns) + "x" + element + ">\n")
      .str();
}

} // namespace tw
