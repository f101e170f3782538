# The runtime is compiled for each architecture that libraries can be made for, and its objects
# become bytes in the compiler, so that users need no toolchain.
set(flags -std=gnu11 -O2 -fPIC -fvisibility=hidden -fno-stack-protector -ffunction-sections
  -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter)
file(GLOB headers *.h)
set(table "")
set(images "")

function(embed architecture file)
  cmake_path(GET file FILENAME name)
  list(LENGTH images n)
  set(images ${images} ${file} PARENT_SCOPE)
  set(table "${table}
.section .rodata
architecture${n}: .asciz \"${architecture}\"
name${n}: .asciz \"${name}\"
begin${n}: .incbin \"${file}\"
end${n}:
.section .data.rel.ro
.quad architecture${n}, name${n}, begin${n}, end${n} - begin${n}" PARENT_SCOPE)
endfunction()

macro(build_runtime architecture)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${architecture})
  file(MAKE_DIRECTORY ${folder})
  set(clang ${TILEWRIGHT_CLANG} --target=${architecture}-linux-gnu)
  foreach(part Call Cpu Heap Machine Pool Threads Support)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${part}.c)
    add_custom_command(OUTPUT ${folder}/${part}.o DEPENDS ${source} ${headers}
      COMMAND ${clang} ${flags} ${ARGN} -c ${source} -o ${folder}/${part}.o)
    embed(${architecture} ${folder}/${part}.o)
  endforeach()
  # Empty stand-ins: all that the linker takes from them is the name to load.
  foreach(library libc.so.6 libm.so.6)
    add_custom_command(OUTPUT ${folder}/${library}
      COMMAND ${clang} -shared -nostdlib -fuse-ld=lld -Wl,-soname,${library} -xc /dev/null
              -o ${folder}/${library})
    embed(${architecture} ${folder}/${library})
  endforeach()
  execute_process(COMMAND ${clang} --rtlib=compiler-rt --print-libgcc-file-name
    OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE)
  # Debian has compiler-rt only for the machine's own architecture.
  if(NOT EXISTS ${builtins} AND NOT ${architecture} STREQUAL x86_64)
    execute_process(COMMAND ${clang} --rtlib=libgcc --print-libgcc-file-name
      OUTPUT_VARIABLE builtins OUTPUT_STRIP_TRAILING_WHITESPACE)
  endif()
  if(NOT EXISTS ${builtins})
    message(FATAL_ERROR
      "The compiler's helpers for ${architecture} are missing. scripts/install-packages installs them.")
  endif()
  embed(${architecture} ${builtins})
endmacro()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  build_runtime(aarch64 -mno-outline-atomics)
else()
  build_runtime(x86_64)
  if(EXISTS /usr/aarch64-linux-gnu/include/pthread.h)
    build_runtime(aarch64 -mno-outline-atomics -nostdlibinc -isystem /usr/aarch64-linux-gnu/include)
  endif()
endif()

set(assembly ${CMAKE_CURRENT_BINARY_DIR}/Images.s)
file(CONFIGURE OUTPUT ${assembly} CONTENT [[
.section .data.rel.ro
.balign 8
.globl twImages
.hidden twImages
twImages:@table@
.quad 0, 0, 0, 0
.section .note.GNU-stack, "", %progbits
]] @ONLY)
set(object ${CMAKE_CURRENT_BINARY_DIR}/Images.o)
add_custom_command(OUTPUT ${object} DEPENDS ${assembly} ${images}
  COMMAND ${TILEWRIGHT_CLANG} -c ${assembly} -o ${object})
add_library(tw_runtime_images STATIC ${object})
set_target_properties(tw_runtime_images PROPERTIES LINKER_LANGUAGE C)

# The compiler asks about the machine as its libraries do.
add_library(tw_machine STATIC Cpu.c Machine.c)
target_compile_options(tw_machine PRIVATE ${flags})
