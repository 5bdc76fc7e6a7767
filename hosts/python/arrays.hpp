#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "hekla/tensor.hpp"

namespace hekla::python {

using Array = nanobind::ndarray<nanobind::ro, nanobind::device::cpu>;

/// It refers to the array's memory, unless that is strided or not aligned.
Tensor tensor_of(const Array& array);

/// A NumPy array over the tensor's memory, which nothing else may share. A type that NumPy lacks is `widened`.
nanobind::object array_of(const Tensor& tensor);

}  // namespace hekla::python
