#include "ops/rules.hpp"

#include <cmath>
#include <numbers>

#include "backend/execution/host_tensor.hpp"
#include "ops/builtin.hpp"
#include "ops/signal/fourier.hpp"

namespace hekla {
namespace {

/// The host makes tables as long as a transform or a window.
constexpr std::int64_t longest = std::int64_t{1} << 26;

std::int64_t checked(std::int64_t size, std::string_view name, std::int64_t least = 1) {
  if (size < least || size > longest) fail("{} must be from {} to {}, not {}", name, least, longest, size);
  return size;
}

Value signals_of(Builder& b, const Value& x) {
  require_float(x);
  if (x.rank() < 2 || x.size(-1) < 1 || x.size(-1) > 2) {
    fail("the shape {} does not end in samples and their one or two parts", to_string(x.shape));
  }
  return b.cast(x, working_type(x.type));
}

Value forward(Builder& b, const Value& signals, std::int64_t length, bool one_sided) {
  if (one_sided && signals.size(-1) == 2) fail("a complex signal has no one-sided transform");
  return transform(b, signals, {.length = length, .bins = one_sided ? length / 2 + 1 : length});
}

/// The real signal whose spectrum starts with `half`. A bin that has a mirror image counts twice in the real part.
Value real_inverse(Builder& b, const Value& half, std::int64_t length) {
  if (half.size(-1) != 2) fail("a one-sided inverse transform needs a complex input");
  Shape counts(std::min<std::int64_t>(half.size(-2), length / 2 + 1));
  for (std::int64_t bin = 0; bin < std::ssize(counts); ++bin) counts[bin] = 2 * bin % length == 0 ? 1 : 2;
  const Value counted = b.mul(slice(half, -2, 0, std::ssize(counts)), unsqueeze(b.constant(counts, half.type), 1));
  return slice(transform(b, counted, {.length = length, .bins = length, .inverse = true}), -1, 0, 1);
}

Value dft(Builder& b, const Call& call) {
  b.keep_node_in_fp32();
  const Value x = signals_of(b, call.input(0));
  const std::optional<Value> given_axis = call.optional_input(2);
  const std::int64_t axis =
      x.axis(given_axis ? b.integer(*given_axis) : call.integer("axis", call.version() < 20 ? 1 : -2));
  if (axis == x.rank() - 1) fail("the last axis holds the parts of a number, and cannot be transformed");
  const bool inverse = call.flag("inverse");
  const bool one_sided = call.flag("onesided");
  const std::optional<Value> given_length = call.optional_input(1);
  const std::int64_t natural = inverse && one_sided ? 2 * (x.size(axis) - 1) : x.size(axis);
  const std::int64_t length = checked(given_length ? b.integer(*given_length) : natural, "dft_length");

  Value y = move_axis(x, axis, -2);
  if (inverse) {
    y = one_sided ? real_inverse(b, y, length) : transform(b, y, {.length = length, .bins = length, .inverse = true});
    y = b.div(y, static_cast<double>(length));
  } else {
    y = forward(b, y, length, one_sided);
  }
  return b.cast(move_axis(y, -2, axis), call.input(0).type);
}

Value stft(Builder& b, const Call& call) {
  b.keep_node_in_fp32();
  // PyTorch exports a real signal without the axis of parts, and ONNX Runtime takes it.
  const Value x = signals_of(b, call.input(0).rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0));
  if (x.rank() != 3) fail("a signal is [batch, sample, part], not {}", to_string(x.shape));
  const std::optional<Value> window = call.optional_input(2);
  const std::optional<Value> given_length = call.optional_input(3);
  const std::int64_t natural = window ? window->count() : x.size(1);
  const std::int64_t length = checked(given_length ? b.integer(*given_length) : natural, "frame_length");
  const std::int64_t step = checked(b.integer(call.input(1)), "frame_step");
  if (length > x.size(1)) fail("a frame of {} samples is longer than the signal of {}", length, x.size(1));

