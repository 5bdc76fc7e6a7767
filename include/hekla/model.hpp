#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hekla/tensor.hpp"

namespace hekla {

/// One axis of a declared shape.
struct Dimension {
  std::int64_t size = -1;  ///< Negative where the inputs decide.
  std::string name;        ///< The symbol of such an axis, if it has one.
};

/// What a model declares about one of its inputs or outputs.
struct TensorInfo {
  std::string name;
  DataType type = DataType::float32;            ///< An output's may be `undefined`, and is then what the nodes give.
  std::optional<std::vector<Dimension>> shape;  ///< Absent where even the rank is open.
};

struct Graph;

/// A verified, immutable network with its weights. Copies share it.
class Model {
 public:
  /// Maps a `.hekla` file. For `.onnx`, see `load_onnx` in `hekla/onnx.hpp`.
  HEKLA_API static Model load(const std::filesystem::path& path);
  /// Copies the contents of such a file.
  HEKLA_API static Model load(std::span<const std::byte> bytes);
  /// Verifies a graph that was built node by node: see `hekla/graph.hpp`.
  HEKLA_API static Model from_graph(Graph graph);

  /// Writes a `.hekla` file. After a failure, `path` is as it was.
  HEKLA_API void save(const std::filesystem::path& path) const;

  /// The inputs that a run must be given.
  [[nodiscard]] HEKLA_API const std::vector<TensorInfo>& inputs() const;
  /// Those that have a default, which is a constant like any weight in the runs that leave them out.
  [[nodiscard]] HEKLA_API const std::vector<TensorInfo>& optional_inputs() const;
  [[nodiscard]] HEKLA_API const std::vector<TensorInfo>& outputs() const;

 private:
  friend struct ModelAccess;
  explicit Model(std::shared_ptr<const Graph> graph) : graph_(std::move(graph)) {}
  std::shared_ptr<const Graph> graph_;
};

}  // namespace hekla
