#include "backend/execution/host_tensor.hpp"

#include <catch2/catch_test_macros.hpp>
#include <limits>

#include "test/harness.hpp"

namespace hekla::test {

TEST_CASE("halves saturate alike at every place in a tensor", "[execution]") {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<std::pair<double, double>> cases{{1e30, 65504},          {-65520, -65504}, {infinity, infinity},
                                                     {-infinity, -infinity}, {nan, nan},       {2049, 2048},
                                                     {0x1p-24, 0x1p-24},     {2051, 2052},     {0x1p-25, 0}};
  for (const auto& [given, wanted] : cases) {
    check_close(saturate_to_half(*values({11}, std::vector(11, given)).tensor),
                *values({11}, std::vector(11, wanted), DataType::float16).tensor, 0);
  }
}

TEST_CASE("a transposition reads and writes every element across the edges of its tiles", "[execution]") {
  constexpr std::int64_t rows = 37;
  constexpr std::int64_t columns = 21;
  constexpr std::int64_t count = 2 * rows * columns;
  const Tensor whole = make_tensor(DataType::int16, {count}, Integers(Integers::LinSpaced(count, 0, count - 1)));
  const Value view = permute(dense_view(0, DataType::int16, {2, rows, columns}), {0, 2, 1});
  const Tensor part = read_view(whole, view);
  Integers wanted(count);
  for (std::int64_t place = 0; place < count; ++place) {
    wanted[place] = place / (rows * columns) * rows * columns + place % rows * columns + place / rows % columns;
  }
  CHECK((integers_of(part) == wanted).all());
  std::vector<std::byte> bytes(whole.bytes().size());
  write_view(part, view, bytes);
  check_close(Tensor::of(DataType::int16, {count}, bytes), whole, 0);
}

}  // namespace hekla::test
