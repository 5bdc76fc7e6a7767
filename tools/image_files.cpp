#include "tools/image_files.hpp"

// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
#include <cstdio>
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <libexif/exif-data.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/base/fail.hpp"
#include "backend/base/files.hpp"
#include "backend/base/formatted.hpp"
#include "backend/graph/file_format.hpp"
#include "tools/file_kinds.hpp"

namespace hekla::tools {
namespace {

using Bytes = std::span<const unsigned char>;

constexpr std::string_view png_signature = "\x89PNG";
constexpr std::string_view jpeg_signature = "\xFF\xD8\xFF";
constexpr std::string_view exif_signature{"Exif\0\0", 6};

/// Encoders make about ten. Each is a pass over the whole image, however few bytes it has.
constexpr int most_jpeg_scans = 100;

Bytes bytes_of(const MappedFile& file) {
  return {reinterpret_cast<const unsigned char*>(file.bytes.data()), file.bytes.size()};
}

bool starts_with(Bytes bytes, std::string_view signature) {
  return bytes.size() >= signature.size() && std::memcmp(bytes.data(), signature.data(), signature.size()) == 0;
}

/// 1, which is upright, unless the block says otherwise.
int exif_orientation(Bytes block) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new_from_data(block.data(), block.size()),
                                                                   exif_data_unref);
  const ExifEntry* const entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

// Both libraries leave a failed call through their error handler, and expect to be destroyed after it.

[[noreturn]] void fail_png(png_structp /*png*/, png_const_charp message) { fail("the PNG is damaged ({})", message); }

void supply_png(png_structp png, png_bytep to, std::size_t count) {
  Bytes& rest = *static_cast<Bytes*>(png_get_io_ptr(png));
  if (count > rest.size()) fail("the file is cut short");
  std::ranges::copy(rest.first(count), to);
  rest = rest.subspan(count);
}

int png_orientation(png_structp png, png_infop info) {
  png_uint_32 size = 0;
  png_bytep tags = nullptr;
  if (png_get_eXIf_1(png, info, &size, &tags) == 0) return 1;
  std::vector<unsigned char> block(exif_signature.size() + size);
  std::copy_n(tags, size, std::ranges::copy(exif_signature, block.begin()).out);
  return exif_orientation(block);
}

// Not libpng's simplified reader, which changes the samples to suit their gamma.
Image decode_png(Bytes rest) {
  png_infop info = nullptr;
  const auto destroy = [&info](png_structp png) { png_destroy_read_struct(&png, &info, nullptr); };
  const std::unique_ptr<png_struct, decltype(destroy)> owner(
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_png, [](png_structp, png_const_charp) {}), destroy);
  png_struct* const png = owner.get();
  info = png_create_info_struct(png);
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, &rest, supply_png);
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
  png_read_info(png, info);
  Image image{.size = {.width = png_get_image_width(png, info), .height = png_get_image_height(png, info)}};
  check_image_size(image.size);
  png_set_expand(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  image.channels = png_get_channels(png, info);

  // Grown row by row, so that a header cannot claim memory for pixels that the file lacks.
  std::vector<unsigned char> rows;
  const std::size_t row_bytes = png_get_rowbytes(png, info);
  for (std::int64_t step = 0; step < passes * image.size.height; ++step) {
    const std::size_t start = step % image.size.height * row_bytes;
    rows.resize(std::max(rows.size(), start + row_bytes));
    png_read_row(png, &rows[start], nullptr);
  }
  png_read_end(png, info);
  if (png_get_bit_depth(png, info) == 16) {
    image.white = UINT16_MAX;
    image.samples.reserve(rows.size() / 2);
    for (std::size_t at = 0; at < rows.size(); at += 2) image.samples.push_back(png_get_uint_16(&rows[at]));
  } else {
    image.samples.assign(rows.begin(), rows.end());
  }
  return upright(std::move(image), png_orientation(png, info));
}

[[noreturn]] void fail_jpeg(j_common_ptr jpeg) {
  if (jpeg->err->msg_code == JWRN_JPEG_EOF) fail("the file is cut short");
  std::array<char, JMSG_LENGTH_MAX> message{};
  jpeg->err->format_message(jpeg, message.data());
  fail("the JPEG is damaged or of a rare kind ({})", message.data());
}

