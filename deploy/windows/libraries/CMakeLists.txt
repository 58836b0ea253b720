# The libraries that the client links, for Windows, from Debian's source packages in SOURCES. Their own build files want
# each other installed, and compile servers, tools and service meshes too: three times the work. The result is
# libraries.cmake, whose targets have the names that the Linux build finds.
cmake_minimum_required(VERSION 3.25)
project(TandemWindowsLibraries LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
# A DLL exports every symbol that is not hidden.
add_compile_options(-fvisibility=hidden -w -Wno-missing-template-arg-list-after-template-kw)
add_compile_definitions(NDEBUG NOMINMAX _WIN32_WINNT=0x0602)
foreach(package abseil fmtlib googletest grpc openssl protobuf re2)
  file(GLOB ${package} ${SOURCES}/${package}-*)
endforeach()

# library(NAME EXPORTED-NAME SOURCES ... HEADERS folders [LIBRARIES ...])
function(library name exported)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;HEADERS;LIBRARIES")
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${arg_HEADERS})
  target_link_libraries(${name} PUBLIC ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${exported})
  set_property(GLOBAL APPEND PROPERTY libraries ${name})
endfunction()

# The sources in the lists that start with HEAD in one of a package's own build files.
function(listed_sources result root file head)
  file(READ ${root}/${file} text)
  string(REGEX MATCHALL "${head}\n[^)]*" lists "${text}")
  string(REGEX MATCHALL "(src|third_party)/[^ \n]*\\.cc?\n" sources "${lists}")
  list(TRANSFORM sources STRIP)
  list(TRANSFORM sources PREPEND ${root}/)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Copies a file into the build folder, with NEW in place of OLD.
function(amend file copy old new)
  file(READ ${file} text)
  string(REPLACE "${old}" "${new}" text "${text}")
  file(WRITE ${PROJECT_BINARY_DIR}/${copy}.new "${text}")
  file(COPY_FILE ${PROJECT_BINARY_DIR}/${copy}.new ${PROJECT_BINARY_DIR}/${copy} ONLY_IF_DIFFERENT)
endfunction()

library(fmt fmt::fmt SOURCES ${fmtlib}/src/format.cc HEADERS ${fmtlib}/include)

listed_sources(lite ${protobuf} cmake/libprotobuf-lite.cmake libprotobuf_lite_files)
listed_sources(full ${protobuf} cmake/libprotobuf.cmake libprotobuf_files)
library(protobuf protobuf::libprotobuf SOURCES ${lite} ${full} HEADERS ${protobuf}/src)

