#pragma once

#include "sst-components/ember/node.hpp"

#include <sst/elements/hermes/msgapi.h>

#include <map>

#include "motifs/patterns/collectives.hpp"

namespace detour::sst {

namespace MP = SST::Hermes::MP;

/// One call of the motif, as far as its timing goes.
struct Call {
    const char* name = "";
    std::int64_t peer = nobody;
    bool sends = false;
    Parcel sent;
    /// Once the call has returned: the messages that it received. Only set if those cost time, or
    /// go into a timeline.
    std::function<std::vector<Parcel>()> received;

    /// For collectives alone.
    std::optional<MP::Communicator> communicator;
    Bytes size = 0;
    Rank root = 0;
    bool real_data = false;
};

/// Stands between a motif and Firefly. The time from one call's return to the next call is
/// computation, so it holds each call until the core has done that much work.
class Interceptor {
  public:
    using Issue = std::function<void(MP::Functor*)>;

    Interceptor(Node& node, MP::Interface& firefly);

    template <class Issuer>
    void intercept(Call call, MP::Functor* caller, Issuer issue) {
        call_ = std::move(call);
        caller_ = caller;
        Watchdog::notice(-1);
        node_->steps().count_as(call_.sends ? Activity::send : Activity::receive);
        Processor& processor = host_->processor();
        const Picoseconds work = processor.model().stretch(processor.now() - returned_at_);
        // Most calls need no holding, and then cost no event and no allocation.
        if (!takes_steps() &&
            guarded("app", [&] { return processor.end_of_computation(work); }) == processor.now()) {
            processor.ended_computation(work);
            host_->note(call_.name, call_.peer);
            issue(&on_return_);
            return;
        }
        task_ = perform(work, Issue(issue));
        task_.start();
    }

    [[nodiscard]] bool charges_overhead() const { return node_->options().charge_overhead; }
    [[nodiscard]] bool follows_messages() const {
        return charges_overhead() || host_->processor().timeline.has_value();
    }
    void forget(MP::Communicator communicator) { places_.erase(communicator); }

  private:
    /// Firefly deletes a functor that returns true, and this one is used again.
    class OnReturn : public MP::Functor {
      public:
        explicit OnReturn(Interceptor& owner) : owner_(&owner) {}
        bool operator()(int result) override {
            owner_->returned(result);
            return false;
        }

      private:
        Interceptor* owner_;
    };

    struct Place {
        MP::RankID rank = 0;
        int size = 0;
    };

    [[nodiscard]] const std::string* algorithm() const;
    [[nodiscard]] bool hands_over() const;
    [[nodiscard]] bool takes_steps() const;
    Task perform(Picoseconds work, Issue issue);
    Task lower_call(std::string algorithm, MP::Communicator communicator);
    void returned(int result);
    void note_received(const std::vector<Parcel>& parcels);
    void return_to_motif();

    /// Makes one call to Firefly, and waits for it.
    template <class Issuer>
    auto firefly(Issuer issue) {
        return Suspend([this, issue](std::coroutine_handle<> waiter) {
            waiter_ = waiter;
            issue(&on_return_);
        });
    }

    Node* node_;
    Host* host_;
    MP::Interface* firefly_;
    OnReturn on_return_{*this};
    Call call_;
    MP::Functor* caller_ = nullptr;
    int result_ = 0;
    Picoseconds returned_at_ = 0;
    Task task_;
    std::coroutine_handle<> waiter_;
    std::map<MP::Communicator, Place> places_;
};

}  // namespace detour::sst
