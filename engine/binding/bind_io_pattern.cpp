#include "engine/binding/binding.hpp"

namespace detour::binding {

void bind_io_pattern(nb::module_& /*module*/) {}

}  // namespace detour::binding
