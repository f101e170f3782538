# Links everything so that it runs on glibc 2.28, with the static libraries that
# scripts/make-portable-prefix fetched. Compiling is unchanged, so the ordinary build's objects serve.
set(prefix ${TILEWRIGHT_PORTABLE_PREFIX})
file(GLOB gcc ${prefix}/lib/gcc/x86_64-conda-linux-gnu/*)
file(GLOB archives ${prefix}/lib/libMLIR*.a ${prefix}/lib/libLLVM*.a)
if(NOT gcc OR NOT archives)
  message(FATAL_ERROR "${prefix} was not made by scripts/make-portable-prefix.")
endif()

add_library(tw_old_glibc STATIC ${CMAKE_CURRENT_LIST_DIR}/OldGlibc.c)
set_target_properties(tw_old_glibc PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
set(TILEWRIGHT_SYSTEM_LIBRARIES tw_old_glibc pthread dl rt)
set(TILEWRIGHT_MLIR_LIBRARIES ${archives} ${prefix}/lib/libz.a ${prefix}/lib/libzstd.a
  ${TILEWRIGHT_SYSTEM_LIBRARIES})
set(TILEWRIGHT_LLD_LIBRARIES ${prefix}/lib/liblldELF.a ${prefix}/lib/liblldCommon.a)
# Hidden, they cannot clash with another LLVM in the host.
add_link_options(-fuse-ld=lld --sysroot=${prefix}/x86_64-conda-linux-gnu/sysroot --gcc-install-dir=${gcc}
  -static-libstdc++ LINKER:--exclude-libs,ALL,--gc-sections,--icf=safe,--as-needed,--strip-all)
