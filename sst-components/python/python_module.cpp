// Makes `import sst.detour` work in an SST configuration.

#include "sst-components/support.hpp"

#include <sst/core/model/element_python.h>

namespace detour::sst {

class PythonModule : public SST::SSTElementPythonModule {
  public:
    SST_ELI_REGISTER_PYTHON_MODULE(detour::sst::PythonModule, "detour", DETOUR_ELI_VERSION)
    SST_ELI_EXPORT(detour::sst::PythonModule)

    explicit PythonModule(const std::string& library) : SSTElementPythonModule(library) {
        static std::string source =
#include "pydetour.inc"
            ;
        createPrimaryModule(source.data(), "pydetour.py");
    }
};

}  // namespace detour::sst