file(GLOB_RECURSE sources ${abseil}/absl/*.cc)
list(FILTER sources EXCLUDE REGEX "absl/(flags/|.*(test|benchmark|gentables|print_hash_of|chi_square))")
library(abseil abseil SOURCES ${sources} HEADERS ${abseil} LIBRARIES bcrypt dbghelp)
# MinGW's <intrin.h> defines a function of clang's <cpuid.h> again.
target_compile_definitions(abseil PRIVATE __CPUID_H)

file(GLOB sources ${re2}/re2/*.cc)
library(re2 re2 SOURCES ${sources} ${re2}/util/rune.cc ${re2}/util/strutil.cc HEADERS ${re2})

listed_sources(sources ${grpc} CMakeLists.txt "add_library\\((address_sorting|gpr|grpc|grpc\\+\\+|upb)")
set(unused
  "upbdefs-generated|upb-generated/(envoy|udpa|opencensus|google/api)|/(binder|c_ares/grpc|google_c2p|inproc|rbac|rls)"
  "(lb_policy|resolver)/xds/|ext/xds/(certificate|file|xds_(api|boot|channel|cl|co|[d-z]))|channel_creds_registry"
  "authorization/(grpc_authorization|matchers|rbac)|posix_engine/(ev|posix_e|tcp|traced|wakeup)|chttp2/server")
list(JOIN unused | unused)
list(FILTER sources EXCLUDE REGEX "${unused}|/tcp_windows")
# gRPC reads a socket 8 KiB at a time on Windows, whatever the channel's arguments say.
amend(${grpc}/src/core/lib/iomgr/tcp_windows.cc tcp_windows.cc "READ_SIZE 8192" "READ_SIZE 262144")
library(grpc PkgConfig::grpc SOURCES ${sources} ${PROJECT_BINARY_DIR}/tcp_windows.cc HEADERS ${grpc}/include
  LIBRARIES abseil openssl protobuf re2 -l:libz.a iphlpapi ws2_32)
target_include_directories(grpc PRIVATE
  ${grpc} ${grpc}/src/core/ext/upb-generated ${grpc}/src/core/ext/upbdefs-generated
  ${grpc}/third_party/address_sorting/include ${grpc}/third_party/upb ${grpc}/third_party/xxhash)
# Names are resolved by Windows.
target_compile_definitions(grpc PRIVATE GRPC_ARES=0 GRPC_NO_RLS GRPC_NO_XDS)
set(common_headers grpc/support/port_platform.h algorithm atomic functional map memory set string vector
  absl/container/inlined_vector.h absl/status/statusor.h absl/strings/str_cat.h absl/strings/str_format.h
  absl/strings/str_join.h absl/synchronization/mutex.h)
list(TRANSFORM common_headers REPLACE "(.+)" "$<$<COMPILE_LANGUAGE:CXX>:<\\1$<ANGLE-R>>")
target_precompile_headers(grpc PRIVATE ${common_headers})

file(CONFIGURE OUTPUT stb.c CONTENT "#include <stb/stb_image.h>\n#include <stb/stb_image_write.h>\n")
library(stb PkgConfig::stb SOURCES ${PROJECT_BINARY_DIR}/stb.c HEADERS ${PROJECT_BINARY_DIR}/include)
target_compile_definitions(stb PRIVATE STB_IMAGE_IMPLEMENTATION STB_IMAGE_WRITE_IMPLEMENTATION)

library(gtest GTest::gmock
  SOURCES ${googletest}/googletest/src/gtest-all.cc ${googletest}/googlemock/src/gmock-all.cc
  HEADERS ${googletest}/googletest/include ${googletest}/googlemock/include)
target_include_directories(gtest PRIVATE ${googletest}/googletest ${googletest}/googlemock)
library(gtest_main GTest::gtest_main SOURCES ${googletest}/googletest/src/gtest_main.cc LIBRARIES gtest)
target_compile_options(gtest PRIVATE -O0)

# These need only their headers, which the machine has. The rest of /usr/include must stay out of sight.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
foreach(folder CL CLI nlohmann spirv stb toml++)
  file(CREATE_LINK /usr/include/${folder} ${PROJECT_BINARY_DIR}/include/${folder} SYMBOLIC)
endforeach()
foreach(part test mock)
  file(CREATE_LINK ${googletest}/google${part}/include/g${part} ${PROJECT_BINARY_DIR}/include/g${part} SYMBOLIC)
endforeach()

# GCC 12.2's std::filesystem::path gives UTF-8, but takes Latin-1. This copy of its header takes UTF-8 too.
find_file(PATH_HEADER bits/fs_path.h PATHS ${CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES} NO_DEFAULT_PATH REQUIRED)
amend(${PATH_HEADER} include/bits/fs_path.h
  "_UCvt : std::codecvt<wchar_t, char, std::mbstate_t>" "_UCvt : std::codecvt_utf8_utf16<wchar_t>")

# make-libraries builds OpenSSL in its source folder, with its own makefile.
add_library(openssl INTERFACE)
target_include_directories(openssl INTERFACE ${openssl}/include)
target_link_libraries(openssl INTERFACE ${openssl}/libssl.a ${openssl}/libcrypto.a crypt32 ws2_32)
set_target_properties(openssl PROPERTIES EXPORT_NAME OpenSSL::Crypto)

get_property(libraries GLOBAL PROPERTY libraries)
export(TARGETS ${libraries} openssl FILE libraries.cmake)
