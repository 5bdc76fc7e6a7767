# They link only with clang, and find something only where all code is built with -fsanitize=fuzzer-no-link.
add_library(hekla_fuzzing OBJECT memory_cap.cpp)
target_link_libraries(hekla_fuzzing PUBLIC hekla_runtime hekla_converter hekla_graph hekla_internal)
target_link_options(hekla_fuzzing PUBLIC -fsanitize=fuzzer)

add_executable(fuzz_model model.cpp)
add_executable(fuzz_converter converter.cpp)
add_executable(fuzz_tensor_files tensor_files.cpp)
target_link_libraries(fuzz_model PRIVATE hekla_fuzzing)
target_link_libraries(fuzz_converter PRIVATE hekla_fuzzing)
target_link_libraries(fuzz_tensor_files PRIVATE hekla_fuzzing hekla_tensor_files)
