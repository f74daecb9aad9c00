// A file system from a component's parameters, and the file that says what happened on it.
#pragma once

#include "sst-components/support.hpp"

#include "storage/file_system.hpp"

namespace detour::sst {

/// From a line such as "job nodes=4 compute=2 volume=1e9 instances=9".
IoJob io_job_in(Arguments& line);

FileSystem file_system_in(const SST::Params& params, std::vector<IoJob> jobs, bool keeps_grants);

/// To storage.json.
void write_report(const IoReport& report, const std::string& folder);

}  // namespace detour::sst
