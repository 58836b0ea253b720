add_library(tandem_opencl_headers INTERFACE)
target_include_directories(tandem_opencl_headers SYSTEM INTERFACE ${OPENCL_HEADERS})
target_compile_definitions(tandem_opencl_headers INTERFACE CL_TARGET_OPENCL_VERSION=300)
target_compile_options(tandem_opencl_headers INTERFACE -Wno-deprecated-declarations)
if(WIN32)
  # They include MinGW's <intrin.h>, which clashes with two of clang's headers.
  target_compile_definitions(tandem_opencl_headers INTERFACE __CPUID_H _MM3DNOW_H_INCLUDED)
endif()

add_library(tandem_opencl SHARED
  absent.cpp arguments.cpp buffer.cpp command_buffer.cpp command_buffer_calls.cpp context.cpp device.cpp device_info.cpp entry.cpp event.cpp host_mirror.cpp
  kernel.cpp launch.cpp pipe.cpp platform.cpp program.cpp program_calls.cpp queue.cpp svm.cpp transfers.cpp)
set_target_properties(tandem_opencl PROPERTIES
  OUTPUT_NAME tandem-opencl
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

if(WIN32)
  # It is loaded into programs of any compiler, from wherever it lies, so it needs no other DLL of MinGW's.
  target_sources(tandem_opencl PRIVATE exports.def)
  target_link_libraries(tandem_opencl PRIVATE tandem_client_core tandem_opencl_headers -static)
  return()
endif()

# The library is loaded into programs that have a gRPC of their own, so it carries its copy inside and shows only its
# entry points. The archives come first, which leaves their shared twins unneeded. Debian's archives of protobuf, Abseil
# and RE2 cannot go into a shared library, so those stay dependencies, which the loader keeps in this library's scope.
# Where gRPC has no archives, it is such a dependency too.
find_library(GRPC_ARCHIVE libgrpc.a PATHS ${grpc_LIBRARY_DIRS} NO_DEFAULT_PATH)
if(GRPC_ARCHIVE)
  set(grpc_archives grpc++ grpc gpr upb address_sorting)
  list(TRANSFORM grpc_archives REPLACE "(.+)" "-l:lib\\1.a")
  set(needs_of_archives ${grpc_STATIC_LIBRARIES})
endif()
target_link_libraries(tandem_opencl PRIVATE ${grpc_archives} tandem_client_core tandem_opencl_headers
  ${needs_of_archives})
# Its threads outlive any dlclose.
target_link_options(tandem_opencl PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--gc-sections -Wl,-z,nodelete)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/etc/OpenCL/vendors/tandem.icd CONTENT "$<TARGET_FILE:tandem_opencl>\n")
