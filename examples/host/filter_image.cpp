// A host with a device of its own, whose image goes through a model into another image. Reads two frames of RGBA bytes
// from standard input and writes the results: the first ordered by a semaphore, the second in the host's command
// buffer.

#include <hekla/onnx.hpp>
#include <hekla/vulkan.hpp>

#include "engine.hpp"

namespace {

hekla::Device create_device(Engine& engine) {
  const hekla::DeviceWishes wishes = hekla::device_wishes(engine.instance, engine.physical_device, Engine::api_version);
  engine.create_device(wishes.features.get(), wishes.extensions);
  return hekla::adopt_device({.instance = engine.instance,
                              .api_version = Engine::api_version,
                              .physical_device = engine.physical_device,
                              .device = engine.device,
                              .create_info = &engine.device_info,
                              .queue_family = engine.queue_family,
                              .queue = engine.queue,
                              .lock_queue = [&] { engine.queue_mutex.lock(); },
                              .unlock_queue = [&] { engine.queue_mutex.unlock(); }});
}

void filter(Engine& engine, const hekla::Model& model, VkExtent2D extent) {
  hekla::Session session(model, create_device(engine), {.precision = hekla::Precision::fp16});
  constexpr VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
  VkImage source = engine.make_image(format, extent);
  VkImage target = engine.make_image(format, extent);
  const Engine::Buffer pixels = engine.make_buffer(4 * std::size_t{extent.width} * extent.height);
  char* const bytes = reinterpret_cast<char*>(pixels.bytes.data());
  const auto read_frame = [&] {
    if (!std::cin.read(bytes, std::ssize(pixels.bytes))) throw std::runtime_error("a frame is cut short");
    VkCommandBuffer commands = engine.begin();
    Engine::upload(commands, pixels, source, extent);
    return commands;
  };

  const hekla::HostImage input{.image = source, .format = format, .extent = extent};
  const hekla::HostImage output{
      .image = target, .format = format, .extent = extent, .layout_before = VK_IMAGE_LAYOUT_UNDEFINED};
  hekla::DeviceRun run(session, {{model.inputs().at(0).name, input}}, {{model.outputs().at(0).name, output}});

  const auto write_frame = [&] {
    engine.wait();
    run.check();
    std::cout.write(bytes, std::ssize(pixels.bytes));
  };

  VkSemaphore timeline = engine.make_timeline();
  engine.submit(read_frame(), timeline, 0);
  run.submit(std::array{hekla::TimelinePoint{timeline, 1}}, std::array{hekla::TimelinePoint{timeline, 2}});
  VkCommandBuffer later = engine.begin();
  Engine::download(later, target, pixels, extent);
  engine.submit(later, timeline, 2);
  write_frame();

  VkCommandBuffer commands = read_frame();
  run.record(commands);
  Engine::download(commands, target, pixels, extent);
  engine.submit(commands);
  write_frame();
}

}  // namespace

int main(int count, char** words) {
  std::atomic<int> complaints = 0;
  try {
    if (count != 4) throw std::runtime_error("usage: filter_image MODEL.onnx WIDTH HEIGHT <FRAMES >FRAMES");
    const auto side = [&](int index) { return static_cast<std::uint32_t>(std::stoul(words[index])); };
    Engine engine(complaints);
    filter(engine, hekla::load_onnx(words[1]), {side(2), side(3)});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return complaints == 0 ? 0 : 1;
}
