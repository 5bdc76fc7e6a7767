#include "hekla/onnx.hpp"

#include <limits>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/base/watched_file.hpp"
#include "backend/graph/file_format.hpp"
#include "converter/graph_reader.hpp"
#include "converter/unsupported_model.hpp"

namespace hekla {
namespace {

// A later one may add fields that change a graph's meaning, which the parser would pass over in silence.
constexpr std::int64_t newest_ir_version = 14;

std::shared_ptr<const onnx::ModelProto> parse(std::span<const std::byte> file) {
  refuse_placeholder(file);
  if (has_file_magic(file)) fail("the file is a Hekla model, not an ONNX one");
  if (file.size() > std::numeric_limits<int>::max()) {
    fail("an ONNX file cannot exceed 2 GiB; export the model with external data");
  }
  const auto arena = std::make_shared<google::protobuf::Arena>();
  std::shared_ptr<onnx::ModelProto> model(arena, google::protobuf::Arena::Create<onnx::ModelProto>(arena.get()));
  // A file that ends between two fields still parses. The opsets come after the graph.
  if (!model->ParseFromArray(file.data(), static_cast<int>(file.size())) || !model->has_graph() ||
      model->opset_import().empty()) {
    fail("the file is cut short, damaged or not an ONNX model");
  }
  if (model->ir_version() > newest_ir_version) {
    throw Error(formatted("the file has ONNX IR version {}, newer than the {} that this Hekla reads; update Hekla or "
                          "export it with an older ir_version",
                          model->ir_version(), newest_ir_version),
                Cause::unsupported);
  }
  return model;
}

/// The model is `bytes` if there is no `file`, and then `path` is empty.
Model convert(std::span<const std::byte> bytes, std::unique_ptr<WatchedFile> file, const std::filesystem::path& path) {
  const std::string subject = path.empty() ? "cannot load the model" : formatted("cannot load \"{}\"", utf8(path));
  UnsupportedModel::Findings findings;
  try {
    const std::shared_ptr<const onnx::ModelProto> model = parse(file ? file->contents().bytes : bytes);
    if (file) file->check();
    file = nullptr;
    TensorReader tensors(model, path);
    findings.graph = read_graph(*model, tensors, findings.refusals);
    findings.graph.files = tensors.external_data().files();
    check_files(findings.graph);
    if (findings.refusals.empty()) return Model::from_graph(std::move(findings.graph));
  } catch (const Error& error) {
    fail_in(subject, error);
  }
  const std::string message = subject + ": " + findings.refusals.text();
  throw UnsupportedModel(message, std::move(findings));
}

}  // namespace

Model load_onnx(const std::filesystem::path& path) { return convert({}, std::make_unique<WatchedFile>(path), path); }

Model load_onnx(std::span<const std::byte> bytes) { return convert(bytes, nullptr, {}); }

}  // namespace hekla
