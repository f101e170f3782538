# `make sanitize` runs this.
set(runtime ${PROJECT_SOURCE_DIR}/runtime)
add_executable(thread-races EXCLUDE_FROM_ALL Races.c ${runtime}/Call.c ${runtime}/Cpu.c
  ${runtime}/Heap.c ${runtime}/Machine.c ${runtime}/Pool.c ${runtime}/Threads.c)
target_include_directories(thread-races PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(thread-races PRIVATE _GNU_SOURCE)
target_compile_options(thread-races PRIVATE -g -O1 -fsanitize=thread)
target_link_options(thread-races PRIVATE -fsanitize=thread --rtlib=compiler-rt --unwindlib=libgcc)
set_target_properties(thread-races PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test
  EXPORT_COMPILE_COMMANDS OFF)
