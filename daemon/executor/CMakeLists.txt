add_executable(tandem-executor
  bind.cpp
  chunk_lanes.cpp
  command_reader.cpp
  compiler_client.cpp
  decode.cpp
  dispatcher.cpp
  engine.cpp
  fleet.cpp
  host_memory.cpp
  kernel_report.cpp
  last_words.cpp
  main.cpp
  node.cpp
  print_format.cpp
  printout.cpp
  programs.cpp
  replies.cpp)
target_link_libraries(tandem-executor PRIVATE tandem_devices tandem_scheduler tandem_wire tandem_support)
set_target_properties(tandem-executor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TANDEM_LIBEXEC})
