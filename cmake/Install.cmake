# The library behind include/tilewright, and the package that find_package(Tilewright) loads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(exports ${PROJECT_SOURCE_DIR}/src/api/exports.map)
# It compiles by starting the command, which it finds from where it lies itself.
file(RELATIVE_PATH installed ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/api/Child.cpp TARGET_DIRECTORY tw_core
  PROPERTY COMPILE_DEFINITIONS TILEWRIGHT_BIN_FROM_LIB="${installed}")
add_library(tilewright-library SHARED $<FILTER:$<TARGET_OBJECTS:tw_core>,INCLUDE,/api/[^/]*$>)
add_dependencies(tilewright-library tilewright)
target_link_libraries(tilewright-library PRIVATE tw_core)
target_link_options(tilewright-library PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs)
target_include_directories(tilewright-library INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(tilewright-library INTERFACE cxx_std_17)
set_target_properties(tilewright-library PROPERTIES
  OUTPUT_NAME tilewright EXPORT_NAME Tilewright LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
if(SKBUILD)
  return()
endif()

set_target_properties(tilewright-library tilewright tilewright-opt PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Tilewright)
install(TARGETS tilewright-library tilewright tilewright-opt EXPORT Tilewright)
install(TARGETS TilewrightPlugin DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/tilewright TYPE INCLUDE)
install(EXPORT Tilewright NAMESPACE Tilewright:: FILE TilewrightTargets.cmake DESTINATION ${package})
write_basic_package_version_file(TilewrightConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/TilewrightConfig.cmake ${PROJECT_BINARY_DIR}/TilewrightConfigVersion.cmake
  DESTINATION ${package})
