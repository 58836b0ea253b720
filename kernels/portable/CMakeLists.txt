find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

tandem_library(tandem_portable
  SOURCES accesses.cpp bitcode.cpp checks.cpp footprints.cpp form.cpp formulas.cpp formulas_control.cpp respell.cpp
          retarget.cpp rounds.cpp specialise.cpp sub_groups.cpp term_table.cpp ../emit.cpp
  PUBLIC tandem_llvm tandem_compile_messages tandem_support
  PRIVATE lldELF lldCommon)
