#include "onnx/Survey.h"
#include "mlir/IR/Diagnostics.h"
#include "onnx/Node.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::onnx {
namespace {

using Names = llvm::SetVector<StringRef>;

bool understands(const Rule &rule, const AttributeMessage &attribute) {
  std::string value = attribute.integers.size() == 1
                          ? std::to_string(attribute.integers[0])
                      : attribute.texts.size() == 1 ? attribute.texts[0].str()
                                                    : "";
  return llvm::any_of(llvm::split(rule.attributes, ' '), [&](StringRef entry) {
    auto [name, only] = entry.split('=');
    return name == attribute.name &&
           (only.empty() || (only == value && attribute.reference.empty()));
  });
}

class Surveyor {
public:
  explicit Surveyor(const ModelMessage &model) : model(model) {}

  /// Returns how many nodes `graph` has once its calls are inlined.
  int64_t visitClosed(const GraphMessage &graph, const OperatorSets &sets) {
    Names free;
    int64_t size = visit(graph, sets, free);
    if (!free.empty())
      refuse("nothing defines the value '" + printable(free[0]) + "'");
    return size;
  }

  struct Unsupported {
    const NodeMessage *first;
    int64_t count = 0;
  };
  llvm::MapVector<std::string, Unsupported, std::map<std::string, unsigned>>
      unsupported;
  Orders orders;

private:
  /// Adds to `free` the names that `graph` takes from the graphs around it.
  int64_t visit(const GraphMessage &graph, const OperatorSets &sets,
                Names &free) {
    int64_t size = 0;
    std::vector<Names> uses(graph.nodes.size());
    for (auto [node, used] : llvm::zip_equal(graph.nodes, uses)) {
      used.insert_range(node.inputs);
      used.remove("");
      for (const AttributeMessage &attribute : node.attributes)
        if (attribute.graph)
          size += visit(*attribute.graph, sets, used);
      size += sizeOf(node, sets);
      constexpr int64_t most = 1'000'000;
      refuseUnless(size <= most,
                   "with its functions inlined, the model is over "
                   "the limit of " +
                       Twine(most) + " nodes");
    }
    order(graph, uses, free);
    return size;
  }

  int64_t sizeOf(const NodeMessage &node, const OperatorSets &sets) {
    const FunctionMessage *callee = model.calleeOf(node);
    if (!callee) {
      checkSupported(node, sets);
      return 1;
    }
    constexpr int64_t inProgress = -1, deepest = 64;
    auto [known, isNew] = functionSizes.try_emplace(callee, inProgress);
    if (isNew) {
      refuseUnless(++depth <= deepest,
                   "calls nest deeper than the limit of " + Twine(deepest));
      OperatorSets own = callee->sets;
      for (const auto &set : model.sets)
        own.try_emplace(set.getKey(), set.getValue());
      known->second = 1 + visitClosed(callee->body, own);
      --depth;
    }
    refuseUnless(known->second != inProgress,
                 "the function '" + printable(node.op) + "' calls itself");
    return known->second;
  }

  void checkSupported(const NodeMessage &node, const OperatorSets &sets) {
    const Rule *rule = ruleFor(node);
    int64_t version = sets.lookup(node.domain);
    std::string what =
        printable(node.op) + " (domain " +
        (node.domain.empty() ? "ai.onnx" : printable(node.domain)) +
        ", version " + std::to_string(version) + ")";
    auto note = [&](const std::string &text) {
      ++unsupported.try_emplace(text, Unsupported{&node}).first->second.count;
    };
    if (!rule || version < 1 ||
        (node.domain.empty() && version > newestOperatorSet))
      return note(what);
    for (const AttributeMessage &attribute : node.attributes)
      if (!understands(*rule, attribute))
        note(what + " with the attribute '" + printable(attribute.name) + "'");
    for (size_t input = rule->inputs; input < node.inputs.size(); ++input)
      if (!node.inputs[input].empty())
        return note(what + " with " + std::to_string(node.inputs.size()) +
                    " inputs");
  }

  void order(const GraphMessage &graph, ArrayRef<Names> uses, Names &free) {
    constexpr size_t given = -1;
    llvm::StringMap<size_t> producers;
    for (const ValueMessage &input : graph.inputs)
      refuseUnless(producers.try_emplace(input.name, given).second,
                   "two inputs are named '" + printable(input.name) + "'");
    for (const TensorMessage &initialiser : graph.initialisers)
      producers[initialiser.name] = given;
    for (auto [number, node] : llvm::enumerate(graph.nodes))
      for (StringRef output : node.outputs)
        if (!output.empty() && !producers.try_emplace(output, number).second)
          refuse("the value '" + printable(output) + "' is defined twice");
    auto producerOf = [&](StringRef name) {
      auto found = producers.find(name);
      if (found == producers.end())
        free.insert(name);
      return found == producers.end() ? given : found->second;
    };

    // Depth first, with a stack of its own since chains are long. A file that
    // is sorted keeps its order.
    enum State { New, Open, Done };
    std::vector<State> states(graph.nodes.size(), New);
    std::vector<size_t> sorted;
    for (size_t root = 0; root < graph.nodes.size(); ++root) {
      std::vector<std::pair<size_t, size_t>> stack;
      auto enter = [&](size_t number) {
        if (number == given || states[number] == Done)
          return;
        if (std::exchange(states[number], Open) == Open)
          refuse("the graph has a cycle through the " +
                 graph.nodes[number].describe());
        stack.emplace_back(number, 0);
      };
      for (enter(root); !stack.empty();) {
        auto &[number, next] = stack.back();
        if (next < uses[number].size()) {
          enter(producerOf(uses[number][next++]));
          continue;
        }
        states[number] = Done;
        sorted.push_back(number);
        stack.pop_back();
      }
    }

    DenseSet<size_t> needed;
    auto need = [&](StringRef name) {
      if (size_t producer = producerOf(name); producer != given)
        needed.insert(producer);
    };
    for (const ValueMessage &output : graph.outputs)
      need(output.name);
    for (size_t number : llvm::reverse(sorted))
      if (needed.contains(number))
        llvm::for_each(uses[number], need);
    std::vector<const NodeMessage *> &nodes = orders[&graph];
    for (size_t number : sorted)
      if (needed.contains(number))
        nodes.push_back(&graph.nodes[number]);
  }

  const ModelMessage &model;
  std::map<const FunctionMessage *, int64_t> functionSizes;
  int depth = 0;
};

} // namespace

FailureOr<Orders> survey(const ModelMessage &model, FileLineColLoc file) {
  Surveyor surveyor(model);
  surveyor.visitClosed(*model.graph, model.sets);
  if (surveyor.unsupported.empty())
    return std::move(surveyor.orders);

  InFlightDiagnostic error = emitError(file);
  error << "the model has operators that are not supported: "
        << llvm::join(surveyor.unsupported.keys(), ", ");
  for (const auto &[what, found] : surveyor.unsupported) {
    Diagnostic &note = error.attachNote(locationOf(*found.first, file));
    note << what << ": " << found.first->describe();
    if (found.count > 1)
      note << " and " << found.count - 1 << " more";
  }
  if (model.sets.lookup("") > newestOperatorSet)
    error.attachNote() << "the newest operator set that is supported is "
                       << newestOperatorSet;
  return error;
}

} // namespace tw::onnx
