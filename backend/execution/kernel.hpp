#pragma once

#include <array>
#include <string>

#include "backend/execution/device_tensor.hpp"
#include "backend/execution/glsl.hpp"
#include "backend/execution/primitive.hpp"
#include "backend/execution/shader_parts.hpp"
#include "backend/vulkan/shader.hpp"
#include "hekla/error.hpp"

namespace hekla {

/// One storage buffer or image of a dispatch.
struct Binding {
  TensorId tensor = 0;
  std::uint64_t start = 0;  ///< In bytes. It reaches from there for a page, or to the tensor's end.
  bool continues = false;   ///< It is a later page of the binding before it.
  bool read = false;
  bool written = false;
  /// False if the tensor only orders the dispatch, and the shader does not see it.
  bool declared = true;
  /// It is an image that the kernel cannot write, since it would store parts of texels or read it too.
  bool needs_staging = false;
};

/// A composed kernel with all that running it takes, except addresses.
struct Dispatch {
  vulkan::Shader shader;
  std::vector<Binding> bindings;
  std::vector<std::uint32_t> parameters;
  /// The words among them that depend on open sizes, and that the host therefore works out before each run.
  std::vector<std::pair<std::size_t, Size>> open_parameters;
  /// Enough for the upper bounds of open sizes. Those past WORKGROUPS return at once.
  std::array<std::uint32_t, 3> workgroups{};
  /// Where each binding goes, unless they are the first of set 0.
  std::vector<vulkan::Place> places;
  /// If it is no dispatch but a drawing. Its bindings are then the vertices' attributes and the image.
  std::optional<vulkan::Canvas> canvas;
  std::string label;
  SmallVector<const Node*, 2> sources;
  double arithmetic = 0;  ///< The multiplications and additions of a matmul; zero for other kernels.
  double traffic = 0;     ///< The bytes of its operands, each counted once.
  /// The estimated time of what is dispatched at once: one row of workgroups if it goes row by row, or else all.
  double row_seconds = 0;
};

/// Thrown by a kernel whose operands need more bindings than the device has.
class TooManyBindings : public Error {
 public:
  using Error::Error;
};

/// A file of `shaders/` whose holes are being filled.
///
/// An operand is a value seen as an array of the given `extents`, so a kernel's coordinates need not be the value's
/// axes. It is accessed `lanes` elements at a time along the last coordinate, whose extent `lanes` must divide.
class Kernel {
 public:
  Kernel(std::string_view file, const std::vector<DeviceTensor>& tensors, const Capabilities& capabilities)
      : file_(file), tensors_(tensors), capabilities_(capabilities) {}

  /// Compiles a constant in. Only for structure: each new value costs a pipeline.
  void define(std::string_view name, std::string_view text);
  void define(std::string_view name, std::int64_t value) { define(name, std::to_string(value)); }
  void define_flag(std::string_view name, bool on) { define(name, on ? "1" : "0"); }

  /// Passes a number at run time, which the kernel reads as the uint, the float or the ivec3 `name`.
  void pass(std::string_view name, Size value) { define(name, parameters_.add(value)); }
  void pass_real(std::string_view name, double value) { define(name, parameters_.add_real(value)); }
  /// Fewer than three values are the last components, and the constant `filler` makes up the rest.
  void pass(std::string_view name, std::span<const std::int64_t> values, std::int64_t filler);

  /// Gives the kernel `T[lanes] name(coordinates…)`: see shaders/load.glsl.
  void read(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes = 1);
  /// Likewise for a weight whose last axis lies in whole spans: see shaders/load_spans.glsl.
  void read_spans(std::string_view name, const Value& x, const Sizes& extents);
  /// Gives the kernel `name_store(coordinates…, T[lanes])`: see shaders/store.glsl.
  void write(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes = 1);
  /// Gives the kernel `T[lanes] name(coordinates…, T[lanes] results)`: see shaders/expression.glsl.
  void apply(std::string_view name, const Expression& expression, DataType type, const Sizes& extents,
             std::int64_t lanes = 1);
  /// Gives the kernel `store_result(coordinates…, T[lanes])`, which applies the epilogue and writes the first output.
  void result(const Operation& operation, const Sizes& extents, std::int64_t lanes = 1);

  /// Gives the kernel the texels of an image: `name_texel(pixel, group)`, or `name_put(pixel, group, vec4)` if it is
  /// `written`. `name_index(position)` is the pixel that `pixels` shows there; its offset and strides count pixels.
  void texels(std::string_view name, const Value& pixels, bool written);

  /// Gives the kernel what shaders/range.glsl needs to widen the range in a tensor of two float32.
  void widen_range(TensorId range);

  /// Makes this run after the earlier writes to `x`, where it overwrites them.
  void follow(const Value& x);

  /// Asks for subgroups of `Capabilities::subgroup_size`, which must divide the number of threads.
  void use_subgroups();

  // For profiles, and for the estimates that pace submissions.
  void count_arithmetic(double operations) { arithmetic_ = operations; }
  /// Takes off the traffic so many elements of the operand `x`, which the kernel never touches.
  void count_unread(const Value& x, std::int64_t elements);

  Dispatch finish(std::int64_t threads, Size workgroups) &&;

 private:
  [[nodiscard]] TensorId held(TensorId tensor) const { return tensors_[tensor].staging.value_or(tensor); }
  /// Returns the first of the bindings that hold so many pages of a tensor from the byte `start` on.
  std::size_t declare(TensorId tensor, bool written, std::uint64_t start = 0, std::size_t pages = 1);
  void add_image(PartSignature signature, const Value& x, const Sizes& extents, bool written, bool whole_texels);
  void add_operand(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes, bool written);
  /// Gives the kernel a quantized weight's bytes, in units of this size.
  void add_bytes(std::string name, const Value& x, std::int64_t unit_bits);
  void count_traffic(const Value& x, const DeviceTensor& tensor);
  void add_blocks(std::string_view name, const Value& x, const Sizes& extents, std::int64_t lanes);
  void note_type(DataType type);
  [[nodiscard]] std::size_t declared_count() const;
  /// Whether it should also find the range of its result, with so many threads in all.
  [[nodiscard]] bool finds_result_range(std::int64_t threads) const;

  std::string_view file_;
  const std::vector<DeviceTensor>& tensors_;
  const Capabilities& capabilities_;
  std::string defines_;
  std::vector<ShaderPart> parts_;
  Parameters parameters_;
  std::vector<Binding> bindings_;
  double arithmetic_ = 0;
  double traffic_ = 0;
  bool subgroups_ = false;
  bool int64_ = false;
  bool float64_ = false;
  bool has_terms_ = false;
  std::optional<TensorId> result_;
};

/// The greatest power of two up to `most` that always divides `extent`.
std::int64_t lanes_for(Size extent, std::int64_t most);
/// Whether `lanes` neighbouring elements of `x`, which has these `runs`, are always whole, aligned words of memory.
bool fills_words(const Value& x, std::span<const Run> runs, std::int64_t lanes, std::int64_t bits);

}  // namespace hekla
