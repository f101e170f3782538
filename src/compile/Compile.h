/// The whole pipeline, from a verified module to native code.
#pragma once

#include "link/Image.h"
#include "mlir/IR/BuiltinOps.h"
#include "rewrite/Instruments.h"
#include "schedule/Decisions.h"
#include "schedule/Report.h"
#include "support/Mlir.h"
#include "support/Signature.h"
#include "target/Costs.h"
#include <functional>
#include <set>

namespace tw {

enum class Emit { Mlir, Llvm, Assembly, Object, Library };

struct CompileOptions {
  /// Empty picks the default entry.
  std::string entry;
  /// The NAME in `NAME_ENTRY`.
  std::string name = "model";
  /// Empty means this machine's.
  std::string cpu, triple;
  /// The threads to schedule for, and the library's default. 0 means
  /// `TILEWRIGHT_NUM_THREADS`, else the cores that the process may use.
  int threads = 0;
  /// A mode of `--winograd`.
  std::string winograd = "auto";
  /// `exact`, or `int8` or `int4` to round the constant factors of products.
  std::string weights = "exact";
  /// The vector width to schedule for, in f32 lanes. 0 means the CPU's own.
  int lanes = 0;
  /// This machine's, if they have been measured. They change no result's bits.
  std::optional<Bandwidths> bandwidths;
  /// False where the tiles are for loops that compute each halo afresh.
  bool slidesTiles = true;
  /// Choices that replace the scheduler's.
  Decisions decisions;
  /// Unless empty, the shape of every argument, which the code is made for.
  std::vector<std::vector<int64_t>> shapes;
  /// Sizes that the code may rely on, as `resolveSizes` reads them. Unlike
  /// `shapes`, they leave the signature dynamic.
  std::string sizes;
  /// Unless empty, the arguments' shapes at which the report counts work.
  std::vector<std::vector<int64_t>> reportedShapes;
  /// Whether C will call the code, and so must learn the extents of results
  /// before it does.
  bool isForC = false;
  /// Set for code that shares its weights with the other code of a process:
  /// the keys of the entries which that process has.
  std::optional<std::set<std::string>> lentWeights;
  Emit emit = Emit::Library;
  Instruments instruments;
  /// Told what is being done, and how much of it is done.
  std::function<void(StringRef phase, size_t done, size_t total)> progress;
};

/// Whether `CompileOptions::weights` may be `text`.
bool isWeightsChoice(StringRef text);

struct Compiled {
  Signature signature;
  /// Its code is the text or the bytes that `CompileOptions::emit` asked for.
  Image image;
  /// The C header that declares the library's functions.
  std::string header;
  Report report;
  /// Every choice that was made. Given back, they make the same code.
  Decisions decisions;
  /// What reading and compiling printed, where `Compiler::obtain` did both.
  std::string warnings;
};

/// Compiles `module`, which it uses up, after applying the transform script
/// in it and `schedule`, which may be null. Faults go to the context's
/// diagnostic handler.
FailureOr<Compiled> compile(ModuleOp module, const CompileOptions &options,
                            ModuleOp schedule = {});

} // namespace tw
