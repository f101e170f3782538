#include "onnx/Translator.h"
#include "support/Diagnostics.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::onnx {

Translator::Translator(Builder &b, const ModelMessage &model,
                       const Orders &orders,
                       std::shared_ptr<llvm::MemoryBuffer> bytes)
    : b(b), model(model), orders(orders),
      file(cast<FileLineColLoc>(b.location)), constants(b, std::move(bytes)) {}

Datum Translator::lookUp(StringRef name) const {
  if (name.empty())
    return {};
  for (const Scope *next = scope; next; next = next->outer)
    if (auto found = next->values.find(name); found != next->values.end())
      return found->second;
  refuse("nothing defines the value '" + printable(name) + "'");
}

Data Translator::run(const GraphMessage &graph, ArrayRef<Datum> arguments) {
  refuseUnless(orders.contains(&graph),
               "a graph as a function's default attribute is not supported");
  refuseUnless(arguments.size() == graph.inputs.size(),
               "its graph takes " + Twine(graph.inputs.size()) +
                   " values, not " + Twine(arguments.size()));
  Scope own{scope};
  llvm::SaveAndRestore entered(scope, static_cast<const Scope *>(&own));
  Location location = b.location;
  std::string subject = b.subject;
  for (const TensorMessage &initialiser : graph.initialisers)
    own.values[initialiser.name] = {load(initialiser)};
  for (auto [input, argument] : llvm::zip_equal(graph.inputs, arguments))
    if (argument.tensor || !own.values.contains(input.name))
      own.values[input.name] = argument;

  for (const NodeMessage *node : orders.at(&graph)) {
    b.location = locationOf(*node, file);
    b.subject = node->describe();
    Data results = translate(*node);
    for (auto [number, name] : llvm::enumerate(node->outputs)) {
      if (name.empty())
        continue;
      refuseUnless(number < results.size(),
                   "its output " + Twine(number) + " is not supported");
      own.values[name] = results[number];
    }
  }
  b.location = location;
  b.subject = subject;
  Data results;
  for (const ValueMessage &output : graph.outputs)
    results.push_back(lookUp(output.name));
  return results;
}

Data Translator::translate(const NodeMessage &message) {
  // A loop's body is translated more than once, and so more often the deeper.
  constexpr int64_t most = 1'000'000;
  refuseUnless(++translated <= most, "its loops nest too deeply");
  int64_t version = model.sets.lookup(message.domain);
  if (call.function && call.function->sets.contains(message.domain))
    version = call.function->sets.lookup(message.domain);
  Node node{b, *this, message, version};
  for (StringRef name : message.inputs)
    node.inputs.push_back(lookUp(name));
  for (const AttributeMessage &attribute : message.attributes)
    if (const AttributeMessage *value =
            attribute.reference.empty()
                ? &attribute
                : call.attributes.lookup(attribute.reference))
      node.attributes[attribute.name] = value;

  if (const FunctionMessage *function = model.calleeOf(message))
    return inlineCall(*function, node);
  if (Tensor first = ruleFor(message)->build(node))
    node.give(0, first);
  return std::move(node.outputs);
}

Data Translator::inlineCall(const FunctionMessage &function, Node &node) {
  constexpr size_t deepest = 200;
  refuseUnless(path.size() < deepest, "calls nest too deeply");
  Call inner{&function, node.attributes};
  for (const AttributeMessage &usual : function.defaults)
    inner.attributes.try_emplace(usual.name, &usual);
  node.inputs.resize(std::max(node.inputs.size(), function.body.inputs.size()));
  llvm::SaveAndRestore called(call, inner);
  llvm::SaveAndRestore further(path,
                               joined(path, b.integer(node.message.number)));
  return run(function.body, node.inputs);
}

} // namespace tw::onnx
