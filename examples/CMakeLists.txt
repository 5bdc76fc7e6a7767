cmake_minimum_required(VERSION 3.25)
project(hekla_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(hekla REQUIRED)
endif()

add_executable(run_model cpp/run_model.cpp)
target_link_libraries(run_model PRIVATE hekla::hekla hekla::onnx)

add_executable(running_sum cpp/running_sum.cpp)
target_link_libraries(running_sum PRIVATE hekla::hekla)

add_executable(run_model_c c/run_model.c)
target_link_libraries(run_model_c PRIVATE hekla::hekla hekla::onnx)

find_package(Vulkan REQUIRED)
add_executable(filter_image host/filter_image.cpp)
target_link_libraries(filter_image PRIVATE hekla::hekla hekla::onnx Vulkan::Vulkan)
