#include "sst-components/parts/slots.hpp"

namespace detour::sst {

template <class API>
std::vector<API*> Slots::load_all(const std::string& slot) {
    std::vector<API*> parts;
    const std::unique_ptr<SST::SubComponentSlotInfo> info(getSubComponentSlotInfo(slot));
    for (int i = 0; info && i <= info->getMaxPopulatedSlotNumber(); ++i) {
        if (info->isPopulated(i))
            parts.push_back(info->create<API>(i, SST::ComponentInfo::SHARE_NONE));
    }
    return parts;
}

const Blueprint& Slots::load_blueprint(SST::Params& params, bool keep_figures) {
    const Parts parts{.scheduler = loadUserSubComponent<SchedulerAPI>("scheduler"),
                      .noise = load_all<SourceAPI>("noise"),
                      .enclaves = load_all<EnclaveAPI>("enclaves"),
                      .keep_figures = keep_figures};
    enclaves_ = parts.enclaves;
    Texts layout;
    for (const Parameter& parameter : layout_parameters()) {
        if (params.contains(parameter.name))
            layout[parameter.name] = required(params, parameter.name);
    }
    const Library library{.name = params.find<std::string>("library", Library().name),
                          .node_aware = params.find<bool>("node_aware", Library().node_aware)};
    return Blueprint::share(parts, library, params.find<std::uint64_t>("seed", 0),
                            integer_in(params, "nodes"), layout, integer_in(params, "node", 0));
}

}  // namespace detour::sst
