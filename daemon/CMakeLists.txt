tandem_protos(tandem_worker_messages ROOT ${PROJECT_SOURCE_DIR} FILES daemon/worker/worker.proto PUBLIC tandem_messages)

add_subdirectory(devices)
add_subdirectory(executor)
add_subdirectory(compiler)
add_subdirectory(launcher)
add_subdirectory(front)
