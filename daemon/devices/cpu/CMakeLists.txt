tandem_library(tandem_cpu_device
  SOURCES chain_run.cpp chain_task.cpp kernel_task.cpp
  cpu_code.cpp cpu_device.cpp kernel_thread.cpp page_homes.cpp pool.cpp steps_run.cpp team.cpp topology.cpp
  PUBLIC tandem_variants
  PRIVATE tandem_routines tandem_support PkgConfig::hwloc ${CMAKE_DL_LIBS})
