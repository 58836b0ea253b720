# What `cmake --install` copies. The programs find each other by relative paths, so the folders' names are fixed.

set(programs tandem tandem-c++ tandemd)
set(workers tandem-compiler tandem-compiler-llvm tandem-executor)
set(libraries tandem_opencl tandem_sycl)
add_custom_target(installed_programs DEPENDS ${programs} ${workers} ${libraries})
set_target_properties(${programs} ${workers} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS ${programs} DESTINATION bin)
install(TARGETS ${workers} DESTINATION libexec)
install(TARGETS ${libraries} DESTINATION lib)
install(DIRECTORY client/cpp/sycl/include/ DESTINATION include)
install(FILES deploy/systemd/tandem.sysusers DESTINATION lib/sysusers.d RENAME tandem.conf)
# The config is not put in /etc, where it would tell every client that there is a system daemon.
install(FILES deploy/systemd/tandemd.toml DESTINATION share/tandem)
install(DIRECTORY deploy/monitoring deploy/slurm DESTINATION share/tandem)

# Two files name the prefix, which `cmake --install --prefix` can still change.
install(CODE "set(source \"${PROJECT_SOURCE_DIR}\")\nset(drafts \"${PROJECT_BINARY_DIR}/CMakeFiles/install\")")
install(CODE [[
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
  file(READ "${source}/deploy/systemd/tandemd.service" unit)
  string(REPLACE "/usr/local/" "${prefix}/" unit "${unit}")
  file(WRITE "${drafts}/tandemd.service" "${unit}")
  file(WRITE "${drafts}/tandem.icd" "${prefix}/lib/libtandem-opencl.so\n")
]])
install(FILES ${PROJECT_BINARY_DIR}/CMakeFiles/install/tandemd.service DESTINATION lib/systemd/system)
install(FILES ${PROJECT_BINARY_DIR}/CMakeFiles/install/tandem.icd DESTINATION etc/OpenCL/vendors)
