#include "ops/scatter/scatter.hpp"

#include "backend/base/formatted.hpp"
#include "backend/execution/host_tensor.hpp"
#include "ops/gather/gather.hpp"
#include "ops/raster/raster.hpp"
#include "ops/scan/scan.hpp"
#include "ops/sort/sort.hpp"

namespace hekla {
namespace {

/// Turns a scatter into a gather, whose threads cannot race. result[outer, place, inner] is the last pick, counted
/// from 1, for which places[outer, pick, inner] is that place, and 0 if there is none.
class Claim final : public Primitive {
 public:
  Claim(const Value& places, std::int64_t axis, Size choices)
      : outer_(places.count(0, axis)),
        picks_(places.shape[axis]),
        inner_(places.count(axis + 1, places.rank())),
        choices_(choices) {}

  [[nodiscard]] std::string describe() const override {
    return formatted("claim {}x{}x{} among {}", outer_, picks_, inner_, choices_);
  }

  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation,
                                             std::span<const Tensor> inputs) const override {
    const Integers places = integers_of(inputs[0]);
    const std::int64_t picks = picks_;
    const std::int64_t inner = inner_;
    const std::int64_t choices = choices_;
    Integers claims = Integers::Zero(outer_ * choices * inner);
    for (std::int64_t item = 0; item < places.size(); ++item) {
      const std::int64_t row = item / inner;
      claims[(row / picks * choices + places[item]) * inner + item % inner] = row % picks + 1;
    }
    return {make_tensor(DataType::int32, operation.outputs[0].shape, claims)};
  }

  void encode(Encoder& encoder, const Operation& operation) const override {
    const Value& places = operation.inputs[0];
    const Value claims = encoder.scratch(DataType::int32, {outer_, choices_, inner_});
    Kernel clear = encoder.kernel("clear.comp");
    clear.write("target", claims, {claims.count()});
    // Otherwise it would run first of all, and the scratch would take up memory from then on.
    clear.follow(places);
    encoder.dispatch_items(std::move(clear), claims.count());

    Kernel kernel = encoder.kernel("claim.comp");
    kernel.read("places", places, {outer_, picks_, inner_});
    kernel.write("claims", claims, claims.shape);
    kernel.follow(claims);
    kernel.pass("PICKS", picks_);
    kernel.pass("INNER", inner_);
    encoder.dispatch_items(std::move(kernel), places.count());

    encode_copy(encoder, claims, operation);
  }

 private:
  Size outer_;
  Size picks_;
  Size inner_;
  Size choices_;
};

/// For updates that reach across all of the other axes.
Value scatter_across(Builder& b, const Value& data, Value places, Value updates, std::int64_t axis,
                     std::optional<Function> reduction) {
  if (reduction) {
    // Sorted, the updates of one place are neighbours, and a scan leaves their total in the last of them.
    const Value order = sorted_positions(b, places, axis, places.shape[axis], Direction::ascending);
    places = gather_elements(b, places, order, axis);
    updates = scan(b, *reduction, gather_elements(b, updates, broadcast(order, updates.shape), axis), axis, places);
  }
  Sizes shape = places.shape;
  shape[axis] = data.shape[axis];
  const Value claims = b.emit(std::make_shared<Claim>(places, axis, shape[axis]), {places}, DataType::int32, shape);
  // Where there is no claim the index is -1, which is in range too.
  const Value found = gather_elements(b, updates, broadcast(b.sub(claims, 1.0), data.shape), axis);
  return b.select(b.equal(claims, 0.0), data, reduction ? b.apply(*reduction, {data, found}) : found);
}

}  // namespace

Value scatter(Builder& b, const Value& data, const Value& places, const Value& updates, std::int64_t axis,
              std::optional<Function> reduction) {
  axis = data.axis(axis);
  if (updates.type != data.type) fail("the types {} and {} differ", name_of(data.type), name_of(updates.type));
  if (updates.rank() != data.rank()) fail("the updates have rank {}, and the data {}", updates.rank(), data.rank());
  if (updates.count() == 0) return data;
  for (std::int64_t other = 0; other < data.rank(); ++other) {
    const Size reached = updates.shape[other];
    if (other == axis || reached == data.shape[other]) continue;
    const Value updated = scatter(b, slice(data, other, 0, reached), places, updates, axis, reduction);
    return b.concat(std::array{updated, slice(data, other, reached, data.shape[other] - reached)}, other);
  }
  Value ranked = places;
  while (ranked.rank() < data.rank()) ranked = unsqueeze(ranked, 0);
  return scatter_across(b, data, ranked, updates, axis, reduction);
}

}  // namespace hekla
