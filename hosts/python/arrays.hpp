#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "hekla/tensor.hpp"

namespace hekla::python {

using Array = nanobind::ndarray<nanobind::ro, nanobind::device::cpu>;

/// It refers to the array's memory, unless that is strided or not aligned.
Tensor tensor_of(const Array& array);

/// A NumPy array over the tensor's memory, which nothing else may share. NumPy lacks bfloat16, which becomes float32,
/// and integers of four bits, which become those of eight.
nanobind::object array_of(Tensor tensor);

}  // namespace hekla::python
