// Loads one operand from memory into fragments, through a ring buffer of RING steps in registers. matmul_registers.comp
// includes this once for each, with OWN(name) putting the operand's name before `name`, and with Fragment as its type.
//
// The order of K is free, so long as both operands agree. So a lane reads whole words from plain rows, and takes the
// same halves of each word for each multiplication. A piece is what the lanes hold of one fragment's rows in a chunk
// of K. Expects, through OWN:
//   ROWS, ROW_WORDS    how many rows a lane has of a piece, and how many words of each
//   LANE_ROW(lane), ROW(index), LANE_K(lane), WORD_K(index)  where they lie, as sums of a lane's part and its own
//   ELEMENTS, SOURCE(element)  a lane's elements of a fragment, and for each its half of those words
//   FRAGMENTS          those of a subgroup
//   SHARERS            how many subgroups take turns to fetch the pieces that they all need. With 1, nothing is staged

const uint OWN(words) = OWN(ROWS) * OWN(ROW_WORDS), OWN(pieces) = CHUNKS * OWN(FRAGMENTS);
const uint OWN(fetches) = (OWN(pieces) + OWN(SHARERS) - 1) / OWN(SHARERS);

Row OWN(rows)[OWN(fetches) * OWN(ROWS)];
uvec4 OWN(ring)[RING * OWN(fetches) * OWN(words)];

uint OWN(piece)(uint fetch) { return fetch * OWN(SHARERS) + (OWN(SHARERS) == 1 ? 0 : OWN(sharer)); }
bool OWN(has)(uint fetch) { return (fetch + 1) * OWN(SHARERS) <= OWN(pieces) || OWN(piece)(fetch) < OWN(pieces); }

void OWN(find_rows)() {
  EACH(fetch, OWN(fetches)) EACH(row, OWN(ROWS)) {
    const uint within = OWN(LANE_ROW)(gl_SubgroupInvocationID) + OWN(ROW)(row);
    OWN(rows)[fetch * OWN(ROWS) + row] = OWN(row)(OWN(piece)(fetch) % OWN(FRAGMENTS), within);
  }
}

void OWN(fetch)(uint slot, uint step) {
  EACH(fetch, OWN(fetches)) EACH(word, OWN(ROW_WORDS)) {
    const uint within = OWN(LANE_K)(gl_SubgroupInvocationID) + OWN(WORD_K)(word);
    const Column column = column_at(step, OWN(piece)(fetch) / OWN(FRAGMENTS), within);
    EACH(row, OWN(ROWS)) {
      const uint place = (slot * OWN(fetches) + fetch) * OWN(words) + row * OWN(ROW_WORDS) + word;
      if (OWN(has)(fetch)) OWN(ring)[place] = OWN(word)(OWN(rows)[fetch * OWN(ROWS) + row], column);
    }
  }
}

// Where the stage has the pair of halves that a lane fetched as its `pair`th. The instruction wants a left operand's
// rows to take turns in its registers, and so they arrive there with no moves.
uint OWN(staged)(uint pair) { return INTERLEAVED ? pair % 4 * OWN(words) + pair / 4 : pair; }

// A piece is staged in the lanes' order, so no two lanes meet in a bank.
uint OWN(place)(uint half_of_stage, uint piece, uint word) {
  return half_of_stage * stage_words + OWN(start) + (piece * OWN(words) + word) * SUBGROUP_SIZE +
         gl_SubgroupInvocationID;
}

void OWN(share_step)(uint slot, uint half_of_stage) {
  if (OWN(SHARERS) == 1) return;
  EACH(fetch, OWN(fetches)) {
    uvec4 words[OWN(words)];
    EACH(pair, 4 * OWN(words)) {
      const uint to = OWN(staged)(pair);
      words[to / 4][to % 4] = OWN(ring)[(slot * OWN(fetches) + fetch) * OWN(words) + pair / 4][pair % 4];
    }
    EACH(word, OWN(words)) {
      if (OWN(has)(fetch)) stage[OWN(place)(half_of_stage, OWN(piece)(fetch), word)] = words[word];
    }
  }
}

// The operand of the `turn`th multiplication within a piece.
Fragment OWN(fragment)(uint slot, uint half_of_stage, uint piece, uint turn) {
  uvec4 words[OWN(words)];
  EACH(word, OWN(words)) {
    if (OWN(SHARERS) == 1) words[word] = OWN(ring)[(slot * OWN(fetches) + piece) * OWN(words) + word];
    if (OWN(SHARERS) > 1) words[word] = stage[OWN(place)(half_of_stage, piece, word)];
  }
  Fragment fragment;
  EACH(element, OWN(ELEMENTS)) {
    const uint source = OWN(SOURCE)(element) + turn * (WORD_LANES / turns);
    const uint pair = OWN(SHARERS) == 1 ? source / 2 : OWN(staged)(source / 2);
    fragment[element] = unpackFloat2x16(words[pair / 4][pair % 4])[source % 2];
  }
  return fragment;
}

#undef OWN
#undef Fragment
#undef INTERLEAVED
