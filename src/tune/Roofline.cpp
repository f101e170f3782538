#include "tune/Roofline.h"
#include "execute/Timing.h"
#include "reader/Reader.h"
#include "support/Diagnostics.h"
#include "target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

/// Enough independent registers to hide a multiply-add's latency.
constexpr int64_t chains = 12, iterations = 100000;

/// `pattern` once for each chain, whose number is `{0}`.
std::string perChain(const char *pattern, StringRef separator) {
  return llvm::join(
      llvm::map_range(
          llvm::seq(chains),
          [&](int64_t chain) {
            return llvm::formatv(/*Validate=*/false, pattern, chain).str();
          }),
      separator);
}

std::string multiplyAdds(int64_t lanes) {
  return llvm::formatv(
      R"(
!v = vector<{0}xf32>
!m = memref<{1}x{0}xf32>
func.func @main(%values: !m, %factor: f32) {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = arith.constant {2} : index
  %f = vector.broadcast %factor : f32 to !v
  {3}
  %last:{1} = scf.for %i = %zero to %count step %one iter_args({4}) -> ({5}) {{
    {6}
    scf.yield {7} : {5}
  }
  {8}
  return
})",
      lanes, chains, iterations,
      perChain("%row{0} = arith.constant {0} : index\n%first{0} = vector.load "
               "%values[%row{0}, %zero] : !m, !v",
               "\n"),
      perChain("%sum{0} = %first{0}", ", "), perChain("!v", ", "),
      perChain("%next{0} = vector.fma %f, %f, %sum{0} : !v", "\n"),
      perChain("%next{0}", ", "),
      perChain("vector.store %last#{0}, %values[%row{0}, %zero] : !m, !v",
               "\n"));
}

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
  int64_t lanes = target->vectorBytes / int64_t(sizeof(float));
  constexpr int64_t bytesPerElement = 4 * sizeof(float);
  int64_t elements =
      std::clamp<int64_t>(workingBytes, 16 << 10, 256 << 20) / bytesPerElement;

  double computing = 0, moving = 0;
  if (llvm::Error error = joinErrors(
          fastestSeconds(context, multiplyAdds(lanes), plain)
              .moveInto(computing),
          fastestSeconds(context, llvm::formatv(stream, elements), plain)
              .moveInto(moving)))
    return error;
  return Roofline{2.0 * chains * lanes * iterations * target->threads /
                      computing,
                  double(elements * bytesPerElement) / moving, target->threads};
}

} // namespace tw
