tandem_protos(tandem_fusion_messages ROOT ${PROJECT_SOURCE_DIR} FILES kernels/fusion/fusion.proto)

tandem_library(tandem_fusion SOURCES fuse.cpp part.cpp PRIVATE tandem_frontend tandem_fusion_messages tandem_portable)
