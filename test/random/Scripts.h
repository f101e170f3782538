/// Writes random transform scripts.
#pragma once

#include "Writer.h"

namespace tw::random {

/// A script for the program in `writer`, legal or not.
string writeScript(Writer &writer, bool withStockTransforms);

} // namespace tw::random
