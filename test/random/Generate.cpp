#include "Generate.h"
#include "Writer.h"
#include "support/Array.h"

namespace tw::random {
namespace {

/// Writes a transform script. It does not care whether its steps are legal.
class Scheduler {
public:
  Scheduler(Choices &choose, std::vector<Target> targets)
      : choose(choose), targets(std::move(targets)) {}

  string write(bool allowWinograd) {
    for (int steps = 1 + choose.oneIn(4); steps > 0 && !targets.empty();
         --steps) {
      Target root = take();
      if (allowWinograd && root.op == "conv_2d_nhwc_fhwc" &&
          (root.element == "f32" || root.element == "f64") && !choose.oneIn(3))
        winograd(root);
      else
        tile(root);
    }
    return "module attributes {transform.with_named_sequence} {\n"
           "  transform.named_sequence @__transform_main(%module: "
           "!transform.any_op) {\n" +
           body + "    transform.yield\n  }\n}\n";
  }

private:
  /// Mostly the last op, whose producers are the others.
  Target take() {
    auto at = targets.end() - 1 -
              (choose.oneIn(3) ? choose.below(targets.size()) : 0);
    Target target = *at;
    targets.erase(at);
    return target;
  }

  /// Writes one op, all of whose operands and results are handles.
  string op(const string &text, int operands, int64_t results) {
    auto handles = [](int64_t count) {
      return commas(llvm::seq(count),
                    [](int64_t) { return "!transform.any_op"; });
    };
    string name = format("%h{0}", names++);
    body += format("    {0}:{1} = transform.structured.{2} : ({3}) -> ({4})\n",
                   name, results, text, handles(operands), handles(results));
    return name;
  }

  string match(const Target &target) {
    return op("match attributes {" + target.tag + "} in %module", 1, 1);
  }

  void winograd(const Target &root) {
    string handle = match(root);
    op(format("winograd_conv2d {0} ", handle) + "{" +
           format("fmr = {0} : i32", choose.among({0, 1, 1, 2})) + "}",
       1, 1);
    if (choose.oneIn(2))
      for (const char *kind : {"filter", "input", "output"})
        op("decompose_winograd_op " +
               op("match ops{[\"linalg.winograd_" + string(kind) +
                      "_transform\"]} in %module",
                  1, 1),
           1, 1);
  }

  void tile(const Target &root) {
    SmallVector<int64_t> sizes;
    int64_t count = std::max<int64_t>(root.loops, 1);
    count = choose.oneIn(20)  ? count + 1
            : choose.oneIn(3) ? choose.between(1, count)
                              : count;
    for (int64_t d = 0; d < count; ++d)
      sizes.push_back(
          choose.oneIn(100) ? -2 : choose.among({2, 0, 0, 1, 3, 4, 5, 8, 32}));
    int64_t loops = count - llvm::count(sizes, 0);
    string head = format(" {0} tile_sizes [{1}]", match(root), commas(sizes));

    switch (choose.below(6)) {
    case 0:
    case 1:
      op("fuse" + head + (choose.oneIn(3) ? " {apply_cleanup}" : ""), 1,
         1 + loops);
      return;
    case 2:
      op("fuse" + head +
             format(" interchange [{0}]", commas(choose.permutation(count))),
         1, 1 + loops);
      return;
    case 3:
      op("fuse" + head + " {use_forall}", 1, 2);
      return;
    case 4:
      op("tile_using_for" + head, 1, 1 + loops);
      return;
    default:
      string loop = op("tile_using_forall" + head, 1, 2) + "#1";
      while (!targets.empty() && choose.oneIn(2))
        loop = op(format("fuse_into_containing_op {0} into {1}", match(take()),
                         loop),
                  2, 2) +
               "#1";
    }
  }

  Choices &choose;
  std::vector<Target> targets;
  string body;
  int names = 0;
};

} // namespace

Case generate(Choices &choose, bool scheduleOnly) {
  choose.enter(0);
  Writer writer(choose);
  // Fusion recomputes, and the interpreter is slow on small tiles.
  if (scheduleOnly)
    writer.large = false, writer.mostElements = 1000,
    writer.mostIterations = 10000;
  Case result{.scheduleOnly = scheduleOnly};
  CompileOptions &options = result.options;
  options.lanes = choose.among({8, 4, 16});
  options.threads = choose.among({1, 2, 3});
  options.winograd = choose.among({"auto", "auto", "off", "F_2_3", "F_4_3",
                                   "F_4_3", "F_6_3", "F_2_5", "F_4_5"});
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
  if (!writer.targets.empty() && (choose.oneIn(4) || scheduleOnly))
    text += Scheduler(choose, writer.targets).write(!writer.specials);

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
