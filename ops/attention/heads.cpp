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

Value rotate(Builder& b, const Value& x, const Value& cosines, const Value& sines, bool interleaved) {
  const Size turned = 2 * cosines.size(-1);
  // Features are split into two axes. Along one of them lie the two members of a pair.
  const std::int64_t members = interleaved ? 4 : 3;
  const auto per_pair = [&](const Value& rows) {
    return unsqueeze(unsqueeze(broadcast(rows, {x.size(0), x.size(2), turned / 2}), 1), members);
  };
  Sizes shape{x.size(0), x.size(1), x.size(2), turned / 2};
  shape.insert(shape.begin() + members, 2);
  const Value pairs = b.reshape(slice(x, 3, 0, turned), shape);
  const Value signs = move_axis(b.reshape(b.constant({-1, 1}, x.type), {1, 1, 1, 1, 2}), 4, members);
  const Value partners = b.mul(slice(pairs, members, 1, 2, -1), signs);
  const Value rotated = b.add(b.mul(pairs, per_pair(cosines)), b.mul(partners, per_pair(sines)));
  shape = {x.size(0), x.size(1), x.size(2), turned};
  return b.concat(Values{b.reshape(rotated, shape), slice(x, 3, turned, x.size(3) - turned)}, 3);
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

}  // namespace hekla
