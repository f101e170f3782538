/// The sizes that a user gives for a program's dynamic extents.
#pragma once

#include "support/Signature.h"
#include "symbolic/Index.h"
#include "llvm/Support/Error.h"

namespace tw {

/// Per argument and dimension.
using ShapeRanges = std::vector<std::vector<Bounds>>;

/// `text` is a list of shapes with commas between, such as `8x1..128x?`. Each
/// is for the next dynamic argument, or follows `NAME=`, which names an
/// argument, by its number too, or an extent. One lone extent is for every `?`.
llvm::Expected<ShapeRanges> resolveSizes(StringRef text,
                                         const Signature &signature);

/// Whether `text` has that form.
bool isListOfSizes(StringRef text);

} // namespace tw
