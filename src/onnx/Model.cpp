// The numbers in the cases below are the fields of ONNX's protobuf schema.
#include "onnx/Model.h"
#include "operators/Refusal.h"
#include "support/Diagnostics.h"
#include <protozero/pbf_reader.hpp>

namespace tw::onnx {
namespace {

using protozero::pbf_wire_type;

/// One field of a message, which may be read once.
class Field {
public:
  explicit Field(protozero::pbf_reader &reader) : reader(reader) {}

  StringRef text() {
    expect(pbf_wire_type::length_delimited);
    protozero::data_view view = reader.get_view();
    return {view.data(), view.size()};
  }
  int64_t integer() {
    expect(pbf_wire_type::varint);
    return reader.get_int64();
  }

  /// Repeated numbers come one to a field, or packed.
  void appendTo(std::vector<int64_t> &integers) {
    if (!isPacked())
      return integers.push_back(integer());
    expect(pbf_wire_type::length_delimited);
    for (int64_t value : reader.get_packed_int64())
      integers.push_back(value);
  }
  void appendTo(std::vector<double> &reals) {
    StringRef bytes = fixedWords(sizeof(float));
    for (float value; !bytes.empty(); bytes = bytes.substr(sizeof value)) {
      std::memcpy(&value, bytes.data(), sizeof value);
      reals.push_back(value);
    }
  }
  StringRef fixedWords(size_t size) {
    if (isPacked()) {
      StringRef bytes = text();
      ops::refuseUnless(bytes.size() % size == 0, damaged);
      return bytes;
    }
    expect(size == 4 ? pbf_wire_type::fixed32 : pbf_wire_type::fixed64);
    const char *first = reader.data().data();
    reader.skip();
    return {first, size};
  }

  static constexpr StringLiteral damaged =
      "the file is cut off or damaged, or is not an ONNX model";
  bool wasRead = false;

private:
  bool isPacked() const {
    return reader.wire_type() == pbf_wire_type::length_delimited;
  }
  void expect(pbf_wire_type type) {
    ops::refuseUnless(reader.wire_type() == type, damaged);
    wasRead = true;
  }

