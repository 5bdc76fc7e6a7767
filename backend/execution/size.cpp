#include "backend/execution/size.hpp"

#include <algorithm>

#include "backend/execution/symbols.hpp"

namespace hekla {
namespace {

Symbols& owner_of(const Formula* a, const Formula* b = nullptr) { return *(a == nullptr ? b : a)->owner; }

Shape numbers_of(std::span<const Size> sizes, std::int64_t (Size::*number)() const) {
  Shape numbers;
  for (const Size& size : sizes) numbers.push_back((size.*number)());
  return numbers;
}

}  // namespace

Size Size::build(char operation, Size a, Size b) { return owner_of(a.formula_, b.formula_).build(operation, a, b); }
bool Size::guard_equal(Size a, Size b) { return owner_of(a.formula_, b.formula_).is_equal(a, b); }
bool Size::guard_less(Size a, Size b) { return owner_of(a.formula_, b.formula_).is_less(a, b); }
bool Size::divides(Size factor, Size x) { return owner_of(x.formula_, factor.formula_).divides(factor, x); }

bool Size::have_one_formula(Size a, Size b) {
  Symbols& symbols = owner_of(a.formula_, b.formula_);
  return symbols.simplified(a).formula_ == symbols.simplified(b).formula_;
}

std::int64_t Size::pinned() const {
  owner_of(formula_).pin(*this);
  return number_;
}

bool Size::has_settled() const { return owner_of(formula_).simplified(*this).formula_ == nullptr; }
std::int64_t Size::highest() const { return owner_of(formula_).bounds_of(*this).most; }

bool are_equal(const Sizes& a, const Sizes& b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), Size::is_equal);
}

bool always_equal(const Sizes& a, const Sizes& b) {
  return std::ranges::equal(a, b, [](Size x, Size y) { return always_equal(x, y); });
}

void pin(std::span<const Size> sizes) {
  for (const Size size : sizes) static_cast<void>(std::int64_t{size});
}

bool are_fixed(std::span<const Size> sizes) { return std::ranges::all_of(sizes, &Size::is_fixed); }
Shape present(std::span<const Size> sizes) { return numbers_of(sizes, &Size::present); }
Shape upper_bounds(std::span<const Size> sizes) { return numbers_of(sizes, &Size::upper_bound); }

Size element_count(std::span<const Size> shape) {
  // Empty axes are passed over, so that no stride of an accepted shape can overflow either.
  constexpr double most = 0x1p48;
  double reach = 1;
  Size count = 1;
  for (const Size size : shape) {
    reach *= static_cast<double>(std::max<std::int64_t>(size.present(), 1));
    // The plain numbers fail alike, with the message.
    if (size < 0 || reach > most) return element_count(present(shape));
    count *= size;
  }
  return count;
}

}  // namespace hekla
