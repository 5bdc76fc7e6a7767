#pragma once

#include "ops/microsoft/group_query.hpp"

namespace hekla {

/// Rotates a node's queries and keys, and writes its keys and values into their rows of `pool`, which is
/// [row, head of the keys and then of the values, feature]. `extents` has each sequence's first row and its length, of
/// which the new tokens are the last. Returns the queries.
Value write_cache(Builder& b, const GroupQuery& node, const Value& extents, const Value& pool);

/// A pass: for decoded tokens, that write also does the RMS norms of the queries' and the keys' heads before it.
void fuse_head_norms(Program& program, const Capabilities& capabilities);

}  // namespace hekla
