#pragma once

#include "hekla/device.hpp"
#include "hekla/device_memory.hpp"
#include "hekla/error.hpp"
#include "hekla/generator.hpp"
#include "hekla/graph.hpp"
#include "hekla/model.hpp"
#include "hekla/operator.hpp"
#include "hekla/session.hpp"
#include "hekla/shader.hpp"
#include "hekla/tensor.hpp"
