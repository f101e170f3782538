#include "compile/Stored.h"
#include "support/SignatureJson.h"
#include "target/Target.h"

namespace tw {
namespace {

namespace json = llvm::json;

std::string checksum(StringRef description, StringRef code,
                     const SharedBytes &weights) {
  return digestOf(digestOf(description) + digestOf(code) + weights.digest());
}

} // namespace

static json::Value toJSON(const WeightEntry &entry) {
  return json::Object{
      {"key", entry.key}, {"offset", entry.offset}, {"bytes", entry.bytes}};
}

static bool fromJSON(const json::Value &value, WeightEntry &entry,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("key", entry.key) &&
         object.map("offset", entry.offset) && object.map("bytes", entry.bytes);
}

std::string storedHead(const Compiled &compiled) {
  const Image &image = compiled.image;
  json::Object fields{{"signature", compiled.signature},
                      {"header", json::fixUTF8(compiled.header)},
                      {"warnings", json::fixUTF8(compiled.warnings)},
                      {"arena", compiled.report.arenaBytes},
                      {"code", image.code.size()}};
  if (!image.entries.empty())
    fields["entries"] = image.entries;
  std::string description;
  llvm::raw_string_ostream(description) << json::Value(std::move(fields));
  size_t bytes =
      digestOf("").size() + description.size() + image.code.size() + 2;
  description.append(llvm::alignTo(bytes, Target::cacheLineBytes) - bytes, ' ');
  return checksum(description, image.code, image.weights) + "\n" + description +
         "\n" + image.code;
}

std::optional<Compiled> readStored(const SharedBytes &bytes) {
  auto [sum, rest] = bytes.view.split('\n');
  auto [description, image] = rest.split('\n');
  auto value = llvm::expectedToOptional(json::parse(description));
  if (!value)
    return std::nullopt;
  Compiled compiled;
  uint64_t codeBytes = 0;
  json::Path::Root root;
  json::ObjectMapper object(*value, root);
  if (!object || !object.map("signature", compiled.signature) ||
      !object.map("header", compiled.header) ||
      !object.map("warnings", compiled.warnings) ||
      !object.map("arena", compiled.report.arenaBytes) ||
      !object.mapOptional("entries", compiled.image.entries) ||
      !object.map("code", codeBytes))
    return std::nullopt;

  StringRef code = image.take_front(codeBytes);
  SharedBytes weights = bytes.slice(image.substr(codeBytes));
  if (sum != checksum(description, code, weights))
    return std::nullopt;
  if (!weights.owner ||
      uintptr_t(weights.view.data()) % Target::cacheLineBytes) {
    auto pages = llvm::expectedToOptional(allocatePages(weights.view.size()));
    if (!pages)
      return std::nullopt;
    llvm::copy(weights.view, (*pages)->getBufferStart());
    weights = SharedBytes(std::move(*pages));
  }
  compiled.image.code = code;
  compiled.image.weights = std::move(weights);
  return compiled;
}

} // namespace tw
