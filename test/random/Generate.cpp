#include "Generate.h"
#include "Scripts.h"
#include "support/Array.h"

namespace tw::random {
Case generate(Choices &choose, bool scheduleOnly) {
  choose.enter(0);
  Writer writer(choose);
  // Fusion recomputes, and the interpreter is slow on small tiles.
  if (scheduleOnly)
    writer.large = false, writer.mostElements = 1000,
    writer.mostIterations = 10000;
  Case result{.scheduleOnly = scheduleOnly};
  CompileOptions &options = result.options;
  options.instruments.verifyEach = true;
  options.lanes = choose.among({8, 4, 16});
  options.threads = choose.among({1, 2, 3});
  options.winograd =
      choose.among({"auto", "auto", "off", "F_2_3", "F_4_3", "F_4_3", "F_6_3",
                    "F_2_5", "F_4_5", "F_3_2_split", "F_2x4_3_split", "taps"});
  // Winograd's algorithm spreads a NaN or an infinity over its tile.
  if (writer.specials)
    options.winograd = "off";

  for (size_t step = 2; step < choose.script.size(); ++step) {
    choose.enter(step);
    if (writer.specials && step == 2)
      addElementwise(writer);
    addStep(writer);
  }
  choose.enter(1);
  if (writer.values.empty())
    writer.source();
  string text = writer.finish();
  result.usesStockTransforms = !scheduleOnly && choose.oneIn(6);
  if (!writer.targets.empty() &&
      (choose.oneIn(4) || scheduleOnly || result.usesStockTransforms))
    text += writeScript(writer, result.usesStockTransforms);

  string command = format(
      "// tilewright check FILE --lanes {0} --threads {1} --winograd {2}",
      options.lanes, options.threads, options.winograd);
  if (scheduleOnly)
    command = "// tilewright-opt -transform-interpreter FILE | tilewright "
              "check FILE -";
  for (const Var &argument : writer.arguments) {
    ValueType &type = result.arguments.emplace_back();
    type.element = argument.element;
    for (const Extent &extent : argument.shape)
      type.shape.push_back(extent.size);
    if (llvm::any_of(argument.shape,
                     [](const Extent &e) { return e.isDynamic(); }))
      command += " --shape " + formatShape(type.shape);
  }
  result.text = command + "\n" + text;
  return result;
}

} // namespace tw::random
