#include "schedule/SavedSchedule.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/InterleavedRange.h"
#include "llvm/Support/Path.h"

namespace tw {
namespace {

constexpr StringLiteral attributeName = "tilewright.schedule";
constexpr int64_t formatVersion = 1;

std::string quote(StringRef text) {
  std::string quoted;
  llvm::raw_string_ostream out(quoted);
  llvm::printEscapedString(text, out);
  return '"' + quoted + '"';
}

void printKernel(raw_ostream &out, const KernelReport &kernel,
                 const KernelDecision &decision) {
  out << "\n    // " << kernel.algorithm;
  if (!kernel.ops.empty())
    out << " at "
        << printable(llvm::sys::path::filename(kernel.ops.back().location));
  out << "; loops [";
  llvm::interleaveComma(kernel.extents, out, [&](int64_t extent) {
    out << (extent < 0 ? "?" : std::to_string(extent));
  });
  out << "], fastest in multiples of "
      << llvm::interleaved_array(kernel.granules) << "\n    "
      << quote(kernel.name)
      << " = {tile_sizes = " << llvm::interleaved_array(decision.tileSizes)
      << ", order = " << llvm::interleaved_array(decision.order) << ", fuse = ["
      << llvm::join(llvm::map_range(decision.fused, quote), ", ") << "]}";
}

class ScheduleReader {
public:
  explicit ScheduleReader(Location loc) : loc(loc) {}

  LogicalResult read(Attribute attribute, Decisions &decisions) {
    auto fields = dyn_cast<DictionaryAttr>(attribute);
    int64_t version = 0;
    if (!fields || !fields.get("version"))
      return emitError(loc)
             << "a saved schedule is a dictionary with a version";
    if (failed(read(fields.get("version"), "version", version)))
      return failure();
    if (version != formatVersion)
      return emitError(loc) << "the schedule has version " << version
                            << ", and this Tilewright reads " << formatVersion;
    for (NamedAttribute field : fields) {
      StringRef key = field.getName();
      if (key != "version" &&
          failed(
              key == "winograd"
                  ? read(field.getValue(), key, decisions.winograd)
              : key == "kernels"
                  ? read(field.getValue(), key, decisions.kernels)
              : key == "registers"
                  ? read(field.getValue(), key, decisions.registers)
                  : unknown(key, "version, winograd, registers and kernels")))
        return failure();
    }
    return success();
  }

private:
  LogicalResult expected(const Twine &path, StringRef what) {
    return emitError(loc) << "in the schedule, '" << path << "' takes " << what;
  }

  LogicalResult unknown(const Twine &path, StringRef known) {
    return emitError(loc) << "the schedule has an unknown field '" << path
                          << "'; the fields there are " << known;
  }

  template <std::integral T>
  LogicalResult read(Attribute attribute, const Twine &path, T &value) {
    auto number = dyn_cast<IntegerAttr>(attribute);
    if (!number || number.getValue().isNegative() ||
        !number.getValue().isIntN(31))
      return expected(path, "whole numbers from 0 to 2147483647");
    value = number.getValue().getZExtValue();
    return success();
  }

  LogicalResult read(Attribute attribute, const Twine &path,
                     std::string &value) {
    auto text = dyn_cast<StringAttr>(attribute);
    if (!text)
      return expected(path, "names in quotes");
    value = text.str();
    return success();
  }

  template <typename T>
  LogicalResult read(Attribute attribute, const Twine &path,
                     std::vector<T> &values) {
    auto list = dyn_cast<ArrayAttr>(attribute);
    if (!list)
      return expected(path, "a list in brackets");
    return success(llvm::all_of(list, [&](Attribute each) {
      return succeeded(read(each, path, values.emplace_back()));
    }));
  }

  template <typename T>
  LogicalResult read(Attribute attribute, const Twine &path,
                     std::map<std::string, T> &values) {
    auto entries = dyn_cast<DictionaryAttr>(attribute);
    if (!entries)
      return expected(path, "a dictionary in braces");
    return success(llvm::all_of(entries, [&](NamedAttribute entry) {
      std::string name = entry.getName().str();
      return succeeded(read(entry.getValue(), path + "." + name, values[name]));
    }));
  }

