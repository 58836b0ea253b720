tandem_protos(tandem_launcher_messages ROOT ${PROJECT_SOURCE_DIR} FILES daemon/launcher/launcher.proto)
tandem_library(tandem_launcher
  SOURCES launcher.cpp sandbox.cpp service.cpp
  PUBLIC tandem_support tandem_launcher_messages)
