#include "ops/builtin.hpp"
#include "ops/gather/gather.hpp"
#include "ops/gather/indexing.hpp"
#include "ops/rules.hpp"

namespace hekla {
namespace {

Value gather_nd(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const Value& tuples = call.input(1);
  const std::int64_t first = call.integer("batch_dims", 0);
  if (first < 0 || first >= std::min(x.rank(), tuples.rank()) || tuples.size(-1) > x.rank() - first ||
      !std::equal(x.shape.begin(), x.shape.begin() + first, tuples.shape.begin())) {
    fail("indices of shape {} do not fit data of shape {} with {} batch axes", to_string(tuples.shape),
         to_string(x.shape), first);
  }
  const std::int64_t last = first + tuples.size(-1);
  const Size batches = x.count(0, first);
  const Size picks = tuples.count(first, tuples.rank() - 1);
  const Size inner = x.count(last, x.rank());
  const Value flat = flat_indices(b, tuples, std::span(x.shape).subspan(first, last - first));
  const Value y = gather_elements(b, b.reshape(x, {batches, x.count(first, last), inner}),
                                  broadcast(b.reshape(flat, {batches, picks, 1}), {batches, picks, inner}), 1);
  Sizes shape = flat.shape;
  shape.insert(shape.end(), x.shape.begin() + last, x.shape.end());
  return b.reshape(y, shape);
}

Value reverse_sequence(Builder& b, const Call& call) {
  const Value& x = call.input(0);
  const std::int64_t time_axis = call.integer("time_axis", 0);
  const std::int64_t batch_axis = call.integer("batch_axis", 1);
  if ((time_axis != 0 && time_axis != 1) || batch_axis != 1 - time_axis) {
    fail("the time and batch axes must be 0 and 1 in some order, not {} and {}", time_axis, batch_axis);
  }
  const Size choices = x.size(time_axis) + 1;
  const Value lengths =
      along_axis(checked_indices(b, forbid_negative(b, call.input(1), choices), choices), x, batch_axis);
  const Value times = positions_along(b, x, time_axis);
  const Value sources = b.select(b.less(times, lengths), b.sub(b.sub(lengths, 1.0), times), times);
  return gather_elements(b, x, broadcast(sources, x.shape), time_axis);
}

}  // namespace

void add_indexing_rules(Rules& rules) {
  rules.add("GatherND", gather_nd, 11);
  rules.add("ReverseSequence", reverse_sequence, 10);
}

}  // namespace hekla