  LogicalResult read(Attribute attribute, const Twine &path,
                     KernelDecision &kernel) {
    auto fields = dyn_cast<DictionaryAttr>(attribute);
    if (!fields)
      return expected(path, "a dictionary in braces");
    return success(llvm::all_of(fields, [&](NamedAttribute field) {
      StringRef key = field.getName();
      std::string inner = (path + "." + key).str();
      Attribute value = field.getValue();
      return succeeded(
          key == "tile_sizes" ? read(value, inner, kernel.tileSizes)
          : key == "order"    ? read(value, inner, kernel.order)
          : key == "fuse"     ? read(value, inner, kernel.fused)
                              : unknown(inner, "tile_sizes, order and fuse"));
    }));
  }

  LogicalResult read(Attribute attribute, const Twine &path,
                     RegisterDecision &registers) {
    auto fields = dyn_cast<DictionaryAttr>(attribute);
    if (!fields)
      return expected(path, "a dictionary in braces");
    return success(llvm::all_of(fields, [&](NamedAttribute field) {
      StringRef key = field.getName();
      std::string inner = (path + "." + key).str();
      Attribute value = field.getValue();
      return succeeded(key == "loop" ? read(value, inner, registers.vectorLoop)
                       : key == "rows" ? read(value, inner, registers.rows)
                       : key == "vectors"
                           ? read(value, inner, registers.vectors)
                           : unknown(inner, "loop, rows and vectors"));
    }));
  }

  Location loc;
};

} // namespace

std::string printSavedSchedule(const Decisions &decisions,
                               const Report &report) {
  std::string text;
  llvm::raw_string_ostream out(text);
  out << "// A schedule for " << printable(report.entry) << " on " << report.cpu
      << ", to be replayed with --schedule.\n"
      << "// A tile size of 0 leaves a loop whole. Tilewright chooses for any "
         "layer or kernel left out.\n"
      << "module attributes {" << attributeName
      << " = {\n  version = " << formatVersion << ",\n  winograd = {";
  llvm::ListSeparator layers(","), kernels(",");
  for (const auto &[name, variant] : decisions.winograd)
    out << layers << "\n    " << quote(name) << " = " << quote(variant);
  if (!decisions.registers.empty())
    out << "\n  },\n  registers = {";
  for (llvm::ListSeparator products(",");
       const auto &[name, block] : decisions.registers)
    out << products << "\n    " << quote(name)
        << " = {loop = " << block.vectorLoop << ", rows = " << block.rows
        << ", vectors = " << block.vectors << "}";
  out << "\n  },\n  kernels = {";
  std::map<std::string, KernelDecision> unprinted = decisions.kernels;
  for (const KernelReport &kernel : report.kernels)
    if (auto decision = unprinted.extract(kernel.name))
      printKernel(out << kernels, kernel, decision.mapped());
  out << "\n  }\n}} {}\n";
  return text;
}

LogicalResult takeSavedSchedule(OwningOpRef<ModuleOp> &schedule,
                                Decisions &decisions) {
  Attribute saved = (*schedule)->getAttr(attributeName);
  if (!saved)
    return success();
  if (!schedule->getBody()->empty())
    return emitError(schedule->getLoc())
           << "a saved schedule holds no ops; put a transform script in the "
              "program's own file";
  LogicalResult result =
      ScheduleReader(schedule->getLoc()).read(saved, decisions);
  schedule = nullptr;
  return result;
}

void warnOfUnusedDecisions(Location file, const Decisions &given,
                           const Decisions &made) {
  for (const std::string &name : llvm::make_first_range(given.winograd))
    if (!made.winograd.contains(name))
      emitWarning(file) << "the program has no convolution '" << name << "'";
  for (const std::string &name : llvm::make_first_range(given.registers))
    if (!made.registers.contains(name))
      emitWarning(file) << "the program has no product '" << name << "'";
  for (const auto &[name, wanted] : given.kernels) {
    auto kernel = made.kernels.find(name);
    if (kernel == made.kernels.end()) {
      emitWarning(file) << "no kernel has the root '" << name
                        << "'; 'tilewright explain' lists the kernels";
      continue;
    }
    for (const std::string &producer : wanted.fused)
      if (!llvm::is_contained(kernel->second.fused, producer))
        emitWarning(file) << "'" << name << "' has no producer '" << producer
                          << "' that can be fused";
  }
}

} // namespace tw