/// After most warnings libjpeg makes up the pixels that it cannot read. These few are quirks of cameras, and harm no
/// pixel.
void judge_jpeg_message(j_common_ptr jpeg, int level) {
  constexpr std::array<int, 4> harmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_NOT_SEQUENTIAL, JWRN_ADOBE_XFORM};
  if (level < 0 && std::ranges::count(harmless, jpeg->err->msg_code) == 0) fail_jpeg(jpeg);
}

void limit_jpeg_scans(j_common_ptr jpeg) {
  if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > most_jpeg_scans) {
    fail("the JPEG has more than {} scans", most_jpeg_scans);
  }
}

int jpeg_orientation(const jpeg_decompress_struct& jpeg) {
  for (const jpeg_marker_struct* marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
    const Bytes block(marker->data, marker->data_length);
    if (starts_with(block, exif_signature)) return exif_orientation(block);
  }
  return 1;
}

/// A JPEG holds the light that each ink lets through, rather than the amount of ink.
void append_cmyk_as_rgb(Bytes row, std::vector<std::uint16_t>& samples) {
  for (; !row.empty(); row = row.subspan(4)) {
    for (const int light : row.first(3)) samples.push_back((light * row[3] + UINT8_MAX / 2) / UINT8_MAX);
  }
}

Image decode_jpeg(Bytes file) {
  jpeg_error_mgr errors{};
  jpeg_progress_mgr progress{.progress_monitor = limit_jpeg_scans};
  jpeg_decompress_struct jpeg{.err = jpeg_std_error(&errors)};
  errors.error_exit = fail_jpeg;
  errors.emit_message = judge_jpeg_message;
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&jpeg,
                                                                                          jpeg_destroy_decompress);
  jpeg_create_decompress(&jpeg);
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, file.data(), file.size());
  jpeg_save_markers(&jpeg, JPEG_APP0 + 1, UINT16_MAX);
  jpeg_read_header(&jpeg, TRUE);
  Image image{.size = {.width = jpeg.image_width, .height = jpeg.image_height}};
  check_image_size(image.size);
  if (jpeg.out_color_space == JCS_UNKNOWN) fail("a JPEG of {} channels is not supported", jpeg.num_components);
  jpeg_start_decompress(&jpeg);
  const bool cmyk = jpeg.out_color_space == JCS_CMYK;
  image.channels = cmyk ? 3 : jpeg.output_components;
  image.samples.reserve(image.size.width * image.size.height * image.channels);
  std::vector<unsigned char> row(image.size.width * jpeg.output_components);
  for (unsigned char* start = row.data(); jpeg.output_scanline < jpeg.output_height;) {
    jpeg_read_scanlines(&jpeg, &start, 1);
    if (cmyk) {
      append_cmyk_as_rgb(row, image.samples);
    } else {
      image.samples.insert(image.samples.end(), row.begin(), row.end());
    }
  }
  return upright(std::move(image), jpeg_orientation(jpeg));
}

}  // namespace

bool is_image_file(const std::filesystem::path& path) {
  constexpr std::array extensions{".png", ".jpg", ".jpeg", ".avif", ".bmp", ".gif", ".heic", ".tif", ".tiff", ".webp"};
  if (std::ranges::any_of(extensions, [&](const char* known) { return has_extension(path, known); })) return true;
  const MappedFile file = map_file(path);
  return starts_with(bytes_of(file), png_signature) || starts_with(bytes_of(file), jpeg_signature);
}

Image read_image(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  const Bytes bytes = bytes_of(file);
  return in_context(formatted("cannot read \"{}\"", utf8(path)), [&] {
    if (starts_with(bytes, png_signature)) return decode_png(bytes);
    if (starts_with(bytes, jpeg_signature)) return decode_jpeg(bytes);
    refuse_placeholder(file.bytes);
    fail("it is neither a PNG nor a JPEG; convert it to one of them");
  });
}

void write_png(const std::filesystem::path& path, const Image& image) {
  constexpr std::array<png_uint_32, 4> formats{PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.size.width),
                .height = static_cast<png_uint_32>(image.size.height),
                .format = formats.at(image.channels - 1)};
  const std::vector<unsigned char> samples(image.samples.begin(), image.samples.end());
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<std::byte> encoded(size);
  if (png_image_write_to_memory(&png, encoded.data(), &size, 0, samples.data(), 0, nullptr) == 0) {
    fail("cannot write \"{}\": {}", utf8(path), static_cast<const char*>(png.message));
  }
  PendingFile file(path);
  file.write(std::span(encoded).first(size));
  file.commit();
}

}  // namespace hekla::tools
