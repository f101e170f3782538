/// Makes a whole test case: a program, its schedule and its options.
#pragma once

#include "Choices.h"
#include "compile/Compile.h"

namespace tw::random {

struct Case {
  /// Its first line is the `tilewright check` command that repeats the test.
  std::string text;
  CompileOptions options;
  /// The arguments, with every extent known.
  std::vector<ValueType> arguments;
  /// Whether only the schedule is tested, by interpreting what it leaves.
  bool scheduleOnly = false;
  /// Whether the script may hold transform ops that are upstream's own.
  bool usesStockTransforms = false;
};

Case generate(Choices &choose, bool scheduleOnly);

} // namespace tw::random
