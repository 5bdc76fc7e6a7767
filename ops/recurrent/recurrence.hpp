#pragma once

#include "ops/builder.hpp"

namespace hekla {

/// The cells that have a kernel, numbered as in shaders/recurrence.comp. This GRU resets after its matmul.
enum class CellKind : std::uint8_t { tanh, relu, gru, lstm };

/// All steps of a recurrent layer, with the matmul and the cell of both directions in one dispatch. Its inputs are
/// - what the layer's inputs and biases add to the gates, as [step, batch, direction, gate, unit];
/// - the recurrent weights [direction, gate and unit, unit], where a GRU has one more row, its candidate's bias;
/// - the first states [state, direction, batch, unit], the hidden one first;
/// - optionally, the length of each sequence, past which it keeps its state and gives zeros.
///
/// Its outputs are the hidden states [step, batch, direction, unit], and the last states.
class Recurrence final : public Primitive {
 public:
  struct Form {
    CellKind cell = CellKind::tanh;
    std::int64_t steps = 0;
    std::int64_t batch = 0;
    std::int64_t directions = 1;
    std::int64_t units = 0;
    bool reverse = false;  ///< Of the first direction. A second always runs backwards.
    std::optional<float> clip;

    [[nodiscard]] std::int64_t gates() const;
    [[nodiscard]] std::int64_t states() const { return cell == CellKind::lstm ? 2 : 1; }
    /// The other way is a loop around a matmul, which has tiles and is planned only once.
    [[nodiscard]] bool is_faster_than_loop() const;
  };

  explicit Recurrence(const Form& form) : form_(form) {}

  [[nodiscard]] InputUse use_of(std::size_t input) const override {
    return input == 1 ? InputUse::multiplied : InputUse::bias;
  }
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] std::vector<Tensor> evaluate(const Operation& operation, std::span<const Tensor> inputs) const override;
  void encode(Encoder& encoder, const Operation& operation) const override;

 private:
  Form form_;
};

}  // namespace hekla
