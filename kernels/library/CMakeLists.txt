find_program(DEVICE_CLANG clang HINTS ${LLVM_TOOLS_BINARY_DIR} NO_DEFAULT_PATH REQUIRED)
find_file(LIBCLC_BITCODE nvptx64--.bc PATHS /usr/lib/clc REQUIRED)
find_file(OPENCL_BASE_HEADER opencl-c-base.h HINTS ${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/include REQUIRED)

# spirv64 has spir64's types and names, and unlike it keeps the scopes of atomics.
set(flags --target=spirv64 -O2 -Xclang -disable-llvm-passes -Wall -Werror -I${PROJECT_SOURCE_DIR}/proto -emit-llvm -c)
set(.cl_flags -cl-std=CL3.0 -cl-no-stdinc)
set(approximate_flags -fapprox-func)
foreach(source approximate.cl arithmetic.cl atomics.cl c11_atomics.cl c_names.cl c_runtime.cl corrections.cl
               error_function.cl exponential.cl generic_pointers.cl group_scratch.c groups.cl inverse_trigonometric.cl
               logarithm.cl pipes.cl power.cl remainder.cl trigonometric.cl work_items.cl)
  cmake_path(GET source STEM part)
  cmake_path(GET source EXTENSION language)
  add_custom_command(
    OUTPUT ${part}.bc
    COMMAND ${DEVICE_CLANG} ${flags} ${${language}_flags} ${${part}_flags} ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            -o ${part}.bc
    DEPENDS ${source} common.h complex.h elementary.h group_scratch.h ${PROJECT_SOURCE_DIR}/proto/wire/pipe.h)
  list(APPEND own_bitcode ${part}.bc)
endforeach()

tandem_library(tandem_library_name SOURCES name.cpp PRIVATE tandem_llvm)

add_executable(pack-library pack.cpp)
target_link_libraries(pack-library PRIVATE tandem_library_name tandem_portable)
set_target_properties(pack-library PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(archive ${CMAKE_CURRENT_BINARY_DIR}/library.archive)
add_custom_command(
  OUTPUT ${archive}
  COMMAND pack-library ${archive} ${LIBCLC_BITCODE} ${own_bitcode}
  DEPENDS pack-library ${LIBCLC_BITCODE} ${own_bitcode})

tandem_library(tandem_device_library SOURCES embedded.cpp library.cpp PUBLIC tandem_library_name PRIVATE tandem_portable)
set_source_files_properties(embedded.cpp PROPERTIES
  OBJECT_DEPENDS "${archive};${OPENCL_BASE_HEADER}"
  COMPILE_OPTIONS "${TANDEM_EMBEDDING_OPTIONS}"
  COMPILE_DEFINITIONS "TANDEM_LIBRARY_ARCHIVE=\"${archive}\";TANDEM_OPENCL_BASE_HEADER=\"${OPENCL_BASE_HEADER}\"")
