#pragma once

#include "backend/execution/encoder.hpp"

namespace hekla {

/// Copies texel by texel. False, with nothing done, unless both values are in images and the copy keeps whole groups
/// of four channels. With `later`, it may overwrite earlier copies.
bool encode_blit(Encoder& encoder, const Value& from, const Value& to, bool later);

}  // namespace hekla
