// Makes `import sst.detour` work in an SST configuration.

#include "sst-components/support.hpp"

#include <sst/core/model/element_python.h>

#include "kinds/schedulers.hpp"
#include "kinds/sources.hpp"

namespace detour::sst {

class PythonModule : public SST::SSTElementPythonModule {
  public:
    SST_ELI_REGISTER_PYTHON_MODULE(detour::sst::PythonModule, "detour", DETOUR_ELI_VERSION)
    SST_ELI_EXPORT(detour::sst::PythonModule)

    explicit PythonModule(const std::string& library) : SSTElementPythonModule(library) {
        static std::string source =
#include "pydetour.inc"
#define DETOUR_FACTORY(name) #name " = functools.partial(Part, 'detour." #name "')\n"
            DETOUR_SCHEDULERS(DETOUR_FACTORY) DETOUR_SOURCES(DETOUR_FACTORY);
        createPrimaryModule(source.data(), "pydetour.py");
    }
};

}  // namespace detour::sst
