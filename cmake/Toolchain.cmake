# Chooses the compilers before project() looks for any.
find_program(TILEWRIGHT_CLANG clang-22)
find_program(TILEWRIGHT_CLANGXX clang++-22)
find_program(TILEWRIGHT_LLVM_CONFIG llvm-config-22)
if(NOT TILEWRIGHT_CLANG OR NOT TILEWRIGHT_LLVM_CONFIG)
  message(FATAL_ERROR
    "Tilewright builds with Clang, LLVM and MLIR 22. scripts/install-packages installs them.")
endif()
if(NOT CMAKE_CXX_COMPILER)
  set(CMAKE_C_COMPILER ${TILEWRIGHT_CLANG})
  set(CMAKE_CXX_COMPILER ${TILEWRIGHT_CLANGXX})
endif()

find_program(TILEWRIGHT_CCACHE ccache)
if(TILEWRIGHT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER AND NOT DEFINED ENV{CMAKE_CXX_COMPILER_LAUNCHER})
  # Without these settings ccache skips every file that uses the precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${TILEWRIGHT_CCACHE})
endif()