  protozero::pbf_reader &reader;
};

void forEachField(StringRef message, function_ref<void(int, Field &)> visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next()) {
    Field field(reader);
    visit(reader.tag(), field);
    if (!field.wasRead)
      reader.skip();
  }
}

StringRef canonicalDomain(StringRef domain) {
  return domain == "ai.onnx" ? "" : domain;
}

std::pair<StringRef, StringRef> parseEntry(StringRef message) {
  std::pair<StringRef, StringRef> entry;
  forEachField(message, [&](int tag, Field &field) {
    if (tag == 1 || tag == 2)
      (tag == 1 ? entry.first : entry.second) = field.text();
  });
  return entry;
}

void parseOperatorSet(StringRef message, OperatorSets &sets) {
  StringRef domain;
  int64_t version = 0;
  forEachField(message, [&](int tag, Field &field) {
    if (tag == 1)
      domain = canonicalDomain(field.text());
    else if (tag == 2)
      version = field.integer();
  });
  sets[domain] = std::max(sets[domain], version);
}

TensorMessage parseTensor(StringRef message) {
  TensorMessage tensor;
  SmallVector<StringRef, 1> parts;
  std::vector<int64_t> integers;
  forEachField(message, [&](int tag, Field &field) {
    switch (tag) {
    case 1:
      return field.appendTo(tensor.dims);
    case 2:
      tensor.type = field.integer();
      return;
    case 4:
    case 10:
      return parts.push_back(field.fixedWords(tag == 4 ? 4 : 8));
    case 5:
    case 7:
    case 11:
      return field.appendTo(integers);
    case 8:
      tensor.name = field.text();
      return;
    case 9:
      return parts.push_back(field.text());
    case 13:
      tensor.external.insert(parseEntry(field.text()));
      return;
    case 14:
      tensor.isExternal = field.integer() == 1;
    }
  });
  if (parts.size() == 1 && integers.empty()) {
    tensor.raw = parts[0];
    return tensor;
  }
  tensor.decoded = std::make_shared<std::string>();
  for (StringRef part : parts)
    *tensor.decoded += part;
  for (const int64_t &integer : integers)
    tensor.decoded->append(reinterpret_cast<const char *>(&integer),
                           std::clamp(bitsOfType(tensor.type) / 8, 1u, 8u));
  tensor.raw = *tensor.decoded;
  return tensor;
}

TensorMessage parseSparseTensor(StringRef message) {
  TensorMessage values, indices;
  std::vector<int64_t> whole;
  forEachField(message, [&](int tag, Field &field) {
    if (tag == 1 || tag == 2)
      (tag == 1 ? values : indices) = parseTensor(field.text());
    else if (tag == 3)
      field.appendTo(whole);
  });
  values.sparseIndices = std::make_shared<TensorMessage>(indices);
  values.whole = whole;
  return values;
}

void parseTensorType(StringRef message, ValueMessage &value) {
  auto parseDimension = [&](int tag, Field &field) {
    if (tag == 1)
      value.shape->back().size = field.integer();
    else if (tag == 2)
      value.shape->back().name = field.text();
  };
  forEachField(message, [&](int tag, Field &field) {
    if (tag == 1)
      value.type = field.integer();
    if (tag != 2)
      return;
    value.shape.emplace();
    forEachField(field.text(), [&](int inner, Field &dimension) {
      if (inner != 1)
        return;
      value.shape->emplace_back();
      forEachField(dimension.text(), parseDimension);
    });
  });
}

ValueMessage parseValue(StringRef message) {
  ValueMessage value;
  forEachField(message, [&](int tag, Field &field) {
    if (tag == 1)
      value.name = field.text();
    else if (tag == 2)
      forEachField(field.text(), [&](int kind, Field &type) {
        if (kind == 1)
          parseTensorType(type.text(), value);
        else if (kind != 6)
          value.isTensor = false;
      });
  });
  return value;
}

/// For the messages that nest.
class Parser {
public:
  ModelMessage model(StringRef message) {
    ModelMessage model;
    forEachField(message, [&](int tag, Field &field) {
      if (tag == 2)
        model.producer = field.text();
      else if (tag == 4)
        model.domain = field.text();
      else if (tag == 5)
        model.version = field.integer();
      else if (tag == 6)
        model.description = field.text();
      else if (tag == 7)
        model.graph = graph(field.text());
      else if (tag == 8)
        parseOperatorSet(field.text(), model.sets);
      else if (tag == 14)
        model.properties.push_back(parseEntry(field.text()));
      else if (tag == 25)
        model.functions.push_back(function(field.text()));
    });
    return model;
  }

private:
  GraphMessage graph(StringRef message) {
    constexpr int deepest = 64;
    ops::refuseUnless(++depth <= deepest,
                      "graphs nest deeper than the limit of " + Twine(deepest));
    GraphMessage graph;
    forEachField(message, [&](int tag, Field &field) {
      if (tag == 1)
        graph.nodes.push_back(node(field.text()));
      else if (tag == 2)
        graph.name = field.text();
      else if (tag == 5)
        graph.initialisers.push_back(parseTensor(field.text()));
      else if (tag == 10)
        graph.description = field.text();
      else if (tag == 11 || tag == 12)
        (tag == 11 ? graph.inputs : graph.outputs)
            .push_back(parseValue(field.text()));
      else if (tag == 15)
        graph.initialisers.push_back(parseSparseTensor(field.text()));
    });
    --depth;
    return graph;
  }

