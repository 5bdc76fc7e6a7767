// Zeroes a tensor, for a later dispatch to accumulate in.

void main() {
  if (item_index() < ITEMS) target_store(item_index(), target_TYPE[1](target_TYPE(0)));
}
