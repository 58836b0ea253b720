# tandem_sycl_program(NAME SOURCES ... [OPTIONS compiler flags] [LIBRARIES ...] [FOLDER for the program])
# A program whose sources the build's own tandem-c++ compiles. Each source's device code is also kept, as
# bitcode/NAME/SOURCE.bc in the current build folder.
function(tandem_sycl_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOLDER" "SOURCES;OPTIONS;LIBRARIES")
  set(headers ${PROJECT_SOURCE_DIR}/client/cpp/sycl/include)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/bitcode/${name})
  file(MAKE_DIRECTORY ${folder})
  set(flags -std=c++${CMAKE_CXX_STANDARD} -O2 ${CMAKE_CXX_COMPILE_OPTIONS_PIC} -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR} ${arg_OPTIONS})
  if(WIN32)
    list(APPEND flags --target=${CMAKE_CXX_COMPILER_TARGET} -isystem${TANDEM_WINDOWS_LIBRARIES}/include)
  endif()
  if(TANDEM_SANITIZE)
    list(APPEND flags -fsanitize=${TANDEM_SANITIZE} -fno-sanitize-recover=all -g1)
  endif()

  foreach(source IN LISTS arg_SOURCES)
    get_filename_component(path ${source} ABSOLUTE)
    get_filename_component(stem ${source} NAME_WE)
    # With -I the headers are no system headers, so warnings in them show.
    add_custom_command(
      OUTPUT ${folder}/${stem}.o ${folder}/${stem}.bc
      COMMAND tandem-c++ -fsycl ${flags} -I${headers} -c ${path} -o ${folder}/${stem}.o
              -MD -MF ${folder}/${stem}.d --save-device-code=${folder}/${stem}.bc
      DEPENDS ${path} tandem-c++
      DEPFILE ${folder}/${stem}.d
      COMMENT "Building SYCL object ${name}/${stem}.o"
      VERBATIM)
    list(APPEND objects ${folder}/${stem}.o)
  endforeach()

  add_executable(${name} ${objects})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  if(arg_FOLDER)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${arg_FOLDER})
  endif()
  target_link_libraries(${name} PRIVATE tandem_sycl ${arg_LIBRARIES})

  # Never built: it puts the host pass into compile_commands.json, for clang-tidy and editors.
  add_library(${name}_host_pass OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(${name}_host_pass PRIVATE ${headers})
  target_compile_definitions(${name}_host_pass PRIVATE TANDEM_IMAGE_ASSEMBLY="/dev/null")
  target_compile_options(${name}_host_pass PRIVATE "SHELL:-Xclang -fsycl-is-host" ${arg_OPTIONS})
endfunction()
