# usage: cmake -DLIST=file -DVERSIONS=text -DOUTPUT=file.c -P BuildIdentity.cmake
# Writes a digest of the files that LIST names. The commands and the library are separate binaries,
# and have this in common, so they can share one cache.
file(STRINGS ${LIST} sources)
set(digests ${VERSIONS})
foreach(source ${sources})
  file(SHA1 ${source} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 identity "${digests}")
file(WRITE ${OUTPUT} "const char twBuildIdentity[] = \"${identity}\";\n")
