#include "ops/signal/fourier.hpp"

#include <complex>
#include <numbers>

#include "backend/base/arithmetic.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/matmul/matmul.hpp"

namespace hekla {
namespace {

using Complex = std::complex<double>;

/// Up to this length a transform is one matmul. Its table grows with the square of the length.
constexpr std::int64_t longest_matmul = 512;

/// The point at `step` of `steps` around the unit circle. Quarter turns are exact, so that what should be zero is.
Complex root(std::int64_t step, std::int64_t steps, bool inverse) {
  const std::int64_t quarters = step % steps * 4;
  const double rest = static_cast<double>(quarters % steps) / static_cast<double>(steps);
  Complex point = std::polar(1.0, rest * std::numbers::pi / 2);
  for (std::int64_t quarter = 0; quarter < quarters / steps; ++quarter) point = {-point.imag(), point.real()};
  return inverse ? point : std::conj(point);
}

/// A constant [row, column, 2].
template <class Entry>
Value complex_table(Builder& b, DataType type, std::int64_t rows, std::int64_t columns, Entry entry) {
  Reals parts(2 * rows * columns);
  for (std::int64_t place = 0; place < rows * columns; ++place) {
    const Complex value = entry(place / columns, place % columns);
    parts[2 * place] = value.real();
    parts[2 * place + 1] = value.imag();
  }
  return b.constant(make_tensor(type, {rows, columns, 2}, parts));
}

/// `x` may be real.
Value complex_product(Builder& b, const Value& x, const Value& factor) {
  Value of_real = b.mul(slice(x, -1, 0, 1), factor);
  if (x.size(-1) == 1) return of_real;
  const Value turned = b.mul(slice(factor, -1, 1, 2, -1), b.constant({-1, 1}, x.type));
  return b.add(of_real, b.mul(slice(x, -1, 1, 1), turned));
}

// The three methods take [signal, sample, part].

Value by_matmul(Builder& b, const Value& x, const Fourier& fourier) {
  std::vector<Complex> roots(fourier.length);
  for (std::int64_t step = 0; step < fourier.length; ++step) roots[step] = root(step, fourier.length, fourier.inverse);
  const std::int64_t parts = x.size(2);
  const std::int64_t inputs = x.size(1) * parts;
  const Value table = complex_table(b, x.type, inputs, fourier.bins, [&](std::int64_t input, std::int64_t bin) {
    return roots[input / parts * bin % fourier.length] * (input % parts == 0 ? Complex(1, 0) : Complex(0, 1));
  });
  return matmul(b, b.reshape(x, {x.size(0), inputs}), b.reshape(table, {inputs, 2 * fourier.bins}));
}

/// One step of Cooley and Tukey: the signal as a matrix, transformed along each of its axes.
Value by_factors(Builder& b, const Value& x, const Fourier& fourier, std::int64_t rows) {
  const std::int64_t columns = fourier.length / rows;
  const Value padded = b.pad(x, Shape(3), {0, fourier.length - x.size(1), 0}, b.filled({}, 0, x.type));
  const auto along_rows = [&](const Value& matrix) {
    return transform(b, move_axis(matrix, 1, 2), {matrix.size(1), matrix.size(1), fourier.inverse});
  };
  const Value twiddles = complex_table(b, x.type, columns, rows, [&](std::int64_t column, std::int64_t row) {
    return root(column * row, fourier.length, fourier.inverse);
  });
  const Value first = along_rows(b.reshape(padded, {x.size(0), rows, columns, x.size(2)}));
  const Value second = along_rows(complex_product(b, first, twiddles));
  return slice(b.reshape(move_axis(second, 1, 2), {x.size(0), fourier.length, 2}), 1, 0, fourier.bins);
}

/// Bluestein's method, for a prime length: a convolution with a chirp, done by transforms of a power of two.
Value by_chirp(Builder& b, const Value& x, const Fourier& fourier) {
  const auto size = next_power_of_two(2 * fourier.length);
  const auto at = [&](std::int64_t place) { return root(place * place, 2 * fourier.length, fourier.inverse); };
  const Value chirp =
      complex_table(b, x.type, 1, fourier.length, [&](std::int64_t, std::int64_t place) { return at(place); });
  const Value filter = complex_table(b, x.type, 1, size, [&](std::int64_t, std::int64_t place) {
    const std::int64_t distance = std::min(place, size - place);
    return distance < fourier.length ? std::conj(at(distance)) / static_cast<double>(size) : Complex();
  });
  const Value spectrum = transform(b, complex_product(b, x, slice(chirp, 1, 0, x.size(1))), {size, size, false});
  const Value filtered = complex_product(b, spectrum, transform(b, filter, {size, size, false}));
  return complex_product(b, transform(b, filtered, {size, fourier.bins, true}), slice(chirp, 1, 0, fourier.bins));
}

/// The greatest factor up to the square root.
std::int64_t middle_factor(std::int64_t number) {
  auto factor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(number)));
  while (number % factor != 0) --factor;
  return factor;
}

}  // namespace

Value transform(Builder& b, const Value& signals, const Fourier& fourier) {
  Shape shape(signals.shape.begin(), signals.shape.end() - 2);
  const Value cut = slice(signals, -2, 0, std::min<std::int64_t>(signals.size(-2), fourier.length));
  const Value x = b.reshape(cut, {element_count(shape), cut.size(-2), cut.size(-1)});
  shape.insert(shape.end(), {fourier.bins, 2});
  if (x.count() == 0) return b.filled(shape, 0, x.type);
  if (fourier.length <= longest_matmul) return b.reshape(by_matmul(b, x, fourier), shape);
  const std::int64_t factor = middle_factor(fourier.length);
  return b.reshape(factor > 1 ? by_factors(b, x, fourier, factor) : by_chirp(b, x, fourier), shape);
}

}  // namespace hekla
