add_executable(tandem-executor
  bind.cpp
  chaining/chain_node.cpp
  chaining/chainer.cpp
  chaining/gather.cpp
  chunk_lanes.cpp
  command_reader.cpp
  compiler_client.cpp
  decode.cpp
  dispatcher.cpp
  engine.cpp
  fleet.cpp
  fusion/fuser.cpp
  fusion/into_consumer.cpp
  fusion/recipe.cpp
  fusion/side_by_side.cpp
  fusion/slots.cpp
  host_memory.cpp
  kernel_report.cpp
  last_words.cpp
  main.cpp
  node.cpp
  print_format.cpp
  printout.cpp
  programs.cpp
  replies.cpp)
target_link_libraries(tandem-executor PRIVATE tandem_devices tandem_fusion_messages tandem_scheduler tandem_wire tandem_support)
set_target_properties(tandem-executor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TANDEM_LIBEXEC})
