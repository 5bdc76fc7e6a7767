// Flash attention for one query, as in decoding, where most of a matrix's rows would be empty. A cluster is
// CLUSTER_SIZE neighbouring lanes of a subgroup. They share a head's features, and take CLUSTER_KEYS of a block's keys
// straight into their registers. Each cluster has an online softmax of its own, and clusters meet only at the end.
//
// Expects HEAD_SIZE and VALUE_HEAD_SIZE, both multiples of eight, TILE_M, and the macros of attention_masking.glsl.

const uint tile_m = TILE_M, clusters = THREADS / CLUSTER_SIZE, block_keys = clusters * CLUSTER_KEYS;
// A thread has runs of eight features.
const uint key_runs = (HEAD_SIZE / 8 + CLUSTER_SIZE - 1) / CLUSTER_SIZE;
const uint value_runs = (VALUE_HEAD_SIZE / 8 + CLUSTER_SIZE - 1) / CLUSTER_SIZE;
#define CLUSTER (thread_index() / CLUSTER_SIZE)
#define SUBGROUPS (THREADS / SUBGROUP_SIZE)

const uint result_words = VALUE_HEAD_SIZE / 4;
shared uvec4 stage[SUBGROUPS * TILE_M * result_words];
shared float all_greatest[TILE_M][SUBGROUPS], all_totals[TILE_M][SUBGROUPS];

#define unpack_sums uintBitsToFloat
#include "across_lanes.glsl"
#include "attention_masking.glsl"

// Halves stay as they lie until they are needed, so that all of a block's reads are in flight at once.
#if keys_HALVES && values_HALVES
#define Run uvec4
#define FETCH(operand, key, feature) operand##_unit(operand##_index(batch, kv_head, pool_start + key, feature))
float element_of(Run run, uint lane) { return unpackHalf2x16(run[lane / 2])[lane % 2]; }
#else
#define Run float[8]
#define FETCH(operand, key, feature) operand(batch, kv_head, pool_start + key, feature)
float element_of(Run run, uint lane) { return run[lane]; }
#endif

float own_queries[TILE_M][key_runs][8], greatest[TILE_M], totals[TILE_M], sums[TILE_M][value_runs][8];

// Runs past the end of a head repeat its last one.
uint feature_of(uint run) { return (run * CLUSTER_SIZE + thread_index() % CLUSTER_SIZE) * 8; }
#define WITHIN(size, run) (size % (8 * CLUSTER_SIZE) == 0 || feature_of(run) < size)
#define FEATURE(size, run) (WITHIN(size, run) ? feature_of(run) : size - 8)
uint row_at(uint row) { return min(first_m + row, ROWS - 1); }

// The bits in which the lanes of a cluster differ, and those in which a subgroup's clusters do.
const uint member_lanes = CLUSTER_SIZE - 1, cluster_lanes = SUBGROUP_SIZE - CLUSTER_SIZE;

float weight_of(float score, float most) {
  precise const float shifted = score - most;
  return exp(shifted);
}

void rescale(uint row, float most) {
  const float factor = weight_of(greatest[row], most);
  greatest[row] = most;
  totals[row] *= factor;
  EACH(run, value_runs) EACH(lane, 8) sums[row][run][lane] *= factor;
}

