#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hekla/model.hpp"

namespace hekla::tools {

/// One label a line, in UTF-8 or, after a byte order mark, UTF-16.
std::vector<std::string> read_labels(const std::filesystem::path& path);

/// A table of the best classes for each item of a batch. Their scores are the first output that has any or, with
/// `labels`, the first that has as many classes.
std::string best_classes(const Model& model, const Tensors& outputs, std::size_t count,
                         const std::vector<std::string>& labels);

}  // namespace hekla::tools
