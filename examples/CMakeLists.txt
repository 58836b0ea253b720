pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

foreach(example vector_add nbody heat_equation image_pipeline conjugate_gradients cascade detached_eigenvalue)
  tandem_sycl_program(${example} SOURCES ${example}.cpp FOLDER ${PROJECT_BINARY_DIR}/examples)
  # With no server set up, a program starts a private daemon.
  add_dependencies(${example} tandemd)
endforeach()
target_link_libraries(image_pipeline PRIVATE PkgConfig::stb)
