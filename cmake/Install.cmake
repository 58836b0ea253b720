# What `cmake --install` copies, as the components client, development and daemon. The programs find each other by
# relative paths, so the folders' names are fixed.

add_custom_target(installed_programs ALL)
find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
  message(STATUS "The manual pages are left out, since lowdown was not found")
endif()

function(install_programs component folder)
  add_dependencies(installed_programs ${ARGN})
  set_target_properties(${ARGN} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${ARGN} DESTINATION ${folder} COMPONENT ${component})
endfunction()

# install_manual(COMPONENT PAGE.SECTION PROGRAM)
function(install_manual component page program)
  if(NOT LOWDOWN)
    return()
  endif()
  string(REGEX REPLACE ".*\\." "share/man/man" folder ${page})
  set(script ${PROJECT_SOURCE_DIR}/deploy/manual/write-page)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  add_custom_command(
    OUTPUT ${folder}/${page}
    COMMAND ${script} ${folder}/${page} $<TARGET_FILE:${program}> ${PROJECT_VERSION}
    DEPENDS ${program} ${script} deploy/manual/from-help.awk deploy/manual/from-docs.awk docs/daemon.md docs/sycl.md
    VERBATIM)
  add_custom_target(manual_${page} DEPENDS ${folder}/${page})
  add_dependencies(installed_programs manual_${page})
  install(FILES ${PROJECT_BINARY_DIR}/${folder}/${page} DESTINATION ${folder} COMPONENT ${component})
endfunction()

# Installs a file with the prefix in place of its /usr/local. `cmake --install --prefix` can still change that.
function(install_with_prefix component file folder)
  cmake_path(GET file FILENAME name)
  set(draft ${PROJECT_BINARY_DIR}/CMakeFiles/install/${name})
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    file(READ \"${PROJECT_SOURCE_DIR}/${file}\" text)
    string(REPLACE /usr/local/ \"\${prefix}/\" text \"\${text}\")
    file(WRITE \"${draft}\" \"\${text}\")" COMPONENT ${component})
  install(FILES ${draft} DESTINATION ${folder} COMPONENT ${component})
endfunction()

install_programs(client bin tandem)
add_dependencies(installed_programs tandem_opencl tandem_sycl)
install(TARGETS tandem_opencl tandem_sycl LIBRARY DESTINATION lib COMPONENT client NAMELINK_COMPONENT development)
install_with_prefix(client deploy/tandem.icd etc/OpenCL/vendors)
install_manual(client tandem.1 tandem)
install(FILES CHANGELOG.md LICENSE README.md DESTINATION share/doc/tandem COMPONENT client)
install(DIRECTORY docs DESTINATION share/doc/tandem COMPONENT client)

install(DIRECTORY client/cpp/sycl/include/ DESTINATION include COMPONENT development)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake ${PROJECT_BINARY_DIR}/lib/pkgconfig
  DESTINATION lib COMPONENT development)
if(TARGET tandem-c++)
  install_programs(development bin tandem-c++)
  install_manual(development tandem-c++.1 tandem-c++)
endif()

if(TANDEM_DAEMON)
  install_programs(daemon bin tandemd)
  install_programs(daemon libexec tandem-compiler tandem-compiler-llvm tandem-executor)
  install_manual(daemon tandemd.8 tandemd)
  install_manual(daemon tandemd.toml.5 tandemd)
  install_with_prefix(daemon deploy/systemd/tandemd.service lib/systemd/system)
  install(FILES deploy/systemd/tandem.sysusers DESTINATION lib/sysusers.d RENAME tandem.conf COMPONENT daemon)
  # The config is not put in /etc, where it would tell every client that there is a system daemon.
  install(FILES deploy/systemd/tandemd.toml DESTINATION share/tandem COMPONENT daemon)
  install(DIRECTORY deploy/monitoring deploy/slurm DESTINATION share/tandem COMPONENT daemon)
endif()
