cmake_minimum_required(VERSION 3.25)
include(cmake/Toolchain.cmake)
project(Tilewright VERSION 0.1.0 LANGUAGES C CXX)

option(TILEWRIGHT_BUILD_TESTS "Build the tests" ON)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(runtime)
add_subdirectory(src)
add_subdirectory(tools)
if(TILEWRIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
