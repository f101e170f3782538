#include "aten/Import.h"
#include "aten/Node.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "operators/Elementwise.h"
#include "operators/Module.h"
#include "reader/Entry.h"
#include "support/Diagnostics.h"
#include "support/Types.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw {
namespace aten {
namespace {

using namespace ops;

constexpr StringLiteral magic = "\x89Tilewright ATen 1\n";

const Rule &ruleFor(StringRef name) {
  for (ArrayRef<Rule> table : {movementRules(), layerRules(), indexingRules()})
    for (const Rule &rule : table)
      if (rule.name == name)
        return rule;
  refuse("the op '" + printable(name) + "' is unknown");
}

class Translator {
public:
  Translator(Builder &b, func::FuncOp function, const Json &json)
      : b(b), function(function), scope{b}, graph(scope, &json) {}

  void run(StringRef weights, std::shared_ptr<const void> owner) {
    addInputs();
    for (Field constant : graph["constants"].items())
      addConstant(constant, weights, owner);
    auto file = cast<FileLineColLoc>(b.location);
    for (auto [number, node] : llvm::enumerate(graph["nodes"].items())) {
      b.location = FileLineColLoc::get(file.getFilename(), number + 1, 1);
      b.subject = printable(node["subject"].text());
      translate(node);
    }
    b.location = file;
    b.subject.clear();
    finish();
  }

private:
  DictionaryAttr labelOf(Field described, Type element) {
    Field name = described["name"];
    return makeLabel(*function.getContext(), name ? name.text() : "", {},
                     element.isUnsignedInteger());
  }

  void define(StringRef name, Scalar value) {
    scope.symbols[name] = value;
    Field bounds = graph["bounds"][name];
    std::string message = "the size " + printable(name) + " is out of range";
    if (bounds[0])
      b.requireAtMost(bounds[0].integer(), b.indexOf(value), message);
    if (bounds[1])
      b.requireAtMost(b.indexOf(value), bounds[1].integer(), message);
  }

  /// A symbol gets its value from the first extent or element that it names.
  void defineSymbols(Field described, const Tensor &tensor) {
    for (auto [declared, extent] :
         llvm::zip(described["shape"].items(), tensor.shape))
      if (Field name = declared["symbol"];
          name && !scope.symbols.contains(name.text()))
        define(name.text(), b.integer(extent));
    if (Field name = described["defines"]) {
      Scalar value = b.only(tensor);
      define(name.text(),
             value.type == b.i64 ? b.integer(b.indexOf(value)) : value);
    }
  }

  /// What the memref `buffer` holds now.
  Tensor contentsOf(Value buffer, Tensor like) {
    auto type = cast<MemRefType>(buffer.getType());
    OpBuilder builder = b.host();
    like.value = bufferization::ToTensorOp::create(
        builder, b.location,
        RankedTensorType::get(type.getShape(), type.getElementType()), buffer,
        /*restrict=*/true, /*writeable=*/false);
    return like;
  }

  Value bufferAt(Field number) {
    Block &entry = function.front();
    uint64_t position = number.integer();
    refuseUnless(position < entry.getNumArguments() &&
                     isa<MemRefType>(entry.getArgument(position).getType()),
                 "the input " + Twine(position) + " cannot be written");
    return entry.getArgument(position);
  }

  void addInputs() {
    std::vector<Field> inputs = graph["inputs"].items();
    for (Field input : inputs) {
      Type element = input["type"].type();
      Shape declared;
      for (Field extent : input["shape"].items())
        declared.push_back(extent["symbol"] || extent["of"]
                               ? Index::variable(-1)
                               : extent.integer());
      ShapedType type = b.typeOf(element, declared);
      bool isWritten = input["written"].flag();
      if (isWritten)
        type = MemRefType::get(type.getShape(), type.getElementType());
      Value argument = function.front().addArgument(type, b.location);
      Tensor tensor = b.adopt(element, argument);
      scope.values.push_back(isWritten ? contentsOf(argument, tensor) : tensor);
      argumentLabels.push_back(labelOf(input, element));
      defineSymbols(input, scope.values.back());
    }
    for (auto [input, tensor] : llvm::zip_equal(inputs, scope.values))
      b.requireShape(tensor, input["shape"].indices(), "an input");
  }

  void addConstant(Field constant, StringRef weights,
                   std::shared_ptr<const void> owner) {
    Type element = constant["type"].type();
    Shape shape = constant["shape"].indices();
    RankedTensorType type = b.typeOf(element, shape);
    refuseUnless(type.hasStaticShape(), "a constant has a dynamic shape");
    size_t needed = type.getNumElements() * storageBytes(storedType(element));
    StringRef bytes = weights.substr(constant["offset"].integer(), needed);
    refuseUnless(bytes.size() == needed, "the weights are cut off");
    scope.values.push_back(
        needed
            ? b.constant(element, borrowElements(type, bytes, std::move(owner),
                                                 scope.values.size()))
            : b.fromScalars(element, shape, {}));
  }

