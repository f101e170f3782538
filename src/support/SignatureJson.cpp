#include "support/SignatureJson.h"

namespace tw {

namespace json = llvm::json;

json::Value toJSON(const ValueType &type) {
  return json::Object{{"kind", int(type.kind)},
                      {"element", type.element},
                      {"shape", type.shape},
                      {"name", type.name},
                      {"extentNames", type.extentNames}};
}

bool fromJSON(const json::Value &value, ValueType &type, json::Path path) {
  json::ObjectMapper object(value, path);
  int kind = 0;
  bool valid = object && object.map("kind", kind) &&
               object.map("element", type.element) &&
               object.map("shape", type.shape) &&
               object.mapOptional("name", type.name) &&
               object.mapOptional("extentNames", type.extentNames);
  type.kind = ValueType::Kind(kind);
  return valid;
}

json::Value toJSON(const Signature &signature) {
  json::Object metadata;
  for (const auto &[key, text] : signature.metadata)
    metadata[key] = text;
  return json::Object{{"entry", json::fixUTF8(signature.entry)},
                      {"arguments", signature.arguments},
                      {"results", signature.results},
                      {"hasState", signature.hasState},
                      {"metadata", std::move(metadata)}};
}

bool fromJSON(const json::Value &value, Signature &signature, json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("entry", signature.entry) &&
         object.map("arguments", signature.arguments) &&
         object.map("results", signature.results) &&
         object.map("hasState", signature.hasState) &&
         object.mapOptional("metadata", signature.metadata);
}

} // namespace tw
