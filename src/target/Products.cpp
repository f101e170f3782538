#include "target/Products.h"

namespace tw {
namespace {

using Names = std::array<StringLiteral, 3>;

constexpr Names vnni = {"+avxvnni +avx512vnni,+avx512vl",
                        "+avxvnni +avx512vnni,+avx512vl", "+avx512vnni"};
constexpr Names vpdpwssd = {"x86.avx512.vpdpwssd.128",
                            "x86.avx512.vpdpwssd.256",
                            "x86.avx512.vpdpwssd.512"};
constexpr Names integerVectors = {"+sse2", "+avx2", "+avx512bw"};
constexpr Names pmaddwd = {"x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd",
                           "x86.avx512.pmaddw.d.512"};

// `pmaddubsw` leans on the first row.
constexpr ProductInstruction table[] = {
    {"pmaddwd", integerVectors, pmaddwd, 2, true, 16, false, 1.2},
    {"pmaddwd", integerVectors, pmaddwd, 2, true, 8, false, 1.3},
    {"pmaddubsw",
     {"+ssse3", "+avx2", "+avx512bw"},
     {"x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw",
      "x86.avx512.pmaddubs.w.512"},
     4,
     false,
     8,
     false,
     2,
     /*saturates=*/true},
    {"vpdpwssd", vnni, vpdpwssd, 2, true, 16, true, 1},
    {"vpdpbusd",
     vnni,
     {"x86.avx512.vpdpbusd.128", "x86.avx512.vpdpbusd.256",
      "x86.avx512.vpdpbusd.512"},
     4,
     false,
     8,
     true,
     1},
    {"sdot",
     {"+dotprod", "", ""},
     {"aarch64.neon.sdot", "", ""},
     4,
     true,
     8,
     true,
     1},
    {"usdot",
     {"+i8mm", "", ""},
     {"aarch64.neon.usdot", "", ""},
     4,
     false,
     8,
     true,
     1},
};

} // namespace

ArrayRef<ProductInstruction> productInstructions() { return table; }

} // namespace tw
