if(NOT WIN32)
  pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)
  find_package(MPI QUIET COMPONENTS C)
endif()

foreach(example vector_add nbody heat_equation image_pipeline conjugate_gradients cascade detached_eigenvalue)
  tandem_sycl_program(${example} SOURCES ${example}.cpp FOLDER ${PROJECT_BINARY_DIR}/examples)
  if(TANDEM_DAEMON)
    # With no server set up, a program starts a private daemon.
    add_dependencies(${example} tandemd)
  endif()
endforeach()
target_link_libraries(image_pipeline PRIVATE PkgConfig::stb)

if(MPI_C_FOUND)
  list(TRANSFORM MPI_C_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE mpi_folders)
  tandem_sycl_program(heat_equation_mpi
    SOURCES heat_equation_mpi.cpp
    OPTIONS ${mpi_folders} -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX
    LIBRARIES MPI::MPI_C
    FOLDER ${PROJECT_BINARY_DIR}/examples)
  add_dependencies(heat_equation_mpi tandemd)
endif()
