target_sources(tandem_client_core PRIVATE output_file.cpp picture.cpp plan.cpp timeline.cpp trace.cpp wording.cpp)
target_link_libraries(tandem_client_core PRIVATE tandem_trace_messages nlohmann_json::nlohmann_json)
