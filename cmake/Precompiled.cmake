# With TANDEM_PRECOMPILE, which needs clang, the third-party headers that most files include are parsed once. That halves
# a cold build. clang-tidy does without them, so it still notices a missing #include.
cmake_dependent_option(TANDEM_PRECOMPILE "Precompile third-party headers" OFF TANDEM_DAEMON OFF)
if(NOT TANDEM_PRECOMPILE)
  return()
endif()

set(common_headers
  algorithm array atomic chrono condition_variable deque filesystem functional map memory mutex optional set span string
  thread unordered_map variant vector fmt/format.h google/protobuf/generated_message_reflection.h
  google/protobuf/message.h google/protobuf/repeated_field.h)
set(llvm_headers
  llvm/Analysis/LoopInfo.h llvm/Analysis/ValueTracking.h llvm/IR/IRBuilder.h llvm/IR/InstIterator.h
  llvm/IR/IntrinsicInst.h llvm/IR/Module.h llvm/IR/PatternMatch.h llvm/Target/TargetMachine.h
  llvm/Transforms/Utils/Cloning.h)
set(unoptimised_headers fstream random)
if(TANDEM_TESTS)
  list(APPEND unoptimised_headers gmock/gmock.h)
endif()

# Some builds of gRPC ask to compile with -pthread, which glibc does not need and the headers would then not match.
list(REMOVE_ITEM grpc_CFLAGS_OTHER -pthread)
set_property(TARGET PkgConfig::grpc PROPERTY INTERFACE_COMPILE_OPTIONS ${grpc_CFLAGS_OTHER})

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cpp CONTENT "")
foreach(kind plain llvm unoptimised)
  add_library(precompiled_${kind} OBJECT ${PROJECT_BINARY_DIR}/generated/empty.cpp)
  set(headers ${common_headers} ${${kind}_headers})
  list(TRANSFORM headers REPLACE "(.+)" "<\\1>")
  target_precompile_headers(precompiled_${kind} PRIVATE ${headers})
  # ccache cannot reuse a header that holds a time.
  target_compile_options(precompiled_${kind} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  target_link_libraries(precompiled_${kind} PRIVATE fmt::fmt)
endforeach()
target_link_libraries(precompiled_llvm PRIVATE tandem_llvm)
target_compile_options(precompiled_unoptimised PRIVATE -O0)

# Gives each target in a folder and below it the headers of KIND, or those for tests if it is not optimised.
function(precompile_in folder kind)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(sources ${target} SOURCES)
    if(type MATCHES "INTERFACE|UTILITY|MODULE" OR excluded OR NOT sources MATCHES "\\.cpp(;|$)")
      continue()
    elseif(-O0 IN_LIST options)
      target_precompile_headers(${target} REUSE_FROM precompiled_unoptimised)
    else()
      target_precompile_headers(${target} REUSE_FROM precompiled_${kind})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    precompile_in(${child} ${kind})
  endforeach()
endfunction()

precompile_in(kernels llvm)
precompile_in(client/cpp plain)
precompile_in(daemon plain)
if(TANDEM_TESTS)
  find_package(GTest REQUIRED)
  target_link_libraries(precompiled_unoptimised PRIVATE GTest::gmock)
  precompile_in(tests plain)
endif()
