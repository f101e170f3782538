#include "onnx/Import.h"
#include "onnx/Translator.h"
#include "operators/Module.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringSet.h"

namespace tw {
namespace onnx {
namespace {

/// Exporters write these for an extent of which they know nothing.
StringRef extentName(const ValueMessage::Dimension &dimension) {
  bool isAnonymous = llvm::is_contained({"?", "None", "-1"}, dimension.name);
  return dimension.size >= 0 || isAnonymous ? "" : dimension.name;
}

/// Writes the function that is a model's main graph.
class EntryWriter {
public:
  EntryWriter(Builder &b, func::FuncOp function)
      : b(b), function(function), context(*function.getContext()) {}

  Data addArguments(const GraphMessage &graph) {
    llvm::StringSet<> initialised;
    for (const TensorMessage &initialiser : graph.initialisers)
      initialised.insert(initialiser.name);
    Data arguments;
    for (const ValueMessage &input : graph.inputs) {
      b.subject = "input '" + printable(input.name) + "'";
      arguments.push_back(
          {initialised.contains(input.name) ? Tensor() : addArgument(input)});
    }
    b.subject.clear();
    return arguments;
  }

  void finish(const GraphMessage &graph, ArrayRef<Datum> results) {
    SmallVector<Value> values;
    SmallVector<DictionaryAttr> labels;
    for (auto [output, result] : llvm::zip_equal(graph.outputs, results)) {
      b.subject = "output '" + printable(output.name) + "'";
      refuseUnless(bool(result.tensor), "only tensors can be returned");
      Tensor tensor = b.refreshed(result.tensor);
      if (output.type)
        refuseUnless(passedType(output) == tensor.element,
                     "it is declared as " + ops::nameOf(passedType(output)) +
                         ", but computed as " + ops::nameOf(tensor.element));
      values.push_back(b.valueOf(tensor));
      labels.push_back(labelOf(output, tensor));
    }
    OpBuilder builder = b.host();
    func::ReturnOp::create(builder, b.location, values);
    function.setType(builder.getFunctionType(
        function.front().getArgumentTypes(), ValueRange(values).getTypes()));
    function.setAllArgAttrs(argumentLabels);
    function.setAllResultAttrs(labels);
  }

private:
  Type passedType(const ValueMessage &value) const {
    Type element = elementType(context, value.type);
    refuseUnless(bitsOfType(value.type) >= 8,
                 "integers narrower than a byte cannot be passed");
    return element;
  }

  Tensor addArgument(const ValueMessage &input) {
    refuseUnless(input.isTensor, "only tensors can be passed");
    Type element = passedType(input);
    refuseUnless(input.shape.has_value(),
                 "it has no shape; declare at least how many axes it has");
    Shape declared;
    for (const ValueMessage::Dimension &dimension : *input.shape)
      declared.push_back(dimension.size < 0 ? Index::variable(-1)
                                            : dimension.size);
    Tensor tensor = b.adopt(
        element,
        function.front().addArgument(b.typeOf(element, declared), b.location));
    argumentLabels.push_back(labelOf(input, tensor));
    for (auto [dimension, extent] : llvm::zip_equal(*input.shape, tensor.shape))
      if (StringRef name = extentName(dimension); !name.empty())
        b.requireEqual(named.try_emplace(name.str(), extent).first->second,
                       extent, "the extents named '" + printable(name) + "'");
    return tensor;
  }

  /// An extent is called as the input's that it equals, or else as declared.
  DictionaryAttr labelOf(const ValueMessage &value, const Tensor &tensor) {
    bool isDeclared = value.shape && value.shape->size() == tensor.shape.size();
    SmallVector<StringRef> extents;
    for (auto [axis, extent] : llvm::enumerate(tensor.shape)) {
      StringRef name = isDeclared ? extentName((*value.shape)[axis]) : "";
      for (const auto &[known, index] : named)
        if (name.empty() && b.extents.resolve(index) == extent)
          name = known;
      extents.push_back(extent.constant() ? "" : name);
    }
    return makeLabel(context, value.name, extents,
                     tensor.element.isUnsignedInteger());
  }

  Builder &b;
  func::FuncOp function;
  MLIRContext &context;
  std::map<std::string, Index> named;
  SmallVector<DictionaryAttr> argumentLabels;
};

void describeModel(func::FuncOp function, const ModelMessage &model) {
  std::map<std::string, std::string> metadata = {
      {"producer_name", model.producer.str()},
      {"domain", model.domain.str()},
      {"description", model.description.str()},
      {"version", std::to_string(model.version)},
      {"graph_name", model.graph->name.str()},
      {"graph_description", model.graph->description.str()}};
  for (auto [key, value] : model.properties)
    metadata["custom." + key.str()] = value;
  setMetadata(function, metadata);
}

void forEachTensor(const GraphMessage &graph,
                   function_ref<void(const TensorMessage &)> visit) {
  llvm::for_each(graph.initialisers, visit);
  for (const NodeMessage &node : graph.nodes)
    for (const AttributeMessage &attribute : node.attributes) {
      if (attribute.tensor)
        visit(*attribute.tensor);
      if (attribute.graph)
        forEachTensor(*attribute.graph, visit);
    }
}

} // namespace
} // namespace onnx

bool isOnnx(const llvm::MemoryBuffer &bytes) {
  // The keys of a model's first two fields are control characters.
  StringRef start = bytes.getBuffer();
  return start.starts_with("\x08") || start.starts_with("\x12") ||
         bytes.getBufferIdentifier().ends_with_insensitive(".onnx");
}

OwningOpRef<ModuleOp> importOnnx(MLIRContext &context, Source bytes) {
  using namespace onnx;
  std::shared_ptr<llvm::MemoryBuffer> kept = std::move(bytes);
  auto file =
      cast<FileLineColLoc>(fileLocation(context, kept->getBufferIdentifier()));
  return ops::buildModule(file, [&](Builder &b, func::FuncOp function) {
    ModelMessage model = parseModel(kept->getBuffer());
    const GraphMessage &graph = *model.graph;
    FailureOr<Orders> orders = survey(model, file);
    if (failed(orders))
      return failure();
    EntryWriter writer(b, function);
    Data arguments = writer.addArguments(graph);
    writer.finish(graph,
                  Translator(b, model, *orders, kept).run(graph, arguments));
    if (!graph.name.empty())
      function.setName(printable(graph.name));
    describeModel(function, model);
    return success();
  });
}

std::vector<Source> externalDataOf(const llvm::MemoryBuffer &bytes) {
  if (!isOnnx(bytes))
    return {};
  using namespace onnx;
  llvm::StringSet<> seen;
  std::vector<Source> files;
  auto note = [&](const TensorMessage &whole) {
    for (const TensorMessage *tensor = &whole; tensor;
         tensor = tensor->sparseIndices.get())
      if (tensor->isExternal &&
          seen.insert(tensor->external.lookup("location")).second)
        files.push_back(mapExternalData(bytes.getBufferIdentifier(), *tensor));
  };
  try {
    ModelMessage model = parseModel(bytes.getBuffer());
    forEachTensor(*model.graph, note);
    for (const FunctionMessage &function : model.functions) {
      forEachTensor(function.body, note);
      for (const AttributeMessage &usual : function.defaults)
        if (usual.tensor)
          note(*usual.tensor);
    }
  } catch (const ops::Refusal &) {
    return {}; // Importing says what is wrong.
  }
  return files;
}

} // namespace tw
