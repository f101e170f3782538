/// Lets files from earlier releases of MLIR open.
#pragma once

#include "support/Mlir.h"
#include <optional>
#include <string>

namespace tw {

/// `text` in today's spellings, with every line where it was. Gives nothing if
/// there is no old spelling in it.
std::optional<std::string> upgradeSpellings(StringRef text);

} // namespace tw
