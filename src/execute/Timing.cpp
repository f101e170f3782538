#include "execute/Timing.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"
#include <chrono>

namespace tw {
namespace {

double now() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

double quantile(std::vector<double> samples, double share) {
  auto chosen = samples.begin() + std::lround(share * (samples.size() - 1));
  std::nth_element(samples.begin(), chosen, samples.end());
  return *chosen;
}

struct Sampler {
  /// Times batches of calls until `seconds` have passed and there are `least`
  /// samples, and hands each batch's seconds per call to `record`.
  llvm::Error run(double seconds, int least,
                  function_ref<void(double)> record) {
    for (double end = now() + seconds; least > 0 || now() < end;
         least -= least > 0) {
      // A program that accumulates into a buffer would drift to infinities.
      for (const auto &[original, working] : buffers)
        llvm::copy(original.bytes(), working.data());
      double start = now();
      for (int done = 0; done < batch; ++done)
        if (llvm::Error error = call.run())
          return error;
      record((now() - start) / batch);
    }
    return llvm::Error::success();
  }

  Call call;
  std::vector<std::pair<Array, Array>> buffers;
  int batch = 1;
};

llvm::Expected<Sampler> makeSampler(const Executable &executable,
                                    std::vector<Array> arguments) {
  std::vector<std::pair<Array, Array>> buffers;
  for (auto [type, array] :
       llvm::zip(executable.signature().arguments, arguments)) {
    if (type.kind != ValueType::Kind::Buffer)
      continue;
    llvm::Expected<Array> working = array.clone();
    if (!working)
      return working.takeError();
    buffers.emplace_back(std::exchange(array, *working), *working);
  }
  llvm::Expected<Call> call = executable.bind(arguments);
  if (!call)
    return call.takeError();
  return Sampler{std::move(*call), std::move(buffers)};
}

} // namespace

llvm::Expected<Timing> measure(const Executable &executable,
                               ArrayRef<Array> arguments, double seconds,
                               size_t kernels) {
  llvm::Expected<Sampler> sampler = makeSampler(executable, arguments);
  if (!sampler)
    return sampler.takeError();
  double warm = 0;
  if (llvm::Error error =
          sampler->run(seconds / 10, 1, [&](double each) { warm = each; }))
    return error;
  // The clock's own cost must not show. Buffers are restored for every call.
  constexpr double shortestSample = 20e-6;
  if (sampler->buffers.empty())
    sampler->batch = 1 + int(shortestSample / std::max(warm, 1e-8));

  std::vector<double> samples;
  if (llvm::Error error = sampler->run(
          seconds, 3, [&](double each) { samples.push_back(each); }))
    return error;
  Timing timing{quantile(samples, 0.5), quantile(samples, 0),
                quantile(samples, 0.25), quantile(samples, 0.75),
                int64_t(samples.size()) * sampler->batch};
  if (kernels == 0)
    return timing;

  std::vector<double> spent(kernels);
  std::vector<std::vector<double>> kernelSamples(kernels);
  executable.library().profileInto(spent.data());
  llvm::scope_exit stop([&] { executable.library().profileInto(nullptr); });
  if (llvm::Error error = sampler->run(seconds / 4, 3, [&](double) {
        for (auto [total, each] : llvm::zip_equal(spent, kernelSamples))
          each.push_back(std::exchange(total, 0) / sampler->batch);
      }))
    return error;
  for (const std::vector<double> &each : kernelSamples)
    timing.kernels.push_back(quantile(each, 0.5));
  return timing;
}

std::string formatSeconds(double seconds) {
  int step = 0;
  for (; seconds < 1 && step < 3; ++step)
    seconds *= 1000;
  constexpr const char *units[] = {"s", "ms", "us", "ns"};
  return llvm::formatv(seconds < 10 ? "{0:F2} {1}" : "{0:F1} {1}", seconds,
                       units[step]);
}

} // namespace tw
