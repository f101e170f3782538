# A project of its own, built against an installed Tilewright.
cmake_minimum_required(VERSION 3.25)
project(Product LANGUAGES C CXX)
find_package(Tilewright 0.1 REQUIRED)

tilewright_add_library(product product.mlir)
add_executable(ahead_of_time ahead_of_time.c)
target_link_libraries(ahead_of_time PRIVATE product)

add_executable(just_in_time JustInTime.cpp)
target_link_libraries(just_in_time PRIVATE Tilewright::Tilewright)
