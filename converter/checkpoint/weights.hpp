#pragma once

#include <map>
#include <optional>
#include <set>

#include "backend/base/watched_file.hpp"
#include "backend/graph/refusals.hpp"
#include "hekla/tensor.hpp"

namespace hekla::checkpoint {

/// A tensor as a file has it.
struct Weight {
  std::string name;
  std::string format;  ///< F32, F16, BF16, or a `BlockFormat`'s name.
  std::vector<std::int64_t> shape;
  /// Floats, or rows of uint8 for a block format. Absent if the format is refused.
  std::optional<Tensor> stored;

  /// Some of a matrix's rows, with no copy.
  [[nodiscard]] Weight rows(std::int64_t first, std::int64_t count) const;
};

/// A checkpoint's tensors, and all that is refused of it.
class Weights {
 public:
  /// Maps a file for as long as the model lives.
  const MappedFile& open(const std::filesystem::path& path);
  /// Adds a tensor that begins at `offset` in `data`, and returns its bytes; nothing if its format is refused. Throws
  /// if it does not lie within `data`.
  std::optional<std::uint64_t> add(Weight weight, const MappedFile& data, std::uint64_t offset);

  /// Null if there is none.
  [[nodiscard]] const Weight* find(const std::string& name) const;
  /// Throws unless it is there with this shape.
  const Weight& take(const std::string& name, const std::vector<std::int64_t>& shape);
  /// Refuses the tensors that nothing has taken, since leaving one out could change the result.
  void refuse_untaken();

  [[nodiscard]] Refusals& refusals() { return refusals_; }
  [[nodiscard]] const std::vector<std::shared_ptr<const WatchedFile>>& files() const { return files_; }

 private:
  std::map<std::string, Weight> weights_;
  std::set<std::string> taken_;
  Refusals refusals_;
  std::vector<std::shared_ptr<const WatchedFile>> files_;
};

}  // namespace hekla::checkpoint
