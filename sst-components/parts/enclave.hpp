#pragma once

#include "sst-components/support.hpp"

#include <array>

#include "node/enclave_figures.hpp"
#include "node/node_spec.hpp"

namespace detour::sst {

/// What an enclave with a motif of its own does.
struct Motif {
    std::vector<std::string> phases;
    std::int64_t iterations = 0;  ///< 0: one for each batch of data from the application.
    Bytes data = 0;
    std::int64_t every = 1;
    std::int64_t buffers = 1;
    std::int64_t staging_nodes = 0;

    [[nodiscard]] bool fed() const { return iterations == 0; }
};

class EnclaveAPI : public Part {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT_API(detour::sst::EnclaveAPI)

    using Part::Part;

    [[nodiscard]] virtual Enclave enclave() const = 0;
    [[nodiscard]] virtual std::optional<Motif> motif() const = 0;

    /// Whether any of its statistics is enabled, and so worth computing.
    [[nodiscard]] virtual bool wants_figures() const = 0;
    virtual void report(const EnclaveFigures& figures, Picoseconds waited) = 0;
};

}  // namespace detour::sst