// Keys past the last repeat it, and are hidden.
void add_block(uint first_key) {
  Run own_keys[CLUSTER_KEYS][key_runs], own_values[CLUSTER_KEYS][value_runs];
  EACH(turn, CLUSTER_KEYS) {
    const uint key = min(first_key + turn * clusters, key_end - 1);
    EACH(run, key_runs) own_keys[turn][run] = FETCH(keys, key, FEATURE(HEAD_SIZE, run));
    EACH(run, value_runs) own_values[turn][run] = FETCH(values, key, FEATURE(VALUE_HEAD_SIZE, run));
  }
  float scores[TILE_M][CLUSTER_KEYS];
  EACH(turn, CLUSTER_KEYS) EACH(row, TILE_M) {
    float product = 0;
    EACH(run, key_runs) {
      float part = 0;
      EACH(lane, 8) part += own_queries[row][run][lane] * element_of(own_keys[turn][run], lane);
      product += WITHIN(HEAD_SIZE, run) ? part : 0;
    }
    ACROSS_LANES(product, apply_add, member_lanes);
    const int key = int(first_key + turn * clusters);
    const ivec2 seen = keys_seen(row_at(row));
    const float made = score(SCORES_AT(row_at(row), key), float[1](product))[0];
    scores[row][turn] = key >= seen.y || (WINDOWED == 1 && key < seen.x) ? -INFINITY : made;
  }
  EACH(row, TILE_M) {
    float most = greatest[row];
    EACH(turn, CLUSTER_KEYS) most = max(most, scores[row][turn]);
    rescale(row, most);
  }
  EACH(turn, CLUSTER_KEYS) EACH(row, TILE_M) {
    const float weight = weight_of(scores[row][turn], greatest[row]);
    totals[row] += weight;
    EACH(run, value_runs) EACH(lane, 8) sums[row][run][lane] += weight * element_of(own_values[turn][run], lane);
  }
}

// A subgroup's clusters join what they have made of a row, and the first stages that.
void stage_row(uint row) {
  float most = greatest[row];
  ACROSS_LANES(most, max, cluster_lanes);
  rescale(row, most);
  ACROSS_LANES(totals[row], apply_add, cluster_lanes);
  EACH(run, value_runs) EACH(lane, 8) { ACROSS_LANES(sums[row][run][lane], apply_add, cluster_lanes); }
  if (gl_SubgroupInvocationID == 0)
    all_greatest[row][gl_SubgroupID] = most, all_totals[row][gl_SubgroupID] = totals[row];
  EACH(run, value_runs) EACH(word, 2) {
    vec4 four;
    EACH(lane, 4) four[lane] = sums[row][run][4 * word + lane];
    if (gl_SubgroupInvocationID < CLUSTER_SIZE && WITHIN(VALUE_HEAD_SIZE, run))
      stage[(gl_SubgroupID * TILE_M + row) * result_words + feature_of(run) / 4 + word] = floatBitsToUint(four);
  }
}

void store_part(uint row, uint column) {
  float most = lowest_score, total = 0, results[target_LANES];
  EACH(subgroup, SUBGROUPS) most = max(most, all_greatest[row][subgroup]);
  EACH(lane, target_LANES) results[lane] = 0;
  EACH(subgroup, SUBGROUPS) {
    const float share = weight_of(all_greatest[row][subgroup], most);
    const float some[] = staged_sums((subgroup * TILE_M + row) * result_words, column);
    total += share * all_totals[row][subgroup];
    EACH(lane, target_LANES) results[lane] += share * some[lane];
  }
  const float factor = finish_row(first_m + row, most, total, column == 0);
  EACH(lane, target_LANES) results[lane] = normalized(results[lane], factor);
  if (first_m + row < ROWS) store_row(first_m + row, column, results);
}

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  find_tile();
  // The greatest starts finite, so that scores of minus infinity weigh zero and not NaN.
  EACH(row, TILE_M) {
    EACH(run, key_runs)
    own_queries[row][run] = queries(batch, head_of(row_at(row)), query_of(row_at(row)), FEATURE(HEAD_SIZE, run));
    greatest[row] = lowest_score;
    totals[row] = 0;
    EACH(run, value_runs) EACH(lane, 8) sums[row][run][lane] = 0;
  }
  [[dont_unroll]] for (uint first_key = key_begin; first_key < key_end; first_key += block_keys)
    add_block(first_key + CLUSTER);
  EACH(row, TILE_M) stage_row(row);
  barrier();
  const uint row_items = VALUE_HEAD_SIZE / target_LANES;
  for (uint item = thread_index(); item < TILE_M * row_items; item += THREADS)
    store_part(item / row_items, item % row_items * target_LANES);
}
