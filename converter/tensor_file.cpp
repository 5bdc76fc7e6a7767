#include "converter/tensor_file.hpp"

#include <limits>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/file_format.hpp"
#include "converter/tensor_reader.hpp"

namespace hekla {

Tensor read_onnx_tensor(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return in_context(formatted("cannot read \"{}\"", utf8(path)), [&] {
    refuse_placeholder(file.bytes);
    if (file.bytes.size() > std::numeric_limits<int>::max()) fail("an ONNX tensor file cannot exceed 2 GiB");
    const auto stored = std::make_shared<onnx::TensorProto>();
    if (!stored->ParseFromArray(file.bytes.data(), static_cast<int>(file.bytes.size())) || !stored->has_data_type()) {
      fail("the file is cut short, damaged or not an ONNX tensor");
    }
    return TensorReader(stored, path).read(*stored);
  });
}

}  // namespace hekla
