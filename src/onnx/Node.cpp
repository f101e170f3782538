#include "onnx/Node.h"
#include "onnx/Constants.h"
#include "support/Diagnostics.h"

namespace tw::onnx {

Tensor Node::optional(size_t input) const {
  if (input >= inputs.size())
    return {};
  refuseUnless(!inputs[input].sequence,
               "its input " + Twine(input) + " is a sequence, not a tensor");
  return inputs[input].tensor ? b.refreshed(inputs[input].tensor) : Tensor();
}

Tensor Node::operator[](size_t input) const {
  Tensor tensor = optional(input);
  refuseUnless(bool(tensor), "it lacks its input " + Twine(input));
  return tensor;
}

Tensors Node::from(size_t first) const {
  Tensors tensors;
  for (size_t input = first; input < inputs.size(); ++input)
    tensors.push_back((*this)[input]);
  return tensors;
}

Shape Node::indices(size_t input) const {
  Shape values;
  for (Scalar element : b.elementsOf((*this)[input]))
    values.push_back(b.indexOf(element));
  return values;
}

Integers Node::constants(size_t input) const {
  auto known = ops::staticShape(indices(input));
  refuseUnless(known.has_value(), "its input '" +
                                      printable(message.inputs[input]) +
                                      "' must be a constant");
  return {known->begin(), known->end()};
}

int64_t Node::constant(size_t input) const {
  Integers values = constants(input);
  refuseUnless(values.size() == 1,
               "its input " + Twine(input) + " must hold one number");
  return values[0];
}

std::optional<Integers> Node::list(StringRef name, size_t input) const {
  if (has(name))
    return integers(name);
  return optional(input) ? std::optional(constants(input)) : std::nullopt;
}

const AttributeMessage *Node::find(StringRef name, AttributeMessage::Kind kind,
                                   bool isRequired) const {
  const AttributeMessage *found = attributes.lookup(name);
  refuseUnless(found || !isRequired, "it lacks the attribute '" + name + "'");
  refuseUnless(!found || found->kind == kind,
               "its attribute '" + name + "' has the wrong type");
  return found;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> usual) const {
  auto *found = find(name, AttributeMessage::Integer, !usual);
  return found ? found->integers[0] : *usual;
}

bool Node::flag(StringRef name, bool usual) const {
  int64_t value = integer(name, usual);
  refuseUnless(value == 0 || value == 1,
               "its attribute '" + name + "' must be 0 or 1");
  return value;
}

double Node::real(StringRef name, std::optional<double> usual) const {
  auto *found = find(name, AttributeMessage::Real, !usual);
  return found ? found->reals[0] : float(*usual);
}

StringRef Node::text(StringRef name, std::optional<StringRef> usual) const {
  auto *found = find(name, AttributeMessage::Text, !usual);
  return found ? found->texts[0] : *usual;
}

size_t Node::choice(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef chosen = text(name, choices[0]);
  refuseUnless(llvm::is_contained(choices, chosen),
               "its " + name + " '" + printable(chosen) + "' is not supported");
  return llvm::find(choices, chosen) - choices.begin();
}

Integers Node::integers(StringRef name) const {
  auto *found = find(name, AttributeMessage::Integers, false);
  return found ? found->integers : Integers();
}

std::vector<double> Node::reals(StringRef name) const {
  auto *found = find(name, AttributeMessage::Reals, false);
  return found ? found->reals : std::vector<double>();
}

std::vector<StringRef> Node::texts(StringRef name) const {
  auto *found = find(name, AttributeMessage::Texts, false);
  return found ? found->texts : std::vector<StringRef>();
}

Integers Node::integers(StringRef name, size_t count, int64_t usual) const {
  Integers values = integers(name);
  if (values.empty())
    return Integers(count, usual);
  refuseUnless(values.size() == count, "its attribute '" + name + "' has " +
                                           Twine(values.size()) +
                                           " entries, not " + Twine(count));
  for (int64_t value : values)
    refuseUnless(value >= INT32_MIN && value <= INT32_MAX,
                 "its attribute '" + name + "' is too large");
  return values;
}

Type Node::type(StringRef name, Type usual) const {
  if (usual && integer(name, 0) == 0)
    return usual;
  return elementType(*b.location.getContext(), integer(name));
}

Tensor Node::tensor(StringRef name) const {
  const AttributeMessage *found = attributes.lookup(name);
  refuseUnless(found && found->tensor, "it lacks the tensor '" + name + "'");
  return surroundings.load(*found->tensor);
}

Tensor Node::realsAsTensor(StringRef name) const {
  Point values;
  for (double value : reals(name))
    values.push_back(b.number(b.f32, value));
  return b.fromScalars(b.f32, Index(values.size()), values);
}

const GraphMessage &Node::graph(StringRef name) const {
  const AttributeMessage *found = attributes.lookup(name);
  refuseUnless(found && found->graph, "it lacks the graph '" + name + "'");
  return *found->graph;
}

bool Node::wants(size_t output) const {
  return output < message.outputs.size() && !message.outputs[output].empty();
}

void Node::give(size_t output, const Tensor &tensor) {
  outputs.resize(std::max(outputs.size(), output + 1));
  outputs[output].tensor = tensor;
}

Tensor Node::giveAll(ArrayRef<Tensor> tensors) {
  for (auto [output, tensor] : llvm::enumerate(tensors))
    give(output, tensor);
  return tensors.empty() ? Tensor() : tensors[0];
}

Tensor Node::giveSequence(Sequence sequence) {
  outputs = {{{}, std::move(sequence)}};
  return {};
}

} // namespace tw::onnx
