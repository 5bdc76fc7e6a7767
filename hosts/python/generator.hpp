#pragma once

#include <nanobind/nanobind.h>

namespace hekla::python {

void add_generators(nanobind::module_& module);

}  // namespace hekla::python