  /// Its arguments are the trips, what is carried, other operands and a body.
  Tensor repeat(Node &n) {
    auto tensorsOf = [](Field list) {
      Tensors tensors;
      for (size_t position = 0; list[position]; ++position)
        tensors.push_back(list[position].tensor());
      return tensors;
    };
    Tensors carried = tensorsOf(n[1]), others = tensorsOf(n[2]);
    refuseUnless(!carried.empty(), "a loop carries nothing");
    Index trips = b.indexOf(b.only(n.at(0)));
    Tensors last = b.repeat(trips, carried, [&](Scalar trip, auto now) {
      llvm::SaveAndRestore values(
          scope.values, joined(joined(b.fromScalar(trip), now), others));
      llvm::SaveAndRestore symbols(scope.symbols);
      for (Field node : n[3]["nodes"].items())
        translate(node);
      return tensorsOf(n[3]["outputs"]);
    });
    n.others = ArrayRef(last).drop_front();
    return last[0];
  }

  void translate(Field node) {
    Field described = node["results"], into = node["into"];
    Node n{b, node["arguments"], described[0]["type"].type(),
           described[0]["shape"], into ? bufferAt(into) : Value()};
    StringRef op = node["op"].text();
    Tensor first = op == "repeat" ? repeat(n) : ruleFor(op).build(n);
    refuseUnless(bool(first) != bool(n.buffer), "it cannot work in place");
    Tensors results = joined(
        first ? first : contentsOf(n.buffer, scope.values[into.integer()]),
        n.others);
    for (auto [wanted, made] : llvm::zip(described.items(), results)) {
      defineSymbols(wanted, made);
      b.requireShape(made, wanted["shape"].indices(), "its result");
      scope.values.push_back(convert(b, made, wanted["type"].type()));
    }
  }

  void finish() {
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> labels;
    for (Field output : graph["outputs"].items()) {
      Tensor tensor = output.tensor();
      refuseUnless(bool(tensor), "an output is missing");
      if (Field into = output["into"]) {
        Value buffer = bufferAt(into);
        b.requireShape(tensor, scope.values[into.integer()].shape, "an output");
        storeInto(b, buffer, tensor);
        continue;
      }
      results.push_back(b.valueOf(tensor));
      labels.push_back(labelOf(output, tensor.element));
    }
    OpBuilder builder = b.host();
    func::ReturnOp::create(builder, b.location, results);
    function.setType(builder.getFunctionType(
        function.front().getArgumentTypes(), ValueRange(results).getTypes()));
    function.setAllArgAttrs(argumentLabels);
    function.setAllResultAttrs(labels);
  }

  Builder &b;
  func::FuncOp function;
  Scope scope;
  Field graph;
  SmallVector<DictionaryAttr> argumentLabels;
};

} // namespace

void storeInto(Builder &b, Value buffer, const Tensor &x) {
  auto type = cast<MemRefType>(buffer.getType());
  Value source =
      b.castTo(RankedTensorType::get(type.getShape(), type.getElementType()),
               b.valueOf(x));
  OpBuilder builder = b.host();
  bufferization::MaterializeInDestinationOp::create(
      builder, b.location, Type(), source, buffer, /*restrict=*/false,
      /*writable=*/true);
}

} // namespace aten

bool isAten(const llvm::MemoryBuffer &bytes) {
  return bytes.getBuffer().starts_with(aten::magic) ||
         bytes.getBufferIdentifier().ends_with_insensitive(".pt2");
}

OwningOpRef<ModuleOp> importAten(MLIRContext &context, Source bytes) {
  std::shared_ptr<llvm::MemoryBuffer> kept = std::move(bytes);
  auto write = [&](ops::Builder &b, func::FuncOp function) {
    StringRef contents = kept->getBuffer();
    ops::refuseUnless(contents.consume_front(aten::magic),
                      "only PyTorch can read its archives: pass the file to "
                      "tilewright.compile or tilewright.export.from_torch in "
                      "Python");
    auto [text, weights] = contents.split('\n');
    llvm::Expected<aten::Json> json = llvm::json::parse(text);
    if (!json)
      ops::refuse("the graph is damaged: " + toString(json.takeError()));
    aten::Translator(b, function, *json).run(weights, kept);
    return success();
  };
  return ops::buildModule(fileLocation(context, kept->getBufferIdentifier()),
                          write);
}

} // namespace tw
