cmake_policy(VERSION 3.25)

# add_sycl_to_target(TARGET target [SOURCES source...])
# Has tandem-c++ compile the sources, with the target's own flags, and links the target with the SYCL library. Sources
# that the target lacks are added to it. Without SOURCES, all of its C++ is compiled so.
function(add_sycl_to_target)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" TARGET SOURCES)
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT DEFINED arg_TARGET)
    message(FATAL_ERROR "usage: add_sycl_to_target(TARGET target [SOURCES source...])")
  elseif(NOT TARGET ${arg_TARGET})
    message(FATAL_ERROR "add_sycl_to_target: there is no target named ${arg_TARGET}")
  elseif(NOT TARGET Tandem::compiler)
    message(FATAL_ERROR "add_sycl_to_target needs tandem-c++, which is built only where LLVM and clang 22 are found")
  endif()

  if(arg_SOURCES)
    target_sources(${arg_TARGET} PRIVATE ${arg_SOURCES})
    # A source's properties also apply in other targets, which may not be for SYCL.
    set(sources SOURCE ${arg_SOURCES} TARGET_DIRECTORY ${arg_TARGET})
    set_property(${sources} APPEND PROPERTY COMPILE_OPTIONS "$<$<BOOL:$<TARGET_PROPERTY:TANDEM_SYCL>>:-fsycl>")
    set_property(${sources} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  else()
    target_compile_options(${arg_TARGET} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fsycl>)
  endif()

  get_property(is_prepared TARGET ${arg_TARGET} PROPERTY TANDEM_SYCL)
  if(is_prepared)
    return()
  endif()
  get_property(launcher TARGET ${arg_TARGET} PROPERTY CXX_COMPILER_LAUNCHER)
  set(launcher
    sh "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/choose-compiler" $<TARGET_FILE:Tandem::compiler> "${CMAKE_CXX_COMPILER}"
    ${launcher})
  # Scanning for modules would add flags that only the project's compiler knows.
  set_target_properties(${arg_TARGET} PROPERTIES
    TANDEM_SYCL ON CXX_COMPILER_LAUNCHER "${launcher}" CXX_SCAN_FOR_MODULES OFF)
  add_dependencies(${arg_TARGET} Tandem::compiler)
  # target_link_libraries would forbid one of its two signatures to the caller.
  set_property(TARGET ${arg_TARGET} APPEND PROPERTY LINK_LIBRARIES Tandem::sycl)
  set_property(TARGET ${arg_TARGET} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Tandem::sycl)
endfunction()
