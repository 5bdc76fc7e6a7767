// Reinterprets each element of `source`. TO_BITS and FROM_BITS go through the bits that the two types have in the
// model, whatever their storage on the device.

void main() {
  if (item_index() >= ITEMS) return;
  store_result(item_index(), RESULT_TYPE[1](FROM_BITS(TO_BITS(source(item_index())[0]))));
}
