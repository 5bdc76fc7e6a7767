#pragma once

#include <set>

#include "backend/vulkan/commands.hpp"
#include "backend/vulkan/pools.hpp"

namespace hekla::vulkan {

/// A dispatch or a drawing with all that recording it takes.
struct Prepared {
  const Pipeline* pipeline = nullptr;
  std::string label;
  std::vector<vk::DescriptorSet> sets;  ///< Null where the layout skips one.
  std::vector<std::uint32_t> constants;
  Range uniform_parameters;
  std::array<std::uint32_t, 3> workgroups{};
  vk::Framebuffer framebuffer;
  std::vector<Range> attributes;
  Canvas canvas;
};

struct Commands::State {
  std::shared_ptr<Pools> pools;
  Context& context;
  std::set<std::shared_ptr<const void>> used;
  /// Those among them that a run must flush and invalidate.
  std::set<const Buffer*> incoherent;
  std::set<std::shared_ptr<const Image>> images;
  std::vector<vk::raii::Framebuffer> framebuffers;
  std::vector<std::pair<SetStock*, vk::DescriptorSet>> sets;
  /// By their layout and what they bind. Only for recordings of very many dispatches.
  std::map<std::vector<std::uint64_t>, std::vector<vk::DescriptorSet>> shared_sets;
  std::shared_ptr<const vk::raii::QueryPool> queries;
  /// One for each submission: the ended ones, and the one being recorded.
  std::vector<vk::raii::CommandBuffer> ended;
  vk::raii::CommandBuffer buffer{nullptr};
  std::vector<Prepared> prepared;
  const Pipeline* bound = nullptr;
  std::uint32_t first_query = 0;
  std::uint32_t timestamps = 0;
  /// It is a secondary command buffer, for a host to execute.
  bool secondary = false;

  // A barrier is recorded only when the next command shows which stage has to wait: a barrier that names the
  // transfer stage between two dispatches is slower on some drivers.
  vk::PipelineStageFlags stages_since_barrier;
  /// For each stage, the earlier ones that it has yet to wait for.
  std::map<vk::PipelineStageFlagBits, vk::PipelineStageFlags> unseen{{vk::PipelineStageFlagBits::eComputeShader, {}},
                                                                     {vk::PipelineStageFlagBits::eTransfer, {}},
                                                                     {vk::PipelineStageFlagBits::eAllGraphics, {}},
                                                                     {vk::PipelineStageFlagBits::eHost, {}}};

  /// Comes before each command of `stage`, and records the barrier that is due.
  void enter(vk::PipelineStageFlagBits stage);
  /// These keep resources alive for as long as the recording.
  void hold(const Range& range);
  void hold(std::span<const Bound> bindings);
  void transfer(const Range& range, const std::shared_ptr<const Image>& image);
  vk::DescriptorSet take_set(const std::shared_ptr<const SetLayout>& layout);
  std::vector<vk::DescriptorSet> sets_for(const Layout& layout, std::span<const Bound> bindings);
  void submit(std::span<const vk::CommandBuffer> commands) const;
  /// In a submission of their own, since the recording is run again.
  void lay_out_new_images() const;
};

}  // namespace hekla::vulkan
