add_executable(tandem commands.cpp compile.cpp main.cpp table.cpp)
target_link_libraries(tandem PRIVATE tandem_client_core CLI11::CLI11)
