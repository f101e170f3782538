#include "driver/Roofline.h"
#include "driver/Timing.h"
#include "reader/Reader.h"
#include "support/Diagnostics.h"
#include "target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

/// Enough independent registers to hide a multiply-add's latency.
constexpr int64_t chains = 12, iterations = 100000;

constexpr const char *multiplyAdds = R"(
!v = vector<{0}xf32>
func.func @main(%values: memref<{0}xf32>, %factor: f32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %count = arith.constant {1} : index
  %first = vector.load %values[%c0] : memref<{0}xf32>, !v
  %f = vector.broadcast %factor : f32 to !v
  %last = scf.for %i = %c0 to %count step %c1 iter_args(%sum = %first) -> !v {{
    %next = vector.fma %f, %f, %sum : !v
    scf.yield %next : !v
  }
  vector.store %last, %values[%c0] : memref<{0}xf32>, !v
  return
})";

constexpr const char *stream = R"(
!t = tensor<{0}xf32>
func.func @main(%a: !t, %b: !t, %c: !t) -> !t {{
  %empty = tensor.empty() : !t
  %ab = linalg.add ins(%a, %b : !t, !t) outs(%empty : !t) -> !t
  %abc = linalg.add ins(%ab, %c : !t, !t) outs(%empty : !t) -> !t
  return %abc : !t
})";

llvm::Expected<double> fastestSeconds(MLIRContext &context,
                                      const std::string &program,
                                      const CompileOptions &options) {
  OwningOpRef<ModuleOp> module =
      readModuleString(context, program, "<roofline>");
  FailureOr<Compiled> compiled =
      module ? compile(*module, options) : FailureOr<Compiled>();
  if (failed(compiled))
    return makeError("cannot compile the programs that measure the roofline");
  std::vector<Array> arguments;
  for (const ValueType &type : compiled->signature.arguments) {
    if (llvm::Error error =
            Array::allocate({}, type.shape).moveInto(arguments.emplace_back()))
      return error;
    fillRandomly(arguments.back(), arguments.size());
  }
  auto executable = Executable::load(compiled->image, compiled->signature);
  if (!executable)
    return executable.takeError();
  llvm::Expected<Timing> timing = measure(*executable, arguments, 0.1);
  if (!timing)
    return timing.takeError();
  return timing->fastest;
}

} // namespace

llvm::Expected<Roofline> measureRoofline(MLIRContext &context,
                                         const CompileOptions &options,
                                         int64_t workingBytes) {
  llvm::Expected<Target> target =
      Target::describe("", options.cpu, options.threads);
  if (!target)
    return target.takeError();
  CompileOptions plain{.cpu = options.cpu, .threads = options.threads};
  int64_t lanes = chains * target->vectorBytes / int64_t(sizeof(float));
  constexpr int64_t bytesPerElement = 4 * sizeof(float);
  int64_t elements =
      std::clamp<int64_t>(workingBytes, 16 << 10, 256 << 20) / bytesPerElement;

  double computing = 0, moving = 0;
  if (llvm::Error error = joinErrors(
          fastestSeconds(context,
                         llvm::formatv(multiplyAdds, lanes, iterations), plain)
              .moveInto(computing),
          fastestSeconds(context, llvm::formatv(stream, elements), plain)
              .moveInto(moving)))
    return error;
  return Roofline{2.0 * lanes * iterations * target->threads / computing,
                  double(elements * bytesPerElement) / moving, target->threads};
}

} // namespace tw
