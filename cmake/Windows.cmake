# The client's libraries and tools in a cross build for Windows, which deploy/windows/make sets up.

set(TANDEM_WINDOWS_LIBRARIES "" CACHE PATH "The folder that deploy/windows/make-libraries has filled")
set(TANDEM_LINUX_BUILD "" CACHE PATH "A build for this machine, with tandem-c++ and the daemon for the tests")

include(${TANDEM_WINDOWS_LIBRARIES}/libraries.cmake)
set(OPENCL_HEADERS ${TANDEM_WINDOWS_LIBRARIES}/include)
# The libraries that are only headers lie there too.
include_directories(SYSTEM ${OPENCL_HEADERS})
foreach(library CLI11::CLI11 nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
  add_library(${library} INTERFACE IMPORTED)
endforeach()

function(import_program name path)
  add_executable(${name} IMPORTED GLOBAL)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${path})
endfunction()
find_program(PROTOC protoc REQUIRED)
import_program(protobuf::protoc ${PROTOC})
import_program(tandem-c++ ${TANDEM_LINUX_BUILD}/bin/tandem-c++)

# Windows 8.1 brought the many addresses that a job needs.
add_compile_definitions(_FILE_OFFSET_BITS=64 _WIN32_WINNT=0x0603 NOMINMAX WIN32_LEAN_AND_MEAN)
add_link_options(-Wl,--gc-sections -s)
set(CMAKE_SHARED_LIBRARY_PREFIX "")
