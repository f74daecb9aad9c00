// The subcomponent APIs of the element library. Another SST library includes this header to
// supply a scheduler or a source of its own; it needs nothing else of detour's to link.
#pragma once

// SST requires this header before all others.
#include <sst/core/sst_config.h>

#include <sst/core/subcomponent.h>

#include <string>

#include "schedulers/scheduler.hpp"

namespace detour::sst {

/// A subcomponent that only describes a part of the node model. All the cores of one process
/// whose parts have the same types and parameters share one model.
class Part : public SST::SubComponent {
  public:
    Part(SST::ComponentId_t id, SST::Params& params) : SubComponent(id), params_(params) {}

    /// Equal for parts that behave alike.
    [[nodiscard]] virtual std::string identity() const {
        std::string text = getType();
        for (const std::string& key : params_.getKeys()) {
            text += "\n" + key + "=" + params_.find<std::string>(key);
        }
        return text + "\n";
    }

    /// Called once the model is built, because a million copies of the parameters add up.
    virtual void forget_parameters() { params_ = SST::Params(); }

  protected:
    [[nodiscard]] const SST::Params& params() const { return params_; }

  private:
    SST::Params params_;
};

class SchedulerAPI : public Part {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT_API(detour::sst::SchedulerAPI)

    using Part::Part;

    /// May throw `detour::Error`. Called once for each process, not for each core.
    [[nodiscard]] virtual SchedulerPtr scheduler() const = 0;
};

class SourceAPI : public Part {
  public:
    SST_ELI_REGISTER_SUBCOMPONENT_API(detour::sst::SourceAPI)

    using Part::Part;

    /// May throw `detour::Error`. Called once for each process, not for each core.
    [[nodiscard]] virtual SourcePtr source() const = 0;
    [[nodiscard]] virtual Skew skew() const { return std::nullopt; }
    [[nodiscard]] virtual Pinned pinned() const { return std::nullopt; }

    /// As noise: the cores of a node that have it. None means all.
    [[nodiscard]] std::vector<std::int64_t> cores() const {
        std::vector<std::int64_t> listed;
        params().find_array("cores", listed);
        return listed;
    }
};

}  // namespace detour::sst