  // Frames are views that overlap.
  Value frames = unsqueeze(slice(x, 1, 0, length), 1);
  frames.shape[1] = (x.size(1) - length) / step + 1;
  frames.strides[1] = step * x.strides[1];
  if (window) {
    if (window->shape != Shape{length})
      fail("a window of shape {} does not fit frames of {}", to_string(window->shape), length);
    frames = b.mul(frames, unsqueeze(b.cast(*window, x.type), 1));
  }
  // Exporters write a bin's angle as Atan(Div(imaginary, real)). An empty bin is rounding noise in other engines, but
  // may cancel exactly here, which would make that NaN. This is too small to change any other sum.
  constexpr float trace = 1e-36F;
  const Value spectra = forward(b, frames, length, call.flag("onesided", true));
  const Value traces = b.constant(Tensor::of(DataType::float32, {2}, std::vector{0.0F, trace}));
  return b.cast(b.add(spectra, b.cast(traces, spectra.type)), call.input(0).type);
}

Value table_of(Builder& b, const Call& call, const Shape& shape, const Reals& values) {
  return b.constant(make_tensor(call.type("output_datatype", DataType::float32), shape, values));
}

auto cosine_window(double constant, double first, double second) {
  return [=](Builder& b, const Call& call) {
    const std::int64_t size = checked(b.integer(call.input(0)), "size", 0);
    const auto period = static_cast<double>(call.flag("periodic", true) ? size : size - 1);
    // A symmetric window of one point is its own peak.
    Reals values = Reals::Ones(size);
    for (std::int64_t place = 0; place < size && period > 0; ++place) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(place) / period;
      values[place] = constant - first * std::cos(angle) + second * std::cos(2 * angle);
    }
    return table_of(b, call, {size}, values);
  };
}

Value mel_weight_matrix(Builder& b, const Call& call) {
  const std::int64_t bands = checked(b.integer(call.input(0)), "num_mel_bins", 0);
  const std::int64_t length = checked(b.integer(call.input(1)), "dft_length");
  const auto rate = static_cast<double>(checked(b.integer(call.input(2)), "sample_rate"));
  const double low = b.real(call.input(3));
  const double high = b.real(call.input(4));
  if (!std::isfinite(low + high) || low < 0 || high < low) fail("the bands cannot reach from {} to {} Hz", low, high);
  const std::int64_t bins = length / 2 + 1;

  // Corners are evenly spaced in mel, which is the logarithm of 700 + hertz. The specification leaves the rest to
  // ONNX's reference: each corner moves down to a bin, and the last one stops a step short of the upper edge.
  const auto corner = [&](std::int64_t index) {
    const double share = static_cast<double>(index) / static_cast<double>(bands + 2);
    const double hertz = (700 + low) * std::pow((700 + high) / (700 + low), share) - 700;
    return std::floor(static_cast<double>(length + 1) * hertz / rate);
  };
  Reals weights = Reals::Zero(checked(bins * bands, "the number of weights", 0));
  for (std::int64_t band = 0; band < bands; ++band) {
    const double peak = corner(band + 1);
    const double rise = std::max(peak - corner(band), 1.0);
    const double fall = std::max(corner(band + 2) - peak, 1.0);
    for (std::int64_t bin = 0; bin < bins; ++bin) {
      const double beyond = static_cast<double>(bin) - peak;
      weights[bin * bands + band] = std::max(1 - std::abs(beyond) / (beyond < 0 ? rise : fall), 0.0);
    }
  }
  return table_of(b, call, {bins, bands}, weights);
}

}  // namespace

void add_signal_rules(Rules& rules) {
  rules.add("BlackmanWindow", cosine_window(0.42, 0.5, 0.08), 17).checks(element_type("output_datatype"));
  rules.add("DFT", dft, 17);
  rules.add("HammingWindow", cosine_window(25.0 / 46, 21.0 / 46, 0), 17).checks(element_type("output_datatype"));
  rules.add("HannWindow", cosine_window(0.5, 0.5, 0), 17).checks(element_type("output_datatype"));
  rules.add("MelWeightMatrix", mel_weight_matrix, 17).checks(element_type("output_datatype"));
  rules.add("STFT", stft, 17);
}

}  // namespace hekla
