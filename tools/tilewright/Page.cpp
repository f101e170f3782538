// The page of `explain --html`.
#include "Explanation.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw {
namespace {

using llvm::formatv;

constexpr const char *head = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 960px; margin: 2em auto; padding: 0 1em }
h1, h2, h3 { font-weight: 600; margin: 1.2em 0 .3em } h3 { font-size: 1em }
pre { margin: 0; padding: .6em 0; background: #8881; overflow-x: auto; font-size: 13px }
h3:target { background: #f5a62355 }
svg { width: 100%; font-size: 13px } text { fill: currentColor } a:hover text { text-decoration: underline }
.end { text-anchor: end } .middle { text-anchor: middle } .faint { opacity: .65 }
.edge { fill: none; stroke: #888; stroke-width: 1.5 } .grid { stroke: #8883 } .track { fill: #8882 }
.roof { fill: none; stroke: currentColor; stroke-width: 2 }
.compute { fill: #2b7bba; color: #2b7bba } .memory { fill: #d9822b; color: #d9822b }
</style>
)";

std::string escaped(StringRef text) {
  std::string html;
  llvm::raw_string_ostream out(html);
  llvm::printHTMLEscaped(text, out);
  return html;
}

/// On one line, and cut to fit its column.
std::string label(StringRef text, size_t width = SIZE_MAX) {
  std::string line = printable(text);
  return escaped(line.size() > width ? line.substr(0, width - 3) + "..."
                                     : line);
}

class Page {
public:
  Page(const Report &report, const Timing &timing, const Roofline &roofline,
       raw_ostream &out)
      : kernels(report.kernels), seconds(timing.kernels), roofline(roofline),
        out(out) {}

  /// A row per kernel, in the order of running, with an arc from each producer.
  void drawGraph() {
    constexpr int rowHeight = 26, nodeX = 70;
    auto rowY = [](size_t index) { return 40 + rowHeight * index; };
    out << formatv(
        "<svg id='graph' viewBox='0 0 960 {0}'><g class='faint'>"
        "<text x='84' y='16'>kernel</text><text x='300' y='16'>algorithm</text>"
        "<text x='570' y='16'>time</text><text x='790' y='16'>share of the "
        "roofline</text></g>\n",
        rowY(kernels.size()));
    for (auto [index, kernel] : llvm::enumerate(kernels))
      for (unsigned producer : kernel.producers)
        out << formatv(
            "<path class='edge' d='M{0} {1}C{2} {1} {2} {3} {0} {3}'/>\n",
            nodeX, rowY(producer),
            nodeX - std::min(12 * int(index - producer - 1), 84), rowY(index));

    double longest = std::max(*llvm::max_element(seconds), 1e-12);
    for (auto [index, kernel, time] : llvm::enumerate(kernels, seconds)) {
      out << formatv(
          "<a href='#kernel{0}' transform='translate(0 {1})'><circle "
          "class='{2}' cx='{3}' r='5'/>"
          "<text x='84' y='4'>{0} {4}</text><text x='300' y='4'>{5}</text>"
          "<rect class='{2}' x='570' y='-7' width='{6:F1}' height='14'/>"
          "<text class='end' x='770' y='4'>{7}</text>",
          index, rowY(index), boundOf(kernel), nodeX, label(kernel.name, 26),
          label(kernel.algorithm, 38), 130 * time / longest,
          formatSeconds(time));
      if (double least = roofline.leastSeconds(kernel); least > 0 && time > 0)
        out << formatv(
            "<rect class='track' x='790' y='-7' width='120' height='14'/>"
            "<rect class='{0}' x='790' y='-7' width='{1:F1}' height='14'/>"
            "<text class='end' x='958' y='4'>{2:P0}</text>",
            boundOf(kernel), 120 * std::min(least / time, 1.0), least / time);
      out << "</a>\n";
    }
    out << "</svg>\n";
  }

  /// Speed against operations per byte, both in powers of two.
  void drawRoofline() {
    double peak = roofline.flopsPerSecond / 1e9,
           ridge = roofline.flopsPerSecond / roofline.bytesPerSecond;
    constexpr int left = -4, right = 10, octaves = 8;
    int top = int(std::ceil(std::log2(peak * 1.1)));
    auto x = [&](double intensity) {
      return 70 + 870 *
                      (std::clamp<double>(std::log2(intensity), left, right) -
                       left) /
                      (right - left);
    };
    auto y = [&](double rate) {
      return 24 + 280 * std::clamp<double>(top - std::log2(rate), 0, octaves) /
                      octaves;
    };

    out << "<svg id='roofline' viewBox='0 0 960 350'><text class='faint' "
           "y='12'>GFLOP/s</text>"
           "<text class='middle faint' x='505' y='345'>operations executed per "
           "byte moved</text>\n";
    for (int power = left; power <= right; power += 2)
      out << formatv("<path class='grid' d='M{0:F1} 24V304'/><text "
                     "class='middle faint' x='{0:F1}' y='322'>{1}</text>\n",
                     x(std::exp2(power)), powerOfTwo(power));
    for (int power = top - octaves; power <= top; ++power)
      out << formatv("<path class='grid' d='M70 {0:F1}H940'/><text class='end "
                     "faint' x='62' y='{0:F1}' dy='4'>{1}</text>\n",
                     y(std::exp2(power)), powerOfTwo(power));
    double first =
        std::max(std::exp2(left), std::exp2(top - octaves) * ridge / peak);
    out << formatv(
        "<path class='roof' d='M{0:F1} {1:F1}L{2:F1} {3:F1}H940'/>\n", x(first),
        y(peak * first / ridge), x(ridge), y(peak));

    double total = llvm::sum_of(seconds);
    for (auto [index, kernel, time] : llvm::enumerate(kernels, seconds))
      if (kernel.executedFlops > 0 && kernel.bytes > 0 && time > 0)
        out << formatv("<a href='#kernel{0}'><circle class='{1}' opacity='.7' "
                       "cx='{2:F1}' cy='{3:F1}' r='{4:F1}'>"
                       "<title>{5}: {6}</title></circle></a>\n",
                       index, boundOf(kernel),
                       x(kernel.executedFlops / kernel.bytes),
                       y(kernel.executedFlops / time / 1e9),
                       3 + 10 * std::sqrt(time / total), label(kernel.name),
                       formatSeconds(time));
    out << "</svg>\n";
  }

private:
  static std::string powerOfTwo(int power) {
    return (power < 0 ? "1/" : "") +
           std::to_string(int64_t(1) << std::abs(power));
  }

  StringRef boundOf(const KernelReport &kernel) const {
    return kernel.executedFlops / roofline.flopsPerSecond >
                   kernel.bytes / roofline.bytesPerSecond
               ? "compute"
               : "memory";
  }

  ArrayRef<KernelReport> kernels;
  ArrayRef<double> seconds;
  const Roofline &roofline;
  raw_ostream &out;
};

} // namespace

std::string makePage(StringRef file, const Compiled &compiled,
                     const Timing &timing, const Roofline &roofline) {
  const Report &report = compiled.report;
  std::string html = head;
  llvm::raw_string_ostream out(html);
  out << formatv("<title>{0}</title><h1>{0}: {1} a call</h1>\n<p>{2}.</p>\n",
                 label(file), formatSeconds(timing.median),
                 escaped(describeProgram(compiled)));
  if (report.kernels.empty())
    return html;

  Page page(report, timing, roofline, out);
  out << "<h2>Kernels</h2><p>In the order in which they run, each joined to "
         "those that it reads. "
         "Colour tells whether <b class='compute'>arithmetic</b> or <b "
         "class='memory'>memory</b> "
         "sets the limit.</p>\n";
  page.drawGraph();
  out << formatv("<h2>Roofline</h2><p>Measured on {0} thread{1}: {2:F0} "
                 "GFLOP/s in f32, and {3:F0} GB/s "
                 "through as much memory as this program uses. A kernel whose "
                 "data is in a nearer cache can "
                 "pass the line. Larger dots take more of the time.</p>\n",
                 roofline.threads, roofline.threads == 1 ? "" : "s",
                 roofline.flopsPerSecond / 1e9, roofline.bytesPerSecond / 1e9);
  page.drawRoofline();
  out << "<h2>Decisions</h2>\n";
  for (auto [index, kernel] : llvm::enumerate(report.kernels))
    out << formatv("<h3 id='kernel{0}'>{0} {1}: {2}</h3><pre>{3}</pre>\n",
                   index, label(kernel.name), label(kernel.algorithm),
                   escaped(describeKernel(report, kernel)));
  return html;
}

} // namespace tw
