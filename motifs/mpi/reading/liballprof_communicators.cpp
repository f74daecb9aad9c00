#include "motifs/mpi/reading/liballprof_communicators.hpp"

#include <algorithm>
#include <utility>

namespace detour::reading {

Communicators::Found Communicators::by_triple(std::string_view triple) {
    if (const auto known = known_.find(triple); known != known_.end()) return known->second;
    const Found found = identify(triple);
    if (found) known_.emplace(triple, *found);
    return found;
}

Communicators::Found Communicators::identify(std::string_view triple) {
    const std::vector<Wide> numbers = wholes(triple);
    if (numbers.size() != 3) damaged();
    const Wide place = numbers[1];
    const Wide size = numbers[2];
    const Communicator& world = rank_.trace.world();
    if (place < 0 || place >= size) damaged();
    if (size > world.size()) {
        throw Mistake("a communicator has " + written(size) + " ranks, but the file of rank " +
                      written(world.size()) + " is missing. Put every rank's file in the folder.");
    }
    if (!world_handle_ && size == world.size()) {
        world_handle_ = numbers[0];
        return &world;
    }
    if (!world_handle_ && size > 1) {
        throw Mistake("the run had " + written(size) + " ranks, but there are " +
                      written(world.size()) + " files. Keep one trace in each folder.");
    }
    std::vector<Created*> fitting;
    for (Created& each : created_) {
        if (each.triple.empty() && each.communicator->size() == size &&
            each.communicator->member(place) == rank_.rank)
            fitting.push_back(&each);
    }
    // On the diagonal of a square grid, a row and a column look alike. Elsewhere not.
    has_yielded_ = fitting.size() > 1 && !has_yielded_;
    if (has_yielded_) return std::nullopt;
    ++handles_;
    if (fitting.empty())
        return size == 1 ? &rank_.trace.communicator({rank_.rank}, std::string(triple)) : nullptr;
    Created* chosen = fitting.front();
    if (fitting.size() == 1) splits_.precedents.try_emplace(handles_, chosen->number);
    if (const auto known = splits_.precedents.find(handles_); known != splits_.precedents.end()) {
        const auto same = std::ranges::find(fitting, known->second, &Created::number);
        if (same != fitting.end()) chosen = *same;
    }
    chosen->triple = triple;
    return chosen->communicator;
}

const Communicator* Communicators::by_handle(Wide handle) {
    if (handle == 0 || handle == mpich_world) {
        world_handle_ = handle;
        return &rank_.trace.world();
    }
    if (handle == 1 || handle == mpich_world + 1)
        return &rank_.trace.communicator({rank_.rank}, "self");
    const auto made =
        std::ranges::find(created_.rbegin(), created_.rend(), handle, &Created::address);
    return made == created_.rend() ? nullptr : made->communicator;
}

std::string Communicators::next_creation(const Communicator& parent) {
    ++creations_;
    return written(++creations_from_[parent.index]) + " from " + written(parent.index);
}

const Communicator& Communicators::add(const std::vector<std::int32_t>& members,
                                       const std::string& creation, Wide address) {
    created_.push_back({&rank_.trace.communicator(members, creation), creations_, address, ""});
    return *created_.back().communicator;
}

const Communicator& Communicators::duplicate(const Communicator& parent, Wide address) {
    return add(parent.members, next_creation(parent), address);
}

bool Communicators::split(const Communicator& parent, Splits::Choice choice, Wide address) {
    if (joined_.empty()) {
        joined_ = next_creation(parent);
        splits_.choices[joined_][rank_.rank] = choice;
        ++splits_.arrivals;
    }
    const auto& choices = splits_.choices[joined_];
    if (std::ssize(choices) < parent.size()) return false;
    const std::string creation = std::exchange(joined_, {});
    if (choice.colour < 0) return true;  // MPI_UNDEFINED is negative in every MPI.
    std::vector<std::int32_t> members;
    for (const std::int32_t rank : parent.members) {
        if (choices.at(rank).colour == choice.colour) members.push_back(rank);
    }
    std::ranges::stable_sort(members, {}, [&](std::int32_t rank) { return choices.at(rank).key; });
    add(members, creation, address);
    return true;
}

void Communicators::free(Wide address) {
    const auto made =
        std::ranges::find(created_.rbegin(), created_.rend(), address, &Created::address);
    if (made == created_.rend()) return;
    known_.erase(made->triple);
    created_.erase(std::next(made).base());
}

}  // namespace detour::reading
