// Steps of a fused recurrent cell: see ops/recurrent/recurrence.hpp. A row group takes all gates of one unit, for
// SEQUENCES of the batch. A RESIDENT workgroup has all UNITS of one sequence, and so can take many steps, passing the
// hidden state on in shared memory; otherwise FIRST_STEP is the only one. The states are read from `before` and left in
// `after`. CELL is a `CellKind`; CLIP and `lengths` are optional.

#include "functions.glsl"

#define TANH 0
#define RELU 1
#define GRU 2
#define LSTM 3
const uint gates = CELL == LSTM ? 4 : CELL == GRU ? 3 : 1;

#define Partial vec4
Partial combine(Partial a, Partial b) { return a + b; }
#define MEMBER_STRIDE 1
#include "row_group.glsl"

#if RESIDENT
shared float passed_on[2][UNITS];
#endif

uint direction, unit, member, first_sequence;
uint sequence_at(uint index) { return min(first_sequence + index, BATCH - 1); }

// What the hidden state adds to the unit's gates.
Partial[SEQUENCES] recall(uint step) {
  Partial sums[SEQUENCES];
  EACH(index, SEQUENCES) sums[index] = Partial(0);
  for (uint first = 0; first < UNITS; first += ROW_GROUP_SIZE * weights_LANES) {
    const uint column = first + member * weights_LANES, nearest = min(column, UNITS - weights_LANES);
    float words[gates][weights_LANES];
    EACH(gate, gates) words[gate] = weights(direction, gate * UNITS + unit, nearest);
    EACH(index, SEQUENCES) {
#if RESIDENT
      float x[weights_LANES];
      EACH(lane, weights_LANES) x[lane] = passed_on[step % 2][nearest + lane];
#else
      const float x[] = before_word(0, direction, sequence_at(index), nearest);
#endif
      Partial own = Partial(0);
      EACH(gate, gates) EACH(lane, weights_LANES) own[gate] += words[gate][lane] * x[lane];
      if (column < UNITS) sums[index] += own;
    }
  }
  EACH(index, SEQUENCES) sums[index] = across_row_group(sums[index]);
  return sums;
}

float clipped(float sum) {
#ifdef CLIP
  return sum < -CLIP ? -CLIP : sum > CLIP ? CLIP : sum;
#else
  return sum;
#endif
}

// A state is the hidden one, and an LSTM's cell.
vec2 advanced(vec2 state, vec4 added, vec4 recalled, float bias) {
  vec4 sums = added + recalled;
  EACH(gate, gates) sums[gate] = clipped(sums[gate]);
#if CELL == LSTM
  const float cell = apply_sigmoid(sums.z) * state.y + apply_sigmoid(sums.x) * apply_tanh(sums.w);
  return vec2(apply_sigmoid(sums.y) * apply_tanh(cell), cell);
#elif CELL == GRU
  const float update = apply_sigmoid(sums.x), candidate = added.z + apply_sigmoid(sums.y) * (recalled.z + bias);
  return vec2((1 - update) * apply_tanh(clipped(candidate)) + update * state.x, 0);
#else
  return vec2(CELL == TANH ? apply_tanh(sums.x) : sums.x < 0 ? 0 : sums.x, 0);
#endif
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  const uint row_group = (RESIDENT == 1 ? thread_index() : item_index()) / ROW_GROUP_SIZE;
  const uint line = RESIDENT == 1 ? workgroup_index() : min(row_group / UNITS, LINES - 1);
  const uint tiles = (BATCH + SEQUENCES - 1) / SEQUENCES;
  member = thread_index() % ROW_GROUP_SIZE;
  unit = row_group % UNITS;
  direction = line / tiles;
  first_sequence = line % tiles * SEQUENCES;
  const bool stores = member == 0 && row_group < (RESIDENT == 1 ? 1 : LINES) * UNITS;
  const uint lane = unit % weights_LANES;
  const float bias = CELL == GRU ? weights(direction, gates * UNITS, unit - lane)[lane] : 0;

  vec2 states[SEQUENCES];
  EACH(index, SEQUENCES) {
    states[index].x = before(0, direction, sequence_at(index), unit)[0];
    states[index].y = CELL == LSTM ? before(1, direction, sequence_at(index), unit)[0] : 0;
  }
  for (uint step = FIRST_STEP; step < END_STEP; ++step) {
    const uint time = REVERSE == 1 || direction == 1 ? STEPS - 1 - step : step;
    vec4 added[SEQUENCES];
    EACH(index, SEQUENCES) {
      added[index] = vec4(0);
      EACH(gate, gates) added[index][gate] = projected(time, sequence_at(index), direction, gate, unit)[0];
    }
#if RESIDENT
    if (stores) passed_on[step % 2][unit] = states[0].x;
    barrier();
#endif
    const Partial recalled[] = recall(step);
    EACH(index, SEQUENCES) {
#ifdef lengths_LANES
      const bool runs = time < lengths(sequence_at(index))[0];
#else
      const bool runs = true;
#endif
      if (runs) states[index] = advanced(states[index], added[index], recalled[index], bias);
      if (stores && first_sequence + index < BATCH) {
        target_store(time, first_sequence + index, direction, unit, float[1](runs ? states[index].x : 0));
      }
    }
  }
  EACH(index, SEQUENCES) {
    if (!stores || first_sequence + index >= BATCH) return;
    after_store(0, direction, first_sequence + index, unit, float[1](states[index].x));
    if (CELL == LSTM) after_store(1, direction, first_sequence + index, unit, float[1](states[index].y));
  }
}
