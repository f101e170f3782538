/// Compiles MLIR Linalg programs for this CPU and calls them. Nothing here
/// needs LLVM's headers.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

/// Every failure. The message is the diagnostic that the command would print.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The type of an argument or a result.
struct Type {
  static constexpr int64_t dynamic = -1;

  /// As MLIR spells it: `f32`, `bf16`, `i1` (a byte each), `index` (64 bits).
  std::string element;
  std::vector<int64_t> shape;
  /// Whether it is a memref, which a call may write to.
  bool isBuffer = false;
  /// What an ONNX model calls it, and each of its extents. Any may be empty.
  std::string name = {};
  std::vector<std::string> extentNames = {};
};

/// Dense row-major elements. A scalar has an empty shape.
struct Array {
  void *data = nullptr;
  std::string element;
  std::vector<int64_t> shape;
  /// Keeps a result's elements alive. Arguments need none.
  std::shared_ptr<void> owner = {};
};

struct Options {
  /// Empty picks the only public function, else `main`.
  std::string entry;
  /// The text of a transform script or of a saved schedule.
  std::string schedule;
  /// `auto`, `off`, `taps`, `strassen`, or a variant such as `F_4_3`.
  std::string winograd = "auto";
  /// 0 means `TILEWRIGHT_NUM_THREADS`, else the cores that the process may use.
  int threads = 0;
  /// Unless empty, the shape of every argument, which the code is made for.
  std::vector<std::vector<int64_t>> shapes;
  /// Sizes or ranges to make the code for, as `--shape` takes them:
  /// `batch=1,sequence=1..512`. Other sizes are then refused.
  std::string sizes = {};
  /// `int8` and `int4` let the compiler round the constant factors of products.
  std::string weights = "exact";
  /// Asked twenty times a second while compiling, on the calling thread. True
  /// ends the compilation with an `Error`.
  std::function<bool()> isCancelled = {};
  /// The functions of a process that have this hold equal weights only once,
  /// whatever their shapes. They give up the layouts that suit just one shape.
  bool sharesWeights = false;
  /// Bytes that follow the program's, and so need not be copied to join them.
  std::vector<std::string_view> appendix = {};
};

/// Compiled code. Copies share it, and any number of threads may call it.
class Function {
public:
  /// Returns the results, and writes to memref arguments in place.
  std::vector<Array> operator()(const std::vector<Array> &arguments) const;
  /// The same into the caller's arrays, which must have the results' types and
  /// shapes, and overlap nothing.
  void operator()(const std::vector<Array> &arguments,
                  const std::vector<Array> &results) const;

  const std::vector<Type> &arguments() const;
  const std::vector<Type> &results() const;
  /// What an ONNX model says of itself, such as its `producer_name`. The keys
  /// of its own properties start with `custom.`.
  const std::map<std::string, std::string> &metadata() const;
  /// What compiling had to say, a line each.
  const std::string &warnings() const;

  /// Whether the program has a global that it may write. Each compiled or
  /// loaded function has its own.
  bool hasState() const;

  /// Bytes for `load`.
  std::string save() const;
  /// Nothing where another version or another kind of CPU saved `bytes`. They
  /// hold machine code, so load only what you trust.
  static std::optional<Function> load(std::string_view bytes);

private:
  struct State;
  explicit Function(std::shared_ptr<const State> state)
      : state(std::move(state)) {}
  friend Function compile(std::string_view, const Options &, std::string_view);
  friend Function compileFile(const std::string &, const Options &);

  std::shared_ptr<const State> state;
};

/// `program` is MLIR or an ONNX model, which messages call `name`. The work
/// is done in a child process. The outcome is kept in the disk cache, and comes
/// from there the next time.
Function compile(std::string_view program, const Options &options = {},
                 std::string_view name = "<string>");
Function compileFile(const std::string &path, const Options &options = {});

std::string_view version();

} // namespace tilewright
