#include "ops/attention/heads.hpp"

namespace hekla {

Value split_heads(Builder& b, const Value& x, std::int64_t heads) {
  if (x.rank() != 3 || heads < 1 || x.size(2) % heads != 0) {
    fail("a tensor of shape {} does not split into {} heads", to_string(x.shape), heads);
  }
  return move_axis(b.reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), 2, 1);
}

Value join_heads(Builder& b, const Value& x) {
  return b.reshape(move_axis(x, 1, 2), {x.size(0), x.size(2), x.size(1) * x.size(3)});
}

std::int64_t head_group(const Value& queries, const Value& keys, const Value& values) {
  if (queries.rank() != 4 || keys.rank() != 4 || values.rank() != 4 || keys.size(1) == 0 ||
      queries.size(0) != keys.size(0) || queries.size(1) % keys.size(1) != 0 || queries.size(3) != keys.size(3) ||
      !std::equal(keys.shape.begin(), keys.shape.end() - 1, values.shape.begin())) {
    fail("queries {}, keys {} and values {} do not fit each other as [batch, head, token, feature]",
         to_string(queries.shape), to_string(keys.shape), to_string(values.shape));
  }
  return queries.size(1) / keys.size(1);
}

void require_shape(const Value& x, std::string_view name, const Sizes& shape) {
  if (x.shape != shape) fail("{} must have the shape {}, not {}", name, to_string(shape), to_string(x.shape));
}

}  // namespace hekla