  FunctionMessage function(StringRef message) {
    FunctionMessage function;
    GraphMessage &body = function.body;
    forEachField(message, [&](int tag, Field &field) {
      if (tag == 1)
        body.name = field.text();
      else if (tag == 4 || tag == 5)
        (tag == 4 ? body.inputs : body.outputs).push_back({field.text()});
      else if (tag == 7)
        body.nodes.push_back(node(field.text()));
      else if (tag == 9)
        parseOperatorSet(field.text(), function.sets);
      else if (tag == 10)
        function.domain = canonicalDomain(field.text());
      else if (tag == 11)
        function.defaults.push_back(attribute(field.text()));
      else if (tag == 13)
        function.overload = field.text();
    });
    return function;
  }

  NodeMessage node(StringRef message) {
    NodeMessage node;
    node.number = ++nodes;
    forEachField(message, [&](int tag, Field &field) {
      if (tag == 1 || tag == 2)
        (tag == 1 ? node.inputs : node.outputs).push_back(field.text());
      else if (tag == 3)
        node.name = field.text();
      else if (tag == 4)
        node.op = field.text();
      else if (tag == 5)
        node.attributes.push_back(attribute(field.text()));
      else if (tag == 7)
        node.domain = canonicalDomain(field.text());
      else if (tag == 8)
        node.overload = field.text();
    });
    return node;
  }

  AttributeMessage attribute(StringRef message) {
    AttributeMessage attribute;
    forEachField(message, [&](int tag, Field &field) {
      if (tag == 1)
        attribute.name = field.text();
      else if (tag == 2 || tag == 7)
        field.appendTo(attribute.reals);
      else if (tag == 3 || tag == 8)
        field.appendTo(attribute.integers);
      else if (tag == 4 || tag == 9)
        attribute.texts.push_back(field.text());
      else if (tag == 5 || tag == 22)
        attribute.tensor = std::make_shared<TensorMessage>(
            (tag == 5 ? parseTensor : parseSparseTensor)(field.text()));
      else if (tag == 6)
        attribute.graph = std::make_shared<GraphMessage>(graph(field.text()));
      else if (tag == 20)
        attribute.kind = field.integer();
      else if (tag == 21)
        attribute.reference = field.text();
    });
    // Some writers leave out a value that is the default.
    if (attribute.kind == AttributeMessage::Real)
      attribute.reals.resize(1);
    else if (attribute.kind == AttributeMessage::Integer)
      attribute.integers.resize(1);
    else if (attribute.kind == AttributeMessage::Text)
      attribute.texts.resize(1);
    return attribute;
  }

  int depth = 0;
  unsigned nodes = 0;
};

} // namespace

std::string NodeMessage::describe() const {
  return printable(op) + " node " +
         (name.empty() ? std::to_string(number) : "'" + printable(name) + "'");
}

const FunctionMessage *ModelMessage::calleeOf(const NodeMessage &node) const {
  for (const FunctionMessage &function : functions)
    if (function.body.name == node.op && function.domain == node.domain &&
        function.overload == node.overload)
      return &function;
  return nullptr;
}

ModelMessage parseModel(StringRef bytes) {
  ops::refuseUnless(!bytes.starts_with("version https://git-lfs"),
                    "the file is a Git LFS pointer, not the model; run "
                    "'git lfs pull'");
  try {
    ModelMessage model = Parser().model(bytes);
    ops::refuseUnless(model.graph && !model.sets.empty(),
                      "the file lacks a graph or an operator set: it is cut "
                      "off, or is not an ONNX model");
    return model;
  } catch (const protozero::exception &) {
    ops::refuse(Field::damaged);
  }
}

unsigned bitsOfType(int64_t type) {
  constexpr unsigned bits[] = {0, 32, 8,  8,  16, 16, 32,  64, 0,
                               8, 16, 64, 32, 64, 64, 128, 16, 8,
                               8, 8,  8,  4,  4,  4,  8,   2,  2};
  return uint64_t(type) < std::size(bits) ? bits[type] : 0;
}

} // namespace tw::onnx
