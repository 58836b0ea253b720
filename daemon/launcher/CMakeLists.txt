pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

tandem_protos(tandem_launcher_messages ROOT ${PROJECT_SOURCE_DIR} FILES daemon/launcher/launcher.proto)
tandem_library(tandem_launcher
  SOURCES
    account.cpp cgroup.cpp cgroup_tree.cpp gpu_nodes.cpp launcher.cpp sandbox.cpp service.cpp system_calls.cpp worker.cpp
  PUBLIC tandem_support tandem_launcher_messages
  PRIVATE PkgConfig::seccomp)
if(TANDEM_SANITIZE)
  target_compile_definitions(tandem_launcher PRIVATE TANDEM_SANITIZED)
endif()
