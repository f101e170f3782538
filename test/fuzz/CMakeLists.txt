# Each fuzzer builds only the files that it tests. `make fuzz` runs them.
set(src ${PROJECT_SOURCE_DIR}/src)
set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
file(GLOB upgrader CONFIGURE_DEPENDS ${src}/reader/Upgrade*.cpp)

add_library(fuzzed STATIC EXCLUDE_FROM_ALL ${upgrader} ${src}/reader/Npy.cpp ${src}/reader/Source.cpp
  ${src}/support/Array.cpp ${src}/support/Diagnostics.cpp ${src}/support/Files.cpp
  ${src}/support/Limits.cpp)
target_compile_options(fuzzed PUBLIC ${flags})
target_link_options(fuzzed PUBLIC ${flags})
target_link_libraries(fuzzed PUBLIC tw_settings tw_machine)

add_executable(fuzz-npy EXCLUDE_FROM_ALL Npy.cpp)
add_executable(fuzz-upgrade EXCLUDE_FROM_ALL Upgrade.cpp)
file(GLOB_RECURSE importer CONFIGURE_DEPENDS ${src}/onnx/*.cpp ${src}/operators/*.cpp)
add_executable(fuzz-onnx EXCLUDE_FROM_ALL Onnx.cpp)
add_library(fuzzed-importer STATIC EXCLUDE_FROM_ALL ${importer} ${src}/reader/Entry.cpp
  ${src}/support/Types.cpp ${src}/symbolic/Index.cpp)
target_link_libraries(fuzzed-importer PUBLIC fuzzed)
# Optimising instrumented code takes far longer than it saves in a short run.
set_source_files_properties(${importer} PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(fuzz-onnx PRIVATE fuzzed-importer)
foreach(fuzzer fuzz-npy fuzz-onnx fuzz-upgrade)
  target_link_libraries(${fuzzer} PRIVATE fuzzed)
  set_target_properties(${fuzzer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
endforeach()
set_target_properties(fuzzed fuzzed-importer PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
