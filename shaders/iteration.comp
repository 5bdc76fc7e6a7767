// Moves this iteration's row of a table into a loop, or with KEEP out of it. Every workgroup counts the iterations for
// itself, which saves a dispatch that would advance one counter for all.

shared uint iteration;

void main() {
  if (workgroup_index() >= WORKGROUPS) return;
  if (thread_index() == 0) iteration = counters_page0.units[workgroup_index()]++;
  barrier();
  if (item_index() >= ITEMS) return;
  const uint first = item_index() * table_LANES;
#if KEEP
  table_store(iteration, first, row(first));
#else
  store_result(first, table(iteration, first));
#endif
}
