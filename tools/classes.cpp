#include "tools/classes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "backend/graph/file_format.hpp"

namespace hekla::tools {
namespace {

/// Paths are the standard library's one way between UTF-8 and UTF-16 that is not deprecated.
std::string decode_text(std::span<const std::byte> bytes) try {
  refuse_placeholder(bytes);
  const std::u8string_view encoded(reinterpret_cast<const char8_t*>(bytes.data()), bytes.size());
  std::u16string text;
  if (encoded.starts_with(u8"\xFF\xFE") || encoded.starts_with(u8"\xFE\xFF")) {
    const std::size_t low = encoded[0] == 0xFF ? 0 : 1;
    for (std::size_t at = 0; at + 1 < encoded.size(); at += 2) {
      text += static_cast<char16_t>(encoded[at + low] + 256 * encoded[at + 1 - low]);
    }
  } else {
    text = std::filesystem::path(encoded).u16string();
  }
  if (text.find(u'\0') != std::u16string::npos) fail("it is not UTF-8 text");
  return utf8(text.substr(text.starts_with(u'\uFEFF') ? 1 : 0));
} catch (const std::filesystem::filesystem_error&) {
  fail("it is not UTF-8 text");
}

std::vector<std::string> trimmed_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

/// Of scores shaped [classes] or [batch, classes], where axes of size 1 may stand around the classes. Otherwise 0.
std::int64_t class_count(const Tensor& scores) {
  const Shape& shape = scores.shape();
  if (shape.empty() || scores.bytes().empty()) return 0;
  if (shape.size() == 1) return shape[0];
  const std::span item = std::span(shape).subspan(1);
  return std::ranges::max(item) == element_count(item) ? element_count(item) : 0;
}

const Tensor& find_scores(const Model& model, const Tensors& outputs, std::size_t labels) {
  std::string mismatch;
  for (const TensorInfo& output : model.outputs()) {
    if (!outputs.contains(output.name)) continue;
    const Tensor& scores = outputs.at(output.name);
    const std::int64_t classes = class_count(scores);
    if (classes < 2) continue;
    if (labels == 0 || std::cmp_equal(classes, labels)) return scores;
    if (mismatch.empty()) mismatch = formatted("output \"{}\" has {} classes", output.name, classes);
  }
  if (!mismatch.empty()) fail("{}, but --labels has {} lines", mismatch, labels);
  fail("--top needs an output of shape [batch, classes], and the model gave none; `hekla inspect` lists its outputs");
}

/// Equal scores keep their order, and NaN comes last.
Shape ranking(const Reals& scores) {
  Shape order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t index) {
    return std::isnan(scores[index]) ? std::pair(1, 0.0) : std::pair(0, -scores[index]);
  });
  return order;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  return in_context(formatted("cannot read \"{}\"", utf8(path)), [&] {
    std::vector<std::string> labels = trimmed_lines(decode_text(file.bytes));
    if (labels.empty()) fail("it has no labels");
    return labels;
  });
}

std::string best_classes(const Model& model, const Tensors& outputs, std::size_t count,
                         const std::vector<std::string>& labels) {
  const Tensor& output = find_scores(model, outputs, labels.size());
  const std::int64_t classes = class_count(output);
  const Reals all = reals_of(output);
  std::string table;
  for (std::int64_t first = 0; first < all.size(); first += classes) {
    if (all.size() > classes) table += formatted("item {}\n", first / classes);
    table += labels.empty() ? "class       score\n" : "class       score  label\n";
    const Reals scores = all.segment(first, classes);
    const Shape order = ranking(scores);
    for (const std::int64_t index : std::span(order).first(std::min(count, order.size()))) {
      table += formatted("{:>5}  {:>10.5g}{}\n", index, scores[index], labels.empty() ? "" : "  " + labels[index]);
    }
  }
  return table;
}

}  // namespace hekla::tools
