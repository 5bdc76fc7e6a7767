#pragma once

#include "runtime/device_state.hpp"

namespace hekla {

/// The most that a device does in a second.
struct PeakRates {
  double matrix_operations = 0;  ///< On halves, with fp32 accumulators. 0 without cooperative matrices.
  double scalar_operations = 0;  ///< In fp32.
  double bytes = 0;              ///< Read and written, by a copy.

  /// The least time that the device could take: a roofline.
  [[nodiscard]] double least_seconds(double arithmetic, double traffic, bool on_matrices) const;
};

/// Takes a fraction of a second.
PeakRates measure_peak_rates(const Gpu& gpu);

/// The same, measured once for each device and driver, and then kept in the cache.
PeakRates peak_rates(const Gpu& gpu);

}  // namespace hekla
