set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Every C++ target is compiled alike, so that all of them share one precompiled header.
# LLVM's own code takes most of a compilation's time, so -O1 costs users little.
add_library(tw_settings INTERFACE)
target_compile_options(tw_settings INTERFACE -O1 -fPIC -Wall -Wextra -Wno-unused-parameter
  -Wno-missing-field-initializers "SHELL:-Xclang -fno-pch-timestamp")
target_compile_definitions(tw_settings INTERFACE TILEWRIGHT_VERSION="${PROJECT_VERSION}")
target_include_directories(tw_settings INTERFACE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
target_include_directories(tw_settings SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_link_options(tw_settings INTERFACE -fuse-ld=lld)
target_link_libraries(tw_settings INTERFACE ${TILEWRIGHT_MLIR_LIBRARIES})

option(TILEWRIGHT_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
if(TILEWRIGHT_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(tw_settings INTERFACE -O0 ${sanitizers})
  target_link_options(tw_settings INTERFACE ${sanitizers})
endif()

set(TILEWRIGHT_PRECOMPILED_HEADERS
  <mlir/Dialect/Affine/IR/AffineOps.h> <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Bufferization/IR/Bufferization.h> <mlir/Dialect/ControlFlow/IR/ControlFlowOps.h>
  <mlir/Dialect/Func/IR/FuncOps.h> <mlir/Dialect/LLVMIR/LLVMDialect.h>
  <mlir/Dialect/Linalg/IR/Linalg.h> <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h> <mlir/Dialect/SCF/IR/SCF.h> <mlir/Dialect/Tensor/IR/Tensor.h>
  <mlir/Dialect/Vector/IR/VectorOps.h> <mlir/IR/BuiltinOps.h> <mlir/Pass/PassManager.h>
  <llvm/ADT/TypeSwitch.h> <functional> <map> <memory> <optional> <set> <string> <vector>)

# Gives `target` the project's settings, the compiler library and the precompiled header.
function(tilewright_use_core target)
  target_link_libraries(${target} PRIVATE tw_core)
  target_precompile_headers(${target} REUSE_FROM tw_core)
endfunction()
