#pragma once

#include <filesystem>

#include "tools/image.hpp"

namespace hekla::tools {

/// Whether a file's name or its first bytes call it an image, of any format.
bool is_image_file(const std::filesystem::path& path);

/// Reads a PNG or a JPEG, whichever its contents are, and turns it upright.
Image read_image(const std::filesystem::path& path);

/// For an image of 8 bits a sample.
void write_png(const std::filesystem::path& path, const Image& image);

}  // namespace hekla::tools
